"""Two branches' conflicts, hunk by hunk."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.branches import comparing
from agentstate.branches.footprints import MergeSide
from agentstate.branches.merging import ConflictHunk
from agentstate.branches.notices import describe
from agentstate.branches.scratch import Scratch
from agentstate.branches.survey import Surveyor
from agentstate.branches.tables import CONFLICT, BoardRow, name_of
from agentstate.git.run import Git
from agentstate.git.status import commit_of

_MOST_LINES = 60


class Clash(Record):
    """One thing that would go wrong in the merge of two branches. Each pair is in their order."""

    kind: str
    """`conflict`, `name` or `migration`."""
    what: str
    """How the file conflicts, the name that is gone, or what the two migrations share."""
    paths: tuple[str, str]
    lines: tuple[str, str]
    """Such as `12-14, 30`, in each side's own file."""
    summary: str
    hunks: tuple[str, ...]
    """Each between conflict markers, with a little of what surrounds it, or each side's patch."""

    def __str__(self) -> str:
        return "\n".join((self.summary, *self.hunks))


class _Named(NamedTuple):
    name: str
    head: str
    state: str
    row: BoardRow | None = None


def clashes(
    survey: Surveyor, rows: dict[str, BoardRow], here: Git, one: str, other: str, cwd: str
) -> list[Clash]:
    """Each side is a worktree, by its branch or its path, or else any commit as `here` sees it."""
    ours, theirs = (_find(rows, here, name, cwd) for name in (one, other))
    sides = survey.sides
    if ours.row and theirs.row and survey.trunk.name not in (ours.name, theirs.name):
        met = sides.between(ours.row, theirs.row)
    elif base := sides.scratch.fork(ours.head, theirs.head):
        met = sides.meeting((base, ours.state), (base, theirs.state))
    else:
        raise InputError(f"{one} and {other} have no commit in common")
    return list(_described(sides.scratch, met, (ours.name, theirs.name))) if met else []


def _find(rows: dict[str, BoardRow], here: Git, name: str, cwd: str) -> _Named:
    on_branch = (row for row in rows.values() if row.branch == name)
    row = rows.get(here.top) if name == "HEAD" else next(on_branch, None)
    if row is None and (commit := commit_of(here, name)):
        return _Named(name, commit, commit)
    if row is None and (row := rows.get(os.path.realpath(os.path.join(cwd, name)))) is None:
        raise InputError(f"{name[:80]!r} is no branch or worktree here: see `agentstate branches`")
    name = name_of(row.worktree, row.branch)
    if row.operation:  # Its files are halfway, so only its last commit is compared.
        return _Named(name, row.head, row.head)
    return _Named(name, row.head, row.state, row)


def _described(
    scratch: Scratch, sides: tuple[MergeSide, MergeSide], names: tuple[str, str]
) -> Iterator[Clash]:
    for trouble in comparing.troubles(scratch, *sides):
        kind, what, paths, lines, hunks = trouble
        summary = describe(trouble.hazard("", "", names[1]), *names)
        texts = [_marked(hunk, *names) for hunk in hunks]
        if kind == CONFLICT and not hunks:
            texts = [_change(scratch, *each, paths[0]) for each in zip(sides, names, strict=True)]
        yield Clash(kind, what, paths, lines, summary, tuple(filter(None, texts)))


def _change(scratch: Scratch, side: MergeSide, name: str, path: str) -> str:
    """What one side did to a file that has no hunk, such as one that the other deleted."""
    compared = (side.footprint.base, side.commit, "--", path)
    patch = scratch.git.run("diff-tree", "-p", "--irreversible-delete", *compared)
    lines = patch.decode(errors="replace").splitlines()
    shown = [line for line in lines if not line.startswith(("diff --git ", "index "))]
    more = [f"({len(shown) - _MOST_LINES} more lines)"] if len(shown) > _MOST_LINES else []
    return "\n".join((f"In {name}:", *shown[:_MOST_LINES], *more)) if shown else ""


def _marked(hunk: ConflictHunk, one: str, other: str) -> str:
    lines = (
        *hunk.before,
        os.fsencode(f"<<<<<<< {one}:{hunk.span(0)}"),
        *hunk.sides[0],
        b"=======",
        *hunk.sides[1],
        os.fsencode(f">>>>>>> {other}:{hunk.span(1)}"),
        *hunk.after,
    )
    return b"\n".join(lines).decode(errors="replace")
