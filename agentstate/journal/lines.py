"""Comparing two texts line by line."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

MAX_TEXT_BYTES = 2 << 20
"""A larger file is followed as a whole, like a binary one."""
_MOST_PAIRS = 40_000
"""`SequenceMatcher` is quadratic, so it gets only stretches with this few pairs of lines."""
_LAYOUT = b" \t\r\n\f\"'`,;()\\"
_TOKEN = re.compile(rb"\w+|\S")


class Hunk(NamedTuple):
    """The lines from `start` to `end` became those from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def split(data: bytes) -> list[bytes] | None:
    """Lines as git sees them, with their ends. None for what is not text."""
    if len(data) > MAX_TEXT_BYTES or b"\0" in data:
        return None
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])


def essence(line: bytes) -> bytes:
    """What is left of a line whatever a formatter does to it."""
    return line.removeprefix(BOM_UTF8).translate(None, _LAYOUT)


def resembles(line: bytes, other: bytes) -> bool:
    """Whether `other` could be the same line after an ordinary edit."""
    tokens = set(_TOKEN.findall(line))
    return len(tokens.intersection(_TOKEN.findall(other))) > len(tokens) / 2


def holds_work(text: bytes, work: bytes, base: bytes) -> bool:
    """Whether a text has every line that `work` added to `base`, and it added some."""
    added = set(work.splitlines()) - set(base.splitlines())
    return bool(added) and added <= set(text.splitlines())


def hunks(old: Sequence[bytes], new: Sequence[bytes]) -> list[Hunk]:
    """The differences, in order. Lines that occur once on each side are matched first."""
    found: list[Hunk] = []
    stretches = [Hunk(0, len(old), 0, len(new))]
    while stretches:
        start, end, new_start, new_end = stretch = _trimmed(old, new, stretches.pop())
        before, after = old[start:end], new[new_start:new_end]
        if not (before and after):
            found += [stretch] if before or after else []
        elif anchors := _anchors(before, after):
            stretches += _between(anchors, stretch)
        elif len(before) * len(after) > _MOST_PAIRS:
            found.append(stretch)
        else:
            found += (
                Hunk(start + i, start + j, new_start + k, new_start + m)
                for tag, i, j, k, m in SequenceMatcher(None, before, after, False).get_opcodes()
                if tag != "equal"
            )
    return sorted(found)


def _trimmed(old: Sequence[bytes], new: Sequence[bytes], stretch: Hunk) -> Hunk:
    start, end, new_start, new_end = stretch
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end, new_end = end - 1, new_end - 1
    return Hunk(start, end, new_start, new_end)


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest run of unique lines that both sides have in one order, as pairs of places."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    pairs = [(place, places[line]) for place, line in enumerate(old) if line in places]
    ends: list[tuple[int, int]] = []
    previous = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = previous[last]
    return run[::-1]


def _between(anchors: list[tuple[int, int]], stretch: Hunk) -> Iterator[Hunk]:
    start, new_start = stretch.start, stretch.new_start
    for place, new_place in anchors:
        end, new_end = stretch.start + place, stretch.new_start + new_place
        if start < end or new_start < new_end:
            yield Hunk(start, end, new_start, new_end)
        start, new_start = end + 1, new_end + 1
    yield Hunk(start, stretch.end, new_start, stretch.new_end)
