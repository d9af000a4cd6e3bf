"""`State`: who changed what."""

import os
import time

from agentstate.agents import handles, registry
from agentstate.api.service import Service, reader, text
from agentstate.base.errors import InputError
from agentstate.git.checkout import top_of
from agentstate.paths.disk import relative
from agentstate.workspace import changes
from agentstate.workspace.changes import Change


class ChangeMethods(Service):
    @reader
    def changes(self, path: str | os.PathLike[str] | None = None) -> list[Change]:
        """Each uncommitted file, with the agents that changed it. This runs `git status`.

        With no `path`, for the current checkout and for all that running agents work in.
        """
        self._reap()
        if path is not None:
            spelled = self._settings.expand(text(os.fspath(path), "a path"))
            place = os.path.realpath(os.path.join(self._directory, spelled.replace("\0", "")))
            if (top := top_of(place)) is None:
                raise InputError(f"{place} is not in a git checkout")
            return [
                each for each in self._changes_in(top) if relative(each.path, place) is not None
            ]
        worktrees = (agent.worktree for agent in registry.running(self._store) if not agent.host)
        tops = {top_of(self._directory), *worktrees, *changes.busy_checkouts(self._store)}
        existing = sorted(top for top in tops if top and top_of(top) == top)
        return [change for top in existing for change in self._changes_in(top)]

    def release_changes(self, handle: str) -> list[Change]:
        """End a session's ownership of its files and stashes. Only the operator may.

        Returns the files that were its own or its subagents'. They are left as they are.
        """
        name = "@" + text(handle, "a handle").strip().removeprefix("@")
        if self._sender(handle).kind != "operator":
            raise InputError("only the user can release an agent's changes: ask them to run this")
        self._reap()
        agent = handles.find(self._store, name, self._settings.host_name)
        if agent.host or not agent.terminal:
            raise InputError(f"{name} is on another machine: release its changes there")
        owned = self.changes()
        changes.release(self._store, agent.terminal, time.time())
        return [
            change
            for change in owned
            if any(author.agent.terminal == agent.terminal for author in change.authors)
        ]

    def _changes_in(self, top: str) -> list[Change]:
        return changes.in_checkout(self._store, top, self._settings.environ, time.time())
