"""Worktrees and commits as sides of a merge. Nothing is worked out until it is needed."""

import json
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from agentstate.base.files import write_atomically
from agentstate.branches import scratch
from agentstate.branches.footprints import Footprint, MergeSide
from agentstate.branches.tables import BoardRow
from agentstate.branches.worktrees import Worktree
from agentstate.git.run import Git
from agentstate.settings import Settings


class Sides(ExitStack):
    """Each is named by its state, which for a commit is its id. Footprints are kept in `cache`."""

    def __init__(
        self, git: Git, settings: Settings, cache: str, worktrees: Iterable[Worktree]
    ) -> None:
        super().__init__()
        self._git, self._settings, self._cache = git, settings, Path(cache)
        self._worktrees = {each.state: each for each in worktrees}
        self._commits: dict[str, str] = {}
        self._footprints: dict[tuple[str, str], Footprint] = {}

    @cached_property
    def scratch(self) -> scratch.Scratch:
        parent = str(self._cache)
        return self.enter_context(scratch.beside(self._git, self._settings.environ, parent))

    def commit(self, state: str) -> str:
        if (worktree := self._worktrees.get(state)) and state not in self._commits:
            files = worktree.files(self._settings.home)
            self._commits[state] = self.scratch.commit(worktree.head, files)
        return self._commits.get(state, state)

    def footprint(self, base: str, state: str) -> Footprint:
        if (base, state) not in self._footprints:
            file = self._cache / f"{base}-{state}.json"
            try:
                found = Footprint.from_json(json.loads(file.read_bytes()))
            except (OSError, ValueError):
                found = Footprint.read(self.scratch, base, self.commit(state))
                write_atomically(str(file), json.dumps(found, default=list).encode(), durable=False)
            self._footprints[base, state] = found
        return self._footprints[base, state]

    def meeting(self, *sides: tuple[str, str]) -> tuple[MergeSide, MergeSide] | None:
        """Two sides, each given as a base and a state, unless their changes cannot meet."""
        if any(base == state for base, state in sides):
            return None
        ours, theirs = (self.footprint(*side) for side in sides)
        if not ours.meets(theirs):
            return None
        one, other = (self.commit(state) for _, state in sides)
        return MergeSide(one, ours), MergeSide(other, theirs)

    def with_commit(self, head: str, state: str, tip: str) -> tuple[MergeSide, MergeSide] | None:
        """A state and a commit, each with all that it has changed since they parted."""
        base = tip if head == tip else self.scratch.fork(head, tip)
        return self.meeting((base, state), (base, tip)) if base else None

    def between(self, ours: BoardRow, theirs: BoardRow) -> tuple[MergeSide, MergeSide] | None:
        """Two worktrees, each with its own work: what the default branch and the other lack."""
        bases = (ours.fork, theirs.fork)
        if not set(ours.commits.split()).isdisjoint(theirs.commits.split()):
            shared = self.scratch.fork(ours.head, theirs.head)
            bases = (shared, shared)
        if bases[0] is None or bases[1] is None:
            return None
        return self.meeting((bases[0], ours.state), (bases[1], theirs.state))

    def keep_only(self, states: Collection[str]) -> None:
        """Drop the footprints of every other state."""
        for file in self._cache.glob("*.json"):
            if file.stem.partition("-")[2] not in states:
                file.unlink(missing_ok=True)
