"""What other agents stand to lose by a call, as findings."""

from __future__ import annotations

import os

from agentstate.agents import registry
from agentstate.base.hints import Iterator, Mapping, Sequence
from agentstate.base.text import first_few, one_line
from agentstate.events import Agent
from agentstate.git.checkout import project_of
from agentstate.git.pathspecs import with_parents
from agentstate.git.run import GitError
from agentstate.git.stash import Stash
from agentstate.git.status import IGNORED, STAGED, FileStatus
from agentstate.guards.context import CallContext
from agentstate.guards.effects import git_commands as do
from agentstate.guards.effects.git_commands import Operation
from agentstate.guards.effects.impact import Effect, Impact
from agentstate.guards.findings import HIGH, Finding
from agentstate.guards.work.company import Company, stop
from agentstate.guards.work.narrowing import advice, git_line
from agentstate.journal import changes, stashes
from agentstate.journal.changes import Author, Holders
from agentstate.journal.previewing import staged_by
from agentstate.shell.script import GAP

_DESTROYING = (do.DISCARD, do.DELETE)
_STAGING = (do.STAGE, do.COMMIT)
_FILES_SHOWN, _AGENTS_SHOWN = 4, 3
_Entry = tuple[Stash | None, str, bool]
"""A stash, or None for one that the call itself makes; its maker; and whether that is inferred."""


def judge(context: CallContext, company: Company) -> Iterator[Finding]:
    if context.impact:
        yield from Stakes(context, company, context.impact).findings()


