"""Running users' handlers, so that none of their faults can break a run."""

from __future__ import annotations

from agentstate import events
from agentstate.agents.roles import has_role
from agentstate.base.errors import StoreError
from agentstate.base.hints import Callable, Sequence
from agentstate.extensions import declared, trust
from agentstate.extensions.declared import PROBING, Declared, Plan
from agentstate.extensions.result import Broken, Result
from agentstate.hook import table
from agentstate.hook.budgets import budget_of
from agentstate.hook.context import Contribution, Hook


def run(hook: Hook, own: Sequence[Declared]) -> Hook:
    """Run those that files declare and a `Runner`'s own, kind by kind."""
    name, plans = hook.event.name, declared.in_force(hook.settings, hook.caller.project)
    if name in (events.SESSION_START, events.PROMPT):
        for text in (text for plan in plans for text in _notices(hook, plan)):
            hook = hook.adding(Contribution(warning=text))
    is_second_look = name == events.BEFORE_RUN
    wanted = events.PRE_TOOL if is_second_look else name
    handlers = [
        handler
        for handler in (*(each for plan in plans for each in plan.handlers(wanted)), *own)
        if wanted in handler.events and (handler.kind == declared.GUARD or not is_second_look)
    ]
    handlers.sort(key=lambda handler: declared.KINDS.index(handler.kind))
    return table.run(hook, map(_as_row, handlers))


def _as_row(handler: Declared) -> table.Handler:
    def applies(hook: Hook) -> bool:
        return handler.is_for_tool(hook.event.tool) and (
            not handler.agents or has_role(hook.caller, handler.agents)
        )

    def call(hook: Hook) -> Contribution | None:
        return _Turn(hook, handler).result()

    return table.Handler(handler.name, table.ANY, call, applies, handler.asks_when_broken)


def _notices(hook: Hook, plan: Plan) -> list[str]:
    """Why handlers do not run. A file that was never trusted is mentioned only at the start."""
    notices = [f"agentstate: {fault}" for fault in plan.faults[:3]]
    if plan.withheld:
        has_changed = trust.digest_of(hook.settings.home, plan.path) is not None
        if has_changed or hook.event.name == events.SESSION_START:
            state = "has changed since you trusted it" if has_changed else "is not trusted"
            notices.append(
                f"agentstate: {plan.path} {state}, so its commands, context files and rewrites"
                " are off. Review it with `agentstate trust`."
            )
    return notices


class _Turn:
    """One handler's turn at one event."""

    def __init__(self, hook: Hook, handler: Declared) -> None:
        self.hook, self.handler = hook, handler
        self.event = hook.event.replace(tool=hook.calls[-1]) if hook.calls[1:] else hook.event
        if self.event.name == events.BEFORE_RUN:
            self.event = self.event.replace(name=events.PRE_TOOL)
        self.if_cut = ""

    @property
    def root(self) -> str:
        return declared.root_of(self.hook.caller.project, self.event.cwd)

    def result(self) -> Contribution | None:
        try:
            if self.handler.action in (declared.COMMAND, declared.CALLABLE):
                return self._supervised()
            return self._translated(self._ready_made())
        except Broken as error:
            self.hook.report("handler", f"{self._label} {error}")
            return self._when_broken(str(error), is_new_failure=True)

    def _ready_made(self) -> Result | None:
        from agentstate.extensions import ready_made

        handler, call = self.handler, self.event.tool
        if handler.action == declared.FILE:
            handler = handler.replace(argument=self.hook.settings.expand(handler.argument))
            self.if_cut = ready_made.pointer(ready_made.context_path(handler, self.root))
            budget = budget_of(self.event.name, self.hook.settings, self.hook.client)
            return ready_made.read_context(handler, self.root, budget.bytes)
        if handler.action == declared.REFUSED:
            return Result(ask=f"A guard could not be loaded. {handler.argument}")
        return ready_made.fill_defaults(handler, call) if call else None

    def _supervised(self) -> Contribution | None:
        hook, handler = self.hook, self.handler
        files = handler.files_in(self.event, self.root, hook.settings) if handler.files else []
        is_probe = handler.side_effects and hook.settings.environ.get(PROBING)
        if (handler.files and not files) or is_probe:
            return None
        if hook.is_dry_run:
            return self._in_dry_run(files)
        from agentstate.extensions import breakers

        breaker = breakers.of(handler, hook.caller.project)
        try:
            if refusal := breakers.admit(hook.store, breaker, handler.max_per_minute, hook.now):
                return self._when_broken(refusal, is_new_failure=False)
        except StoreError as error:
            hook.report("breakers", error)  # The handler matters more than its breaker.
        try:
            answer = self._users_code(files)
        except Broken as error:
            self._note(breakers.failed, breaker, str(error))
            raise
        self._note(breakers.succeeded, breaker)
        return self._translated(answer)

    def _note(self, record: Callable[..., object], *facts: object) -> None:
        try:
            record(self.hook.store, *facts, self.hook.now)
        except StoreError as error:
            self.hook.report("breakers", error)

    def _in_dry_run(self, files: list[str]) -> Contribution | None:
        if not self.handler.side_effects:
            return self._translated(self._users_code(files))
        if self.handler.kind not in (declared.GUARD, declared.REWRITE):
            return None
        why = "was not run, since it lacks `side_effects = false`. It may change the verdict"
        return Contribution(warning=f"agentstate: {self._label} {why}")

    def _users_code(self, files: list[str]) -> Result | None:
        if self.handler.action == declared.CALLABLE:
            answer: Result | None = self.handler.argument(self.event)
            return answer
        from agentstate.extensions import process

        return process.call(self.handler, self.event, files, self.root, self.hook.settings.environ)

    @property
    def _label(self) -> str:
        return f"{self.handler.name} ({self.handler.source})"

    def _translated(self, answer: Result | None) -> Contribution | None:
        if answer is None:
            return None
        from agentstate.guards.findings import HIGH, Finding

        findings = tuple(
            Finding(self.handler.name, HIGH, reason or "It gave no reason.", ask, self._label)
            for reason, ask in ((answer.deny, False), (answer.ask, True))
            if reason is not None
        )
        return Contribution(
            findings=findings,
            updated_input=answer.updated_input if self.event.name == events.PRE_TOOL else None,
            feedback=answer.feedback or "",
            context=answer.context or "",
            if_cut=self.if_cut,
            warning=answer.warning or "",
        )

    def _when_broken(self, why: str, *, is_new_failure: bool) -> Contribution | None:
        if not self.handler.asks_when_broken:
            warning = f"agentstate skipped {self._label}: it {why}"
            return Contribution(warning=warning) if is_new_failure else None
        from agentstate.guards.findings import HIGH, Finding

        message = (
            f"The guard {self._label} did not judge this call: it {why.rstrip('.')}."
            " Approve the call only if it is safe."
        )
        return Contribution(findings=(Finding("GUARD-BROKEN", HIGH, message, ask=True),))
