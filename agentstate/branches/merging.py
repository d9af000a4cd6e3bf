"""Merging two commits with git's own merge, and reading what conflicts, and on which lines."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from agentstate.branches.scratch import MARKER_SIZE, Scratch
from agentstate.git.run import Git, fields

OLDEST_GIT = (2, 38)
"""The first with `merge-tree --write-tree`."""

_OPENS, _DIVIDES, _CLOSES = (mark * MARKER_SIZE for mark in (b"<", b"=", b">"))
_CONTEXT = 2

Lines = tuple[bytes, ...]


class ConflictHunk(NamedTuple):
    """One conflict inside a file. Each pair is in the order of the merge's sides."""

    sides: tuple[Lines, Lines]
    starts: tuple[int, int]
    """The number of its first line in each side's own file."""
    before: Lines
    after: Lines

    def span(self, side: int) -> str:
        """Such as `12` or `12-14`."""
        start, length = self.starts[side], len(self.sides[side])
        return f"{start}-{start + length - 1}" if length > 1 else str(start)


class Unmerged(NamedTuple):
    """A file that git cannot merge."""

    path: str
    how: str
    """git's word for it, such as `content`, `add/add` or `modify/delete`."""
    hunks: tuple[ConflictHunk, ...]


def too_old(environ: Mapping[str, str]) -> str | None:
    """What to tell a user whose git cannot merge without a checkout."""
    version = Git(os.sep, environ).run("version").decode(errors="replace").strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT:
        return None
    return f"{version} cannot find conflicts, which takes {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later"


def merge(scratch: Scratch, ours: str, theirs: str) -> list[Unmerged]:
    output = scratch.git.run(
        "merge-tree", "--write-tree", "-z", "--allow-unrelated-histories", ours, theirs,
        statuses=(0, 1),
    )  # fmt: skip
    items = iter(fields(output))
    tree = next(items)
    stages: dict[str, dict[str, str]] = {}
    for entry in iter(lambda: next(items, ""), ""):
        details, _, path = entry.partition("\t")
        _, blob, stage = details.split()
        stages.setdefault(path, {})[stage] = blob
    kinds = _kinds(items, {ours, theirs})
    # Where a file and a directory collide, git moves the file to `PATH~COMMIT`.
    names = {path: path.removesuffix(f"~{ours}").removesuffix(f"~{theirs}") for path in stages}
    in_text = [path for path, blobs in stages.items() if "2" in blobs and "3" in blobs]
    kept = scratch.kept_by_driver(in_text) if in_text else set()
    asked = ((f"{tree}:{path}", stages[path]["2"], stages[path]["3"]) for path in in_text)
    texts = iter(scratch.contents(name for three in asked for name in three))
    hunks = {names[path]: tuple(_hunks(*islice(texts, 3))) for path in in_text}
    # A directory that was renamed to two places conflicts, and yet leaves no file unmerged.
    paths = dict.fromkeys(names.values() if stages else kinds)
    return [
        Unmerged(path, kinds.get(path, "content"), hunks.get(path, ()))
        for path in paths
        if path not in kept
    ]


def _kinds(messages: Iterator[str], commits: set[str]) -> dict[str, str]:
    """How each path conflicts. A message is a count, that many paths, a type and a sentence."""
    kinds: dict[str, str] = {}
    for number in messages:
        if not number.isdigit():  # Advice on submodules follows the messages.
            break
        *paths, kind, sentence = islice(messages, int(number) + 2)
        if kind.startswith("CONFLICT"):
            named = sentence if sentence.startswith("CONFLICT (") else kind
            for path in paths:
                if path.rpartition("~")[2] not in commits:
                    kinds.setdefault(path, named.partition("(")[2].partition(")")[0])
    return kinds


def _hunks(merged: bytes, ours: bytes, theirs: bytes) -> Iterator[ConflictHunk]:
    files = (_lines(ours), _lines(theirs))
    common: list[list[bytes]] = [[]]
    conflicts: list[tuple[list[bytes], list[bytes]]] = []
    current = common[0]
    for line in _lines(merged):
        if line.startswith(_OPENS):
            conflicts.append(([], []))
            current = conflicts[-1][0]
        elif line == _DIVIDES and conflicts:
            current = conflicts[-1][1]
        elif line.startswith(_CLOSES):
            common.append(current := [])
        else:
            current.append(line)
    places = [0, 0]
    for (one, other), before, after in zip(conflicts, common, common[1:], strict=False):
        starts = []
        for side, lines in enumerate((one, other)):
            expected = places[side] + len(before)
            start = _locate(files[side], before[-1:], lines, after[:1], expected)
            starts.append(start + 1)
            places[side] = start + len(lines)
        context = (tuple(before[-_CONTEXT:]), tuple(after[:_CONTEXT]))
        yield ConflictHunk((tuple(one), tuple(other)), (starts[0], starts[1]), *context)


def _locate(
    file: Sequence[bytes], before: list[bytes], lines: list[bytes], after: list[bytes], near: int
) -> int:
    """Where a hunk is in one side's file. What merged cleanly has shifted it from `near`."""
    wanted = before + lines + after
    for distance in range(max(near, len(file)) + 1):
        for start in (near - distance, near + distance):
            first = start - len(before)
            if first >= 0 and file[first : first + len(wanted)] == wanted:
                return start
    return near


def _lines(text: bytes) -> list[bytes]:
    return [line.removesuffix(b"\r") for line in text.removesuffix(b"\n").split(b"\n")]
