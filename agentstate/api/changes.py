"""`State`: who changed what, and taking one session's changes out."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress

from agentstate.agents import handles, registry, turns
from agentstate.api.files import FileService, Path, listed
from agentstate.api.service import reader, text
from agentstate.base.errors import InputError, StoreError
from agentstate.base.progress import counted
from agentstate.base.text import first_few, one_line
from agentstate.base.times import DAY, parse_ttl
from agentstate.broadcasts.publishing import notify
from agentstate.events import Agent
from agentstate.git.checkout import top_of
from agentstate.journal import changes, commits, looks, outcome, stashes, tables, undoing
from agentstate.journal.changes import Change
from agentstate.journal.restoring import Occasion
from agentstate.journal.undoing import Diff, Undo, Work
from agentstate.journal.work import Selection
from agentstate.paths.disk import relative
from agentstate.store import history

_SHOWN = 5
_EFFORT = 4 << 20
"""The bytes of index that `changes` reads for what no hook saw."""


class ChangeMethods(FileService):
    @reader
    def changes(self, path: Path | None = None) -> list[Change]:
        """Each uncommitted file, with the agents whose lines it holds. This runs `git status`.

        With no `path`, for the current checkout and for all that running agents work in. If
        those have over 50,000 files in all, a change elsewhere that no hook saw can show late.
        """
        self._catch_up()
        if path is not None:
            place = os.path.realpath(self._place(path or "."))
            in_checkout = self._changes_in(self._checkout_of(place))
            return [each for each in in_checkout if relative(each.path, place) is not None]
        worktrees = (agent.worktree for agent in registry.running(self._store) if not agent.host)
        store, here = self._store, top_of(self._directory)
        known = {here, *worktrees, *changes.busy_checkouts(store)}
        tops = {top for top in known if top and top_of(top) == top}
        effort = _EFFORT - (looks.index_size(here) if here else 0)
        due = {here, *looks.stalest(store, tops - {here}, effort, math.inf)}
        found = []
        for top in counted(sorted(tops), "checkout"):
            is_due = top in due or looks.has_run_git(store, top)
            found += self._changes_in(top, 0 if is_due else math.inf)
        return found

    def _changes_in(self, top: str, max_age: float = 0) -> list[Change]:
        looks.catch_up(self._store, self._settings, top, max_age, must_succeed=True)
        return changes.in_checkout(self._store, top)

    def release_changes(self, handle: str) -> list[Change]:
        """End a session's ownership of its files and stashes. Only the operator may.

        Returns the files that were its own or its subagents'. They are left as they are.
        """
        self._refuse_agents("only the user can release an agent's changes: ask them to run this")
        self._reap()
        agent, owned, store = self._session(handle), self.changes(), self._store
        keys = sorted(self._selection(agent, False, None).keys)
        with store.write():
            tables.release(store, keys)
            stashes.release(store, keys)
            commits.release(store, keys)
        return [
            change
            for change in owned
            if any(author.agent.terminal == agent.terminal for author in change.authors)
        ]

    @reader
    def diff(
        self,
        handle: str,
        paths: Iterable[Path] = (),
        *,
        turn: bool = False,
        since: str | float | None = None,
        stat: bool = False,
    ) -> list[Diff]:
        """One session's uncommitted changes alone, for each checkout that it has some in.

        With `turn`, only those since its last prompt, and with `since`, those of that long ago.
        """
        self._catch_up()
        selection = self._selection(self._session(handle), turn, since)
        return self._work(selection, paths).diffs(stat)

    @reader
    def committed(self, handle: str) -> bytes:
        """The commits that a session has made since its last prompt. Only the person may ask."""
        self._refuse_agents("only the user can see a session's commits here: use `git log`")
        self._catch_up()
        agent = self._session(handle)
        return outcome.committed(self._store, self._settings, agent.terminal or agent.key)

    def plan_undo(
        self,
        handle: str,
        paths: Iterable[Path] = (),
        *,
        turn: bool = False,
        since: str | float | None = None,
        uncertain: bool = False,
    ) -> Undo:
        """What it takes to reverse a session's changes. No file changes until `undo` is called.

        With `uncertain`, a change counts as the session's even if you may have made it, or if
        it may be a script's by-product.
        """
        self._catch_up()
        agent = self._session(handle)
        selection = self._selection(agent, turn, since)
        if caller := self._acting_agent(handle):
            if caller.terminal != agent.terminal or uncertain:
                raise InputError("an agent may undo only what is surely its own work: ask the user")
            if caller.agent_id:
                selection = selection._replace(keys=frozenset([caller.key]))
        work = self._work(selection._replace(is_trusting=uncertain), paths)
        plan = work.plan(agent)
        if not (plan.files or plan.obstacles):
            when = " in its latest turn" if turn else " in that time" if since else ""
            what = f"uncommitted change{' there' if paths else ''}{when}"
            if plan.by_products:
                what += f", but for ignored files such as {plan.by_products[0]}: add --uncertain"
            raise InputError(f"nothing to undo: @{agent.handle} has no {what}")
        return plan

    def undo(self, plan: Undo) -> str:
        """Carry out a plan, and tell the agent. Returns the id with which `rescue` reverses it."""
        for path, why in plan.obstacles.items():
            raise InputError(f"nothing was undone: {path}: {why}")
        store, agent, now = self._store, plan.agent, time.time()
        command = f"agentstate undo @{agent.handle}"
        if caller := self._acting_agent(agent.handle):
            if not plan.keys <= self._selection(caller, False, None).keys:
                raise InputError("an agent may undo only what is surely its own work: ask the user")
            self._pass_write_guards(caller, tuple(plan.files), command, "undo")
        selection = Selection(plan.keys, plan.since, plan.uncertain)
        tops = self._readable(undoing.checkouts_of(store, selection))
        work = Work(store, self._settings, selection, tops, plan.files)
        loss = work.undo(plan, Occasion(caller, command))
        paths = (path.removeprefix(f"{agent.worktree}/") for path in plan.files)
        names = first_few([one_line(path, 100) for path in paths], _SHOWN)
        with suppress(StoreError), store.write():  # An error would say that nothing has changed.
            history.note(store, "undone", now, agent.key, None, f"{names}. Rescue id: {loss}")
            if not caller and (running := registry.get(store, agent.key)) and running.is_running:
                notice = f"The user undid your changes to {names}. Read them again before you edit."
                notify(store, [agent.key], notice, now + DAY, now)
        return loss

    def _session(self, handle: str) -> Agent:
        """The running session with that handle or, failing that, the last one to have had it."""
        name = text(handle, "a handle").strip().removeprefix("@")
        try:
            agent = handles.find(self._store, f"@{name}", self._settings.host_name)
        except InputError:
            ended = registry.select(self._store, "handle = ? AND host IS NULL", name.lower())
            if not ended:
                raise
            agent = max(ended, key=lambda each: each.last_seen_at)
        if agent.host or not agent.terminal:
            raise InputError(f"@{name} is on another machine: run this there")
        return agent

    def _selection(self, agent: Agent, turn: bool, since: str | float | None) -> Selection:
        if turn and since is not None:
            raise InputError("give either the latest turn or a time, and not both")
        terminal = agent.terminal or agent.session_id
        keys = frozenset(
            each.key for each in registry.select(self._store, "terminal = ?", terminal)
        )
        if turn:
            return Selection(keys, turns.began_at(self._store, terminal))
        seconds = None if since is None else parse_ttl(since, "--since")
        return Selection(keys, time.time() - seconds if seconds else 0)

    def _work(self, selection: Selection, paths: Iterable[Path]) -> Work:
        tops = undoing.checkouts_of(self._store, selection)
        places: list[str] = []
        for path in listed(paths):
            places += (found := [self._followed(at) for at in self._places(path, tops)])
            self._checkout_of(found[0])
            if not any(os.path.lexists(at) or tables.versioned(self._store, at) for at in found):
                raise InputError(f"{found[0]} does not exist")
        return Work(self._store, self._settings, selection, self._readable(tops), places)

    def _readable(self, tops: list[str]) -> list[str]:
        if tops and not (tops := [top for top in tops if self._may_read(top)]):
            raise InputError("that session works in another project, whose files you may not read")
        return tops
