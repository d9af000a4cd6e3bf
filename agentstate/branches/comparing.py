"""Everything that would go wrong if two sides were merged."""

from collections.abc import Iterator
from typing import NamedTuple

from agentstate.branches import migrations, names
from agentstate.branches.footprints import MergeSide
from agentstate.branches.merging import ConflictHunk, Unmerged, merge
from agentstate.branches.scratch import Scratch
from agentstate.branches.tables import CONFLICT, MIGRATION, NAME, Hazard


class Trouble(NamedTuple):
    """One thing that would go wrong. Each pair is in the order of the sides."""

    kind: str
    what: str
    """How a file conflicts, the name that is gone, or what two migrations share."""
    paths: tuple[str, str]
    lines: tuple[str, str]
    """Such as `12-14, 30`. For a name, only the side that uses it has one."""
    hunks: tuple[ConflictHunk, ...] = ()

    def hazard(self, worktree: str, other: str, other_name: str) -> Hazard:
        """As the first side sees it."""
        ours, theirs = zip(self.paths, self.lines, strict=True)
        return Hazard(worktree, other, other_name, self.kind, self.what, *ours, *theirs)


def troubles(scratch: Scratch, ours: MergeSide, theirs: MergeSide) -> Iterator[Trouble]:
    for clash in clashes(scratch, ours, theirs):
        mine, other = (", ".join(hunk.span(side) for hunk in clash.hunks) for side in (0, 1))
        yield Trouble(CONFLICT, clash.how, (clash.path, clash.path), (mine, other), clash.hunks)
    for use in names.broken(scratch, theirs, ours):
        yield Trouble(NAME, use.name, (use.path, use.defined_in), (str(use.line), ""))
    for use in names.broken(scratch, ours, theirs):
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
    found = merge(scratch, ours.commit, theirs.commit)
    if found and ours.footprint.base != theirs.footprint.base:
        inherited = merge(scratch, ours.commit, theirs.footprint.base)
        inherited += merge(scratch, ours.footprint.base, theirs.commit)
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
