"""Running users' handlers, so that none of their faults can break a run."""

from agentstate import config, events
from agentstate.base.errors import StoreError
from agentstate.extensions import declared, trust
from agentstate.extensions.declared import Declared, Plan
from agentstate.extensions.result import Broken, Result
from agentstate.git.checkout import project_of
from agentstate.hook.context import Contribution, HookContext
from agentstate.hook.pipeline import EXTEND, PREPARE, Handler
from agentstate.settings import Settings

PROBING = "AGENTSTATE_REHEARSAL"
"""Set by `doctor --debug-hook`, under which a command runs only if it has no side effects."""


def run_declared(run: HookContext) -> None:
    in_force = declared.in_force(run.settings, run.caller.project)
    if run.event.name in (events.SESSION_START, events.PROMPT):
        run.contributions += (
            Contribution(warning=text) for plan in in_force for text in _notices(run, plan)
        )
    handlers = [handler for plan in in_force for handler in plan.handlers(run.event.name)]
    for handler in sorted(handlers, key=lambda each: declared.KINDS.index(each.kind)):
        run.attempt(as_handler(handler))


def as_handler(handler: Declared) -> Handler:
    def call(run: HookContext) -> Contribution | None:
        applies = handler.is_for(run.event) and (
            not handler.agents or handler.is_for_agent(run.caller_for_rules())
        )
        return _Call(run, handler).result() if applies else None

    stage = PREPARE if handler.kind == declared.REWRITE else EXTEND
    return Handler(handler.name, stage, call, guards=handler.asks_when_broken)


def time_needed(settings: Settings, project: str) -> dict[str, float]:
    """The seconds that declared commands may take, by event. `install` hooks these events.

    Every trusted project counts, since one installation serves them all, wherever it was made.
    """
    here = config.of_project(settings, project_of(project)).path
    own = declared.load(settings.home, settings.path(config.USER_FILE)).handlers()
    needed: dict[str, float] = {}
    for path in (here, *trust.everything(settings.home)):
        handlers = (*own, *declared.of_project(settings.home, path).handlers())
        for event in (event for handler in handlers for event in handler.events):
            seconds = sum(handler.timeout for handler in handlers if event in handler.events)
            needed[event] = max(needed.get(event, 0), seconds)
    return needed


def _notices(run: HookContext, plan: Plan) -> list[str]:
    """Why handlers do not run. A file that was never trusted is mentioned only at the start."""
    notices = [f"agentstate: {fault}" for fault in plan.faults[:3]]
    if plan.withheld:
        has_changed = trust.digest_of(run.settings.home, plan.path) is not None
        if has_changed or run.event.name == events.SESSION_START:
            state = "has changed since you trusted it" if has_changed else "is not trusted"
            notices.append(
                f"agentstate: {plan.path} {state}, so its commands, context files and rewrites"
                " are off. Review it with `agentstate trust`."
            )
    return notices


class _Call:
    """One handler's turn at one event."""

    def __init__(self, run: HookContext, handler: Declared) -> None:
        self.run, self.handler = run, handler
        self.event = run.event.replace(tool=run.calls[-1]) if run.calls[1:] else run.event
        self.if_cut = ""

    @property
    def root(self) -> str:
        return declared.root_of(self.run.caller.project, self.event.cwd)

    def result(self) -> Contribution | None:
        try:
            if self.handler.action in (declared.COMMAND, declared.CALLABLE):
                return self._supervised()
            return self._translated(self._ready_made())
        except Broken as error:
            self.run.report("handler", f"{self._label} {error}")
            return self._when_broken(str(error), is_new_failure=True)

    def _ready_made(self) -> Result | None:
        from agentstate.extensions import ready_made

        handler, call = self.handler, self.event.tool
        if handler.action == declared.FILE:
            handler = handler.replace(argument=self.run.settings.expand(handler.argument))
            self.if_cut = ready_made.pointer(ready_made.context_path(handler, self.root))
            return ready_made.read_context(handler, self.root, self.run.budget.bytes)
        if handler.action == declared.REFUSED:
            return Result(ask=f"A guard could not be loaded. {handler.argument}")
        if call and handler.action == declared.LISTS:
            return ready_made.judge_by_lists(handler, call)
        return ready_made.fill_defaults(handler, call) if call else None

    def _supervised(self) -> Contribution | None:
        run, handler = self.run, self.handler
        files = handler.files_in(self.event, self.root, run.settings) if handler.files else []
        is_probe = handler.side_effects and run.settings.environ.get(PROBING)
        if (handler.files and not files) or is_probe:
            return None
        if run.is_dry_run:
            return self._in_dry_run(files)
        from agentstate.extensions import breakers

        breaker = breakers.of(handler, run.caller.project)
        try:
            if refusal := breakers.admit(run.store, breaker, handler.max_per_minute, run.now):
                return self._when_broken(refusal, is_new_failure=False)
        except StoreError as error:
            run.report("breakers", error)  # The handler matters more than its breaker.
        try:
            answer = self._users_code(files)
        except Broken as error:
            failure = str(error)
            run.after_reply.append(lambda: breakers.failed(run.store, breaker, failure, run.now))
            raise
        run.after_reply.append(lambda: breakers.succeeded(run.store, breaker, run.now))
        return self._translated(answer)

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

        return process.call(self.handler, self.event, files, self.root, self.run.settings.environ)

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
            updated_input=answer.updated_input,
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