class Stakes:
    def __init__(self, context: CallContext, company: Company, impact: Impact) -> None:
        self._context, self._company, self._impact = context, company, impact
        self._caller = context.caller
        self._reported: set[tuple[str, bool]] = set()
        self._has_warned = False

    def findings(self) -> Iterator[Finding]:
        judged = set()
        for operation in self._impact.operations:  # It grows if `git clean -ff` finds a checkout.
            if operation.action in do.TAKING + _STAGING and operation.top not in judged:
                judged.add(operation.top)
                try:
                    yield from self._in_checkout(operation.top)
                except GitError as error:
                    self._impact.fail(operation.top, error)
        if any(each.action == do.DROP_STASH for each in self._impact.operations):
            yield from self._on_the_stack()
        if any(self._company.at_work_in(top) for top in self._impact.failed):
            message = (
                "Other agents are working in this checkout, and agentstate cannot tell whether"
                f" this would take their uncommitted work, because {self._impact.errors[0]}."
            )
            yield Finding("OTHERS-WORK-UNSURE", HIGH, message, ask=True)

    def _is_ours(self, agent: Agent, action: str) -> bool:
        """A session commits as one, and so does a team. Saying that one is in it is not enough."""
        caller = self._caller
        if action not in _STAGING:
            return agent.key == caller.key
        team = self._company.team(caller)
        return agent.session_id == caller.session_id or (
            bool(team) and self._company.team(agent) == team
        )

    def _is_protected(self, agent: Agent, action: str) -> bool:
        if not agent.is_running or self._is_ours(agent, action):
            return False
        return action not in _STAGING or self._company.is_at_work(agent)

    def _in_checkout(self, top: str) -> Iterator[Finding]:
        impact, others = self._impact, self._company.at_work_in(top)
        here = [each for each in impact.operations if each.top == top]
        actions = [
            action
            for action in {each.action for each in here}.intersection(do.TAKING + _STAGING)
            if any(self._is_protected(agent, action) for agent in others)
        ]
        if any(each.removes_repositories for each in here):
            actions.append(do.DISCARD)
        if not (outcomes := [each for each in impact.outcomes(*actions, top=top) if each.files]):
            return
        self._company.catch_up(top)
        holders = changes.holders(self._company.journal, top, self._company.owners)
        if all((each.action, each.states) == (do.COMMIT, STAGED) for each in here):
            holders |= staged_by(self._company.journal, self._context.settings, top)
        for outcome in outcomes:
            if finding := self._judge(outcome, dict(_held(outcome, holders))):
                yield finding

    def _judge(self, outcome: Effect, held: Mapping[FileStatus, Holders]) -> Finding | None:
        operation, action = outcome.operation, outcome.operation.action
        theirs: dict[FileStatus, list[Author]] = {}
        mine, shared = [], []
        for file, holders in held.items():
            everyone = holders.authors
            own = [each for each in everyone if self._is_ours(each.agent, action)]
            others = [each for each in everyone if self._is_protected(each.agent, action)]
            if action in _STAGING and self._is_named(outcome, file):
                others = []
            if any(each.ambiguous for each in own) and any(each.ambiguous for each in others):
                self._warn_of_doubt(outcome.path(file), others)
                others = [each for each in others if not each.ambiguous]
            if others:
                theirs[file] = others
                shared += [file] if any(not each.ambiguous for each in own) else []
            elif self._is_named(outcome, file) or (
                own and not (action in _DESTROYING and holders.may_be_persons)
            ):
                mine.append(file)
        news = {(outcome.path(file), action in _STAGING) for file in theirs} - self._reported
        if not news:
            return None
        self._reported |= news if operation.certain else set()
        state = "unfinished" if action in _STAGING else "uncommitted"
        what = f"{action} {state} work of {self._listing(outcome, theirs)}."
        status = self._impact.status(operation.top)
        way_out = advice(self._context, outcome, status, mine, list(theirs), shared)
        rule = "OTHERS-WORK-STAGED" if action in _STAGING else "OTHERS-WORK"
        return stop(rule, what, way_out, is_certain=operation.certain)

    def _is_named(self, outcome: Effect, file: FileStatus) -> bool:
        """The shell turns `git add *` into names that the agent never chose."""
        text = self._context.call.command or ""
        return file.path in outcome.named and (
            "*" not in text or os.path.basename(file.path) in text
        )

    def _warn_of_doubt(self, path: str, others: Sequence[Author]) -> None:
        if not self._has_warned:
            self._has_warned = True
            names = " or ".join(registry.label(agent) for agent in (self._caller, others[0].agent))
            shown = one_line(self._context.shown(path), 200)
            self._context.warnings.append(
                f"it cannot be told whether {names} changed {shown}, so that file stops no call"
            )

    def _listing(self, outcome: Effect, theirs: Mapping[FileStatus, Sequence[Author]]) -> str:
        """The files by author, as in `@api (a.py, b.py [inferred]) and @web or @docs (c.py)`."""
        groups: dict[str, list[str]] = {}
        for file, authors in theirs.items():
            name = one_line(self._context.shown(outcome.path(file)), 80)
            unsure = " or ".join(registry.label(each.agent) for each in authors if each.ambiguous)
            for author in authors:
                who = unsure if author.ambiguous else registry.label(author.agent)
                note = "inferred, author uncertain" if author.ambiguous else "inferred"
                entry = f"{name} [{note}]" if author.inferred else name
                if entry not in groups.setdefault(who, [])[-1:]:
                    groups[who].append(entry)
        parts = [
            f"{who} ({first_few(names, _FILES_SHOWN, 'file')})" for who, names in groups.items()
        ]
        return first_few(parts, _AGENTS_SHOWN, "agent")

    def _on_the_stack(self) -> Iterator[Finding]:
        """Follow the call's own pushes and drops, since each renumbers the stashes."""
        stacks: dict[str, list[_Entry]] = {}
        for operation in self._impact.operations:
            if operation.action not in (do.STASH, do.DROP_STASH) or operation.is_temporary:
                continue
            if (project := project_of(operation.top)) not in stacks:
                makers = stashes.makers(self._context.store, operation.top)
                stacks[project] = [(stash, *maker) for stash, maker in makers.items()]
            stack = stacks[project]
            if not any(self._company.owner(key) for _, key, _ in stack):
                continue
            if operation.action == do.DROP_STASH:
                yield from self._drop(operation, stack)
            elif self._has_something_to_stash(operation):
                stack.insert(0, (None, self._caller.key, False))

    def _has_something_to_stash(self, operation: Operation) -> bool:
        """With nothing to stash, the `pop` that follows takes whatever was on top before."""
        outcomes = self._impact.outcomes(do.STASH, top=operation.top)
        return any(each.files for each in outcomes if each.operation is operation) or any(
            write.path.startswith(os.path.join(operation.top, ""))
            for write in (self._context.script.writes if self._context.script else ())
        )

    def _drop(self, operation: Operation, stack: list[_Entry]) -> Iterator[Finding]:
        name = operation.revision or ""
        if (place := do.stash_place(name)) is not None:
            chosen = stack[place : place + 1]
        else:
            chosen = list(stack) if name == do.EVERY_STASH or GAP in name else []
        theirs = [
            f'{stash.name} ("{one_line(stash.message, 80)}"), which {registry.label(agent)} made'
            + (" [inferred]" if inferred else "")
            for stash, key, inferred in chosen
            if stash and (agent := self._company.owner(key))
        ]
        if not theirs:
            stack[:] = [entry for entry in stack if not any(entry is each for each in chosen)]
            return
        listed = first_few(theirs, _AGENTS_SHOWN, "stash", "stashes")
        what = f"take {listed}. All worktrees share one stack of stashes."
        makers = ((stash, self._company.owners.of(key)) for stash, key, _ in stack if stash)
        own = [stash.name for stash, agent in makers if agent and agent.key == self._caller.key]
        way_out = "You have no stash of your own there."
        if own:
            line = git_line(self._context, operation.top, (*operation.narrowed, own[0]))
            way_out = f"For your own newest stash, run: `{line}`"
        yield stop("OTHERS-STASH", what, way_out, is_certain=operation.certain and GAP not in name)


def _held(outcome: Effect, holders: Mapping[str, Holders]) -> Iterator[tuple[FileStatus, Holders]]:
    """Each file that a call takes. Among ignored files, only those with an author count."""
    ignored = {file.path.rstrip("/") for file in outcome.files if file.states == IGNORED}
    for file in outcome.files:
        if file.states != IGNORED and not file.path.endswith("/"):
            yield file, holders.get(file.path, Holders())
    for path, held in holders.items() if ignored else ():
        if held.authors and not ignored.isdisjoint(with_parents(path)):
            yield FileStatus(path, IGNORED, True), held
