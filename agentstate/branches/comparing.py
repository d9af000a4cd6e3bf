"""Everything that would go wrong if two sides were merged."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, Self

from agentstate.branches import migrations, names, patches
from agentstate.branches.merging import ConflictHunk, Unmerged, merge
from agentstate.branches.migrations import Migration
from agentstate.branches.names import Names
from agentstate.branches.scratch import Scratch
from agentstate.branches.tables import CONFLICT, MIGRATION, NAME


class Footprint(NamedTuple):
    """What a side has changed since `base`: enough to rule most pairs out without running git."""

    base: str
    files: set[str]
    directories: set[str]
    """Those that hold a change."""
    removed_directories: set[str]
    names: Names
    migrations: list[Migration]

    @classmethod
    def read(cls, scratch: Scratch, base: str, commit: str) -> Self:
        entries = patches.entries(scratch, base, commit) if base != commit else []
        files = {each.path: each.status for each in entries if not each.is_directory}
        directories = {each.path: each.status for each in entries if each.is_directory}
        added = [path for path, status in files.items() if status == "A"]
        new_directories = {path for path, status in directories.items() if status == "A"}
        return cls(
            base,
            set(files),
            set(directories),
            {path for path, status in directories.items() if status == "D"},
            names.read(patches.lines(scratch, base, commit) if files else ()),
            migrations.added(scratch, commit, added, new_directories),
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        base, files, directories, removed, named, added = values
        found = [Migration(*each) for each in added]
        return cls(base, set(files), set(directories), set(removed), Names(*named), found)

    def shares_a_path(self, other: Self) -> bool:
        """A file also meets a directory of its name, and so does a directory that has moved."""
        return not self.files.isdisjoint(other.files) or any(
            not one.directories.isdisjoint(chain(two.files, two.removed_directories))
            for one, two in ((self, other), (other, self))
        )

    def meets(self, other: Self) -> bool:
        return bool(
            self.shares_a_path(other)
            or names.suspects(self.names, other.names)
            or names.suspects(other.names, self.names)
            or any(migrations.rivals(self.migrations, other.migrations))
        )


class MergeSide(NamedTuple):
    commit: str
    footprint: Footprint


class Trouble(NamedTuple):
    """One thing that would go wrong. Each pair is in the order of the sides."""

    kind: str
    what: str
    """How a file conflicts, the name that is gone, or what two migrations share."""
    paths: tuple[str, str]
    lines: tuple[str, str]
    """Such as `12-14, 30`. For a name, only the side that uses it has one."""
    hunks: tuple[ConflictHunk, ...] = ()


def troubles(scratch: Scratch, ours: MergeSide, theirs: MergeSide) -> Iterator[Trouble]:
    for clash in clashes(scratch, ours, theirs):
        mine, other = (", ".join(hunk.span(side) for hunk in clash.hunks) for side in (0, 1))
        yield Trouble(CONFLICT, clash.how, (clash.path, clash.path), (mine, other), clash.hunks)
    for use in _broken_uses(scratch, theirs, ours):
        yield Trouble(NAME, use.name, (use.path, use.defined_in), (str(use.line), ""))
    for use in _broken_uses(scratch, ours, theirs):
        yield Trouble(NAME, use.name, (use.defined_in, use.path), ("", str(use.line)))
    for one, rival in migrations.rivals(ours.footprint.migrations, theirs.footprint.migrations):
        yield Trouble(MIGRATION, one.place, (one.path, rival.path), ("", ""))


def clashes(scratch: Scratch, ours: MergeSide, theirs: MergeSide) -> list[Unmerged]:
    """The conflicts between two sides' own changes.

    A side that left the default branch later also has that branch's newer commits. What conflicts
    with those is not its doing, and is reported against the default branch.
    """
    if not ours.footprint.shares_a_path(theirs.footprint):
        return []
    found = merge(scratch, ours.commit, theirs.commit).clashes
    if found and ours.footprint.base != theirs.footprint.base:
        inherited = merge(scratch, ours.commit, theirs.footprint.base).clashes
        inherited += merge(scratch, ours.footprint.base, theirs.commit).clashes
        known = {(clash.path, hunk.sides) for clash in inherited for hunk in clash.hunks}
        whole = {(clash.path, clash.how) for clash in inherited if not clash.hunks}
        own = []
        for clash in found:
            hunks = tuple(hunk for hunk in clash.hunks if (clash.path, hunk.sides) not in known)
            in_both = clash.path in ours.footprint.files and clash.path in theirs.footprint.files
            if hunks or (not clash.hunks and (in_both or (clash.path, clash.how) not in whole)):
                own.append(clash._replace(hunks=hunks))
        return own
    return found


def _broken_uses(scratch: Scratch, remover: MergeSide, user: MergeSide) -> Iterator[names.Use]:
    return names.broken(
        scratch,
        remover.footprint.names,
        remover.commit,
        user.footprint.names,
        user.footprint.base,
        user.commit,
    )
