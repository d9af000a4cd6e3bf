"""Bringing one repository's board up to date. Only what has changed is merged again."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from agentstate.base.files import make_directory
from agentstate.base.progress import counted
from agentstate.base.startup import sha256
from agentstate.base.text import one_line
from agentstate.base.times import DAY, MINUTE
from agentstate.branches import comparing, ignored, merging, tables, timeline, worktrees
from agentstate.branches.footprints import MergeSide
from agentstate.branches.scratch import TIMEOUT
from agentstate.branches.sides import Sides
from agentstate.branches.tables import TRUNK, UNKNOWN, BoardRow, Hazard
from agentstate.branches.trunk import Trunk
from agentstate.branches.worktrees import Worktree
from agentstate.git.checkout import project_of
from agentstate.git.run import Git, GitError
from agentstate.journal.contents import MissingError
from agentstate.settings import Settings
from agentstate.store.connection import Store

COMMAND_EFFORT = 8 << 20
"""The bytes of index, about 100,000 files, that a command reads for changes that no hook saw."""

_HOOK_EFFORT = 1 << 18
_RETRY_AFTER = MINUTE
_MOST_COMMITS = 200
_MOST_HAZARDS = 1000
"""For one pair."""


def after_look(store: Store, settings: Settings, top: str, now: float) -> None:
    """Follow a look at `top`. Raises GitError."""
    if worktrees.is_checkout(top):
        with opened(store, settings, top, now, _HOOK_EFFORT, now - MINUTE) as survey:
            survey.update(only_for=top)


@contextmanager
def opened(
    store: Store, settings: Settings, top: str, now: float, effort: float, older_than: float
) -> Iterator["Surveyor"]:
    """The survey of the repository that has `top`. See `looks.stalest` for the last two."""
    listed = worktrees.listed(Git(top, settings.environ))
    worktrees.catch_up(store, settings, listed, effort, older_than)
    repository = project_of(top)
    with _workplace(settings.home, repository, store.is_copy) as cache:
        git = Git(listed[0].top if listed else top, settings.environ, TIMEOUT)
        seen = [worktrees.last_seen(store, each) for each in listed]
        with Sides(git, settings, cache, seen) as sides:
            yield Surveyor(store, settings, repository, git, seen, sides, now)


@contextmanager
def _workplace(home: str, repository: str, is_read_only: bool) -> Iterator[str]:
    """A directory for the repository, which one survey has at a time."""
    if is_read_only:
        with TemporaryDirectory() as directory:
            yield directory
        return
    name = sha256(os.fsencode(repository))[:24]
    make_directory(directory := os.path.join(home, "cache", "branches", name))
    with open(os.path.join(directory, "lock"), "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for left_by_a_kill in Path(directory).glob("scratch-*"):
            shutil.rmtree(left_by_a_kill)
        yield directory


class Surveyor:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        repository: str,
        git: Git,
        seen: list[Worktree],
        sides: Sides,
        now: float,
    ) -> None:
        self.repository, self.git, self.sides = repository, git, sides
        self.trunk = Trunk.read(git, seen[0].branch if seen else None)
        self._store, self._settings, self._seen, self._now = store, settings, seen, now

    def update(self, only_for: str | None = None) -> dict[str, BoardRow]:
        """Store and return the rows.

        `only_for` is the worktree of an agent that is waiting. Those that others have left
        untouched for a day are then passed over: the further behind, the more one costs.
        """
        before = tables.rows(self._store, self.repository)
        known = tables.hazards(self._store, self.repository)
        rows: dict[str, BoardRow] = {}
        for seen in self._seen:
            row = before.get(seen.top)
            if row and only_for not in (None, seen.top) and self._is_abandoned(row, seen):
                rows[seen.top] = row
            else:
                rows[seen.top] = self._row(seen, row)
        failed = {each.worktree for each in known if each.kind == UNKNOWN} & rows.keys()
        retried = {top for top in failed if rows[top].checked_at < self._now - _RETRY_AFTER}
        rows |= {top: rows[top].replace(checked_at=self._now) for top in retried}
        if rows == before:
            return rows
        found = self._hazards(before, rows, known, retried)
        landed = timeline.landed(self.sides, self._settings, self.trunk, before, rows)
        stamp = max([self._now, *(row.news_at + 0.001 for row in before.values())])
        awoken = {
            top
            for top in rows.keys() & before.keys()
            if before[top].changed_at < rows[top].changed_at - DAY
        }
        with self._store.write():
            for top in rows.keys() | before.keys():
                old, new = ({f for f in each if f.worktree == top} for each in (known, found))
                if old != new:
                    tables.replace_hazards(self._store, top, new)
                differs = {each.identity for each in old} != {each.identity for each in new}
                if top in rows and (differs or any({top, f.other} & awoken for f in new)):
                    rows[top] = rows[top].replace(news_at=stamp)
            changed = [row for top, row in rows.items() if row != before.get(top)]
            tables.save(self._store, changed, before.keys() - rows.keys())
            timeline.note(self._store, landed, self._now)
        self.sides.keep_only({*(row.state for row in rows.values()), *self.trunk.tips.values()})
        return rows

    def _is_abandoned(self, row: BoardRow, seen: Worktree) -> bool:
        is_same = (row.state, row.branch) == (seen.state, seen.branch)
        is_same &= row.ignored_at in (0, seen.seen_at)
        return is_same and row.changed_at < self._now - DAY and row.branch != row.trunk

    def _tips(self, branch: str | None) -> dict[str, str]:
        """What a branch is compared with. The default branch has only its remote-tracking ref."""
        return {name: tip for name, tip in self.trunk.tips.items() if name != branch}

    def _row(self, seen: Worktree, stored: BoardRow | None) -> BoardRow:
        old = stored or BoardRow(seen.top, self.repository)
        row = old.replace(
            branch=seen.branch,
            operation=seen.operation,
            fixed=seen.is_fixed,
            uncommitted=len(seen.uncommitted),
        )
        if stored and seen.operation:  # Until it ends, the rest stays as it was before it.
            return row
        row = row.replace(
            head=seen.head,
            state=seen.state,
            trunk=self.trunk.name,
            tips=" ".join(map(":".join, self.trunk.tips.items())),
            remotes=self.trunk.remotes,
        )
        if (row.head, row.branch, row.tips) != (old.head, old.branch, old.tips):
            row = self._placed(row)
        row = self._with_ignored(row, seen)
        if (row.head, row.remotes) != (old.head, old.remotes):
            unpushed = ("rev-list", "--max-count=1", row.head, "--not", "--remotes")
            row = row.replace(pushed=bool(row.remotes) and not self.git.run(*unpushed))
        if stored is None:
            committed_at = float(self.git.run("log", "-1", "--format=%ct", row.head, "--"))
            row = row.replace(changed_at=min(max(committed_at, seen.written_at()), self._now))
        elif row.state != old.state:
            row = row.replace(changed_at=self._now)
        return row if row == old else row.replace(checked_at=self._now)

    def _with_ignored(self, row: BoardRow, seen: Worktree) -> BoardRow:
        """They are listed only where nothing else is against removal, once after each look."""
        if row.fixed or row.uncommitted or not row.merged:
            return row.replace(ignored="", ignored_at=0.0)
        if row.ignored_at != seen.seen_at:
            git = Git(seen.top, self._settings.environ, TIMEOUT)
            try:
                paths = ignored.only_in(git, self.repository, self._settings.home)
            except GitError:  # The next look tells the person that git fails there.
                return row.replace(fixed=True)
            names = "\n".join(one_line(path, 400) for path in paths)
            row = row.replace(ignored=names, ignored_at=seen.seen_at)
        return row.replace(fixed=bool(row.ignored))

    def _placed(self, row: BoardRow) -> BoardRow:
        """The row with where its head stands against the default branch."""
        tips = list(dict.fromkeys(self._tips(row.branch).values()))
        own, behind = [], 0
        if tips not in ([], [row.head]):
            own = self.sides.scratch.text("rev-list", row.head, "--not", *tips).split()
            behind = int(self.sides.scratch.text("rev-list", "--count", *tips, "--not", row.head))
        row = row.replace(ahead=len(own), behind=behind, fork=row.head, commits="", merged=False)
        if row.branch == row.trunk:  # To the other worktrees, its commits are the default branch.
            return row
        if not own:
            return row.replace(merged=bool(tips))
        return row.replace(
            fork=self.sides.scratch.fork(row.head, *tips),
            commits=" ".join(own[:_MOST_COMMITS]),
            merged=self.trunk.has(self.sides.scratch, row.head),
        )

    def _hazards(
        self,
        before: dict[str, BoardRow],
        rows: dict[str, BoardRow],
        known: list[Hazard],
        retried: set[str],
    ) -> list[Hazard]:
        def differing(*fields: str) -> set[str]:
            return retried | {
                top
                for top, row in rows.items()
                if top not in before
                or any(getattr(row, field) != getattr(before[top], field) for field in fields)
            }

        own_work = ("state", "branch", "fork", "merged", "operation")
        settled = {top: row for top, row in rows.items() if not row.operation}
        changed = differing(*own_work) & settled.keys()
        behind = differing(*own_work, "tips") & settled.keys()
        pairs = [pair for pair in combinations(settled, 2) if not changed.isdisjoint(pair)]
        redone = {*pairs, *(pair[::-1] for pair in pairs), *((top, TRUNK) for top in behind)}
        found = [
            each
            for each in known
            if each.worktree in rows
            and (each.other in rows or each.other == TRUNK)
            and (each.worktree, each.other) not in redone
        ]
        at_work = {top for top, row in rows.items() if row.uncommitted or not row.merged}
        for top in behind & at_work:
            found += self._against_trunk(rows[top])
        for one, other in counted(pairs, "pair"):
            if one in at_work and other in at_work:
                meet = partial(self.sides.between, rows[one], rows[other])
                new = self._compare(one, other, tables.name_of(other, rows[other].branch), meet)
                name = tables.name_of(one, rows[one].branch)
                found += (*new, *(each.mirrored(name) for each in new))
        return found

    def _against_trunk(self, row: BoardRow) -> list[Hazard]:
        """What both the local branch and the remote's have is given once, under the local name."""
        found: dict[tuple[str, ...], Hazard] = {}
        names: dict[str, str] = {}
        for name, tip in self._tips(row.branch).items() if row.behind else ():
            names.setdefault(tip, name)
        for tip, name in names.items():
            meet = partial(self.sides.with_commit, row.head, row.state, tip)
            new = self._compare(row.worktree, TRUNK, name, meet)
            found = {(*each.identity, each.path): each for each in new} | found
        return list(found.values())

    def _compare(
        self,
        top: str,
        other: str,
        name: str,
        meet: Callable[[], tuple[MergeSide, MergeSide] | None],
    ) -> list[Hazard]:
        try:
            sides = meet()
            troubles = list(comparing.troubles(self.sides.scratch, *sides)) if sides else []
        except (GitError, MissingError) as error:
            cause = merging.too_old(self._settings.environ) or one_line(str(error), 300)
            return [Hazard(top, other, name, UNKNOWN, cause, "", "", "", "")]
        return [each.hazard(top, other, name) for each in troubles[:_MOST_HAZARDS]]
