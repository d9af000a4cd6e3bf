"""`State`: the board of branches, and where agents' work meets."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentstate.agents import handles
from agentstate.api.service import Service, reader, text
from agentstate.base.errors import InputError
from agentstate.branches import board, merging, overlaps, showing, survey, tables, worktrees
from agentstate.branches.board import Branch, Landing
from agentstate.branches.overlaps import Overlap
from agentstate.branches.scratch import TIMEOUT
from agentstate.branches.showing import Clash
from agentstate.git.checkout import project_of, top_of
from agentstate.git.run import Git, GitError


class BranchMethods(Service):
    @reader
    def branches(
        self, *, everywhere: bool = False, reread: bool = False, stored: bool = False
    ) -> list[Branch]:
        """A row for each worktree of this repository or, outside one, of every known repository.

        A change that no hook saw can show late in a very large repository, unless you `reread`
        every worktree. With `stored`, no git is run: the rows are as agents' hooks left them.
        """
        self._reap()
        checkouts = self._checkouts(everywhere)
        if not stored:
            self._survey_all(checkouts, math.inf if reread else survey.COMMAND_EFFORT)
        return [row for repository in checkouts for row in board.read(self._store, repository)]

    @reader
    def landing_order(self) -> list[Landing]:
        """This repository's unlanded branches, so that the fewest must resolve a conflict."""
        self._reap()
        with self._survey(self._own_checkout()) as current:
            current.update()
        return board.in_landing_order(self._store, current.repository)

    @reader
    def clashes(self, one: str, other: str) -> list[Clash]:
        """What would go wrong in merging two branches, with their uncommitted work.

        Each is a branch, any other commit, a worktree's path or an agent's `@HANDLE`.
        """
        one, other = (self._branch_of(text(name, "a branch")) for name in (one, other))
        here = Git(self._own_checkout(), self._settings.environ, TIMEOUT)
        with self._survey(here.top) as current:
            try:
                return showing.clashes(current, current.update(), here, one, other, self._directory)
            except GitError as error:
                raise GitError(merging.too_old(self._settings.environ) or str(error)) from None

    @reader
    def overlaps(self) -> list[Overlap]:
        """Every pair of running agents that have changed the same files of a repository."""
        self._reap()
        checkouts = self._checkouts(everywhere=True, only_in_use=True)
        self._survey_all(checkouts, 0)
        return [pair for each in checkouts for pair in overlaps.in_repository(self._store, each)]

    def _own_checkout(self) -> str:
        if top := top_of(self._directory):
            return top
        raise InputError(f"{self._directory} is in no git repository: run this in a checkout")

    def _checkouts(self, everywhere: bool, only_in_use: bool = False) -> dict[str, str | None]:
        """Each repository, with one of its checkouts if any is left."""
        tops = [top_of(self._directory)]
        if everywhere or not tops[0]:
            tops += board.checkouts_in_use(self._store)
        found: dict[str, str | None] = {}
        if (everywhere or not tops[0]) and not only_in_use:
            for worktree, repository in tables.worktrees(self._store):
                found[repository] = None
                tops.append(worktree)
        for top in reversed(tops):
            if top and worktrees.is_checkout(top):
                found[project_of(top)] = top
        return dict(sorted(found.items()))

    def _survey_all(self, checkouts: dict[str, str | None], effort: float) -> None:
        for repository, top in checkouts.items():
            if top is None:
                tables.forget(self._store, repository)
            else:
                with self._survey(top, effort / len(checkouts)) as current:
                    current.update()

    @contextmanager
    def _survey(self, top: str, effort: float = survey.COMMAND_EFFORT) -> Iterator[survey.Surveyor]:
        with survey.opened(
            self._store, self._settings, top, time.time(), effort, math.inf
        ) as found:
            yield found

    def _branch_of(self, name: str) -> str:
        if not name.startswith("@") or name[1:2] in ("", "{", "~", "^"):
            return name
        agent = handles.find(self._store, name, self._settings.host_name)
        return agent.worktree or name
