"""Two branches' conflicts, hunk by hunk."""

import os

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.branches import comparing
from agentstate.branches.comparing import MergeSide
from agentstate.branches.merging import ConflictHunk
from agentstate.branches.notices import describe
from agentstate.branches.survey import Surveyor
from agentstate.branches.tables import BoardRow, Hazard
from agentstate.git.status import commit_of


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
    """Each between conflict markers, with a little of what surrounds it."""

    def __str__(self) -> str:
        return "\n".join((self.summary, *self.hunks))


def clashes(
    survey: Surveyor, rows: dict[str, BoardRow], one: str, other: str, cwd: str
) -> list[Clash]:
    """Each side is a worktree, by its branch or its path, or else any commit."""
    ours, theirs = (_find(survey, rows, name, cwd) for name in (one, other))
    sides = survey.sides
    if (
        isinstance(ours, BoardRow)
        and isinstance(theirs, BoardRow)
        and ours.trunk not in (one, other)
    ):
        met = sides.between(ours, theirs)
    else:
        heads = [each.head if isinstance(each, BoardRow) else each for each in (ours, theirs)]
        states = [each.state if isinstance(each, BoardRow) else each for each in (ours, theirs)]
        if (base := sides.scratch.fork(*heads)) is None:
            raise InputError(f"{one} and {other} have no commit in common")
        met = sides.meeting((base, states[0]), (base, states[1]))
    return _described(survey, *met, one, other) if met else []


def _find(survey: Surveyor, rows: dict[str, BoardRow], name: str, cwd: str) -> BoardRow | str:
    on_branch = (row for row in rows.values() if row.branch == name)
    row = next(on_branch, None)
    if row is None and (commit := commit_of(survey.git, name)):
        return commit
    if row is None and (row := rows.get(os.path.realpath(os.path.join(cwd, name)))) is None:
        raise InputError(f"{name[:80]!r} is no branch or worktree here: see `agentstate branches`")
    if row.operation:
        raise InputError(f"{name} is in the middle of a {row.operation}: try again once that ends")
    return row


def _described(
    survey: Surveyor, ours: MergeSide, theirs: MergeSide, one: str, other: str
) -> list[Clash]:
    found = []
    for kind, what, paths, lines, hunks in comparing.troubles(survey.sides.scratch, ours, theirs):
        hazard = Hazard("", "", other, kind, what, paths[0], lines[0], paths[1], lines[1])
        texts = tuple(_marked(hunk, one, other) for hunk in hunks)
        found.append(Clash(kind, what, paths, lines, describe(hazard, one, other), texts))
    return found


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
