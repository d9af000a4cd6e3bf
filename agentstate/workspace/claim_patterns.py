"""Reading the patterns that are claimed, and deciding whether two can name the same file."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product, takewhile
from typing import NamedTuple

from agentstate.base.errors import InputError
from agentstate.paths.disk import relative
from agentstate.paths.patterns import MAYBE_DIRECTORIES, NAME_RUN, RUN, path_tokens
from agentstate.workspace.claims import globs_of

MAX_LENGTH = 1000
MAX_GLOB_LENGTH = 200
"""Of the part from the first wildcard on, since comparing two takes time in the product."""


class Pattern(NamedTuple):
    base: str
    """The real path that comes before the first wildcard."""
    glob: str


def parse(spelled: str, directory: str) -> Pattern:
    """One spelling for each pattern, whichever directory or symlink it was written from."""
    if not spelled.strip() or not spelled.isprintable() or len(spelled) > MAX_LENGTH:
        raise _bad(spelled, f"use a path or a glob of 1 to {MAX_LENGTH} printable characters")
    if re.search(r"\{[^/]*,.*\}", spelled):
        raise _bad(spelled, "braces are not expanded, so give each pattern separately")
    names = spelled.replace("\\", "/").split("/")
    fixed = list(takewhile(lambda name: "*" not in name and "?" not in name, names))
    rest = names[len(fixed) :]
    if ".." in rest:
        raise _bad(spelled, "`..` cannot follow a wildcard")
    if rest and rest[-1] in ("", "."):
        rest.append("**")
    glob = "/".join(name for name in rest if name not in ("", "."))
    if len(glob) > MAX_GLOB_LENGTH:
        raise _bad(spelled, f"use at most {MAX_GLOB_LENGTH} characters from the first wildcard on")
    start = os.path.expanduser("".join(f"{name}/" for name in fixed))
    base = os.path.realpath(os.path.join(directory, start))
    if not base.isprintable():
        raise _bad(spelled, "it leads to a directory whose name is not printable")
    return Pattern(base, glob or ("" if _is_file(base, names[-1]) else "**"))


def _is_file(path: str, last_name: str) -> bool:
    """What does not exist yet may become a directory, unless its name has an extension."""
    return not os.path.isdir(path) if os.path.exists(path) else bool(os.path.splitext(last_name)[1])


def _bad(spelled: str, fix: str) -> InputError:
    return InputError(f"bad pattern {spelled[:60]!r}: {fix}")


@lru_cache(maxsize=1 << 16)
def overlap(one: Pattern, other: Pattern) -> bool:
    """Whether some path, which need not exist yet, falls under both."""
    outer, inner = sorted((one, other), key=lambda pattern: len(pattern.base))
    between = relative(inner.base, outer.base)
    if between is None:
        return False
    return any(
        _meet(_tokens("", outer_glob), _tokens(between, inner_glob))
        for outer_glob, inner_glob in product(globs_of(outer.glob), globs_of(inner.glob))
    )


def _tokens(literal: str, glob: str) -> list[str]:
    start = unicodedata.normalize("NFC", f"{literal}/" if literal and glob else literal)
    return [*start, *path_tokens(unicodedata.normalize("NFC", glob))]


def _meet(first: Sequence[str], second: Sequence[str]) -> bool:
    """Walk both patterns at once, over every text that they could both accept."""
    reached, frontier = {(0, 0)}, [(0, 0)]
    while frontier:
        here, there = frontier.pop()
        if (here, there) == (len(first), len(second)):
            return True
        steps = {(place, there) for place in _skips(first, here)}
        steps |= {(here, place) for place in _skips(second, there)}
        if here < len(first) and there < len(second) and _agree(first[here], second[there]):
            steps.add((_after(first, here), _after(second, there)))
        frontier += steps - reached
        reached |= steps
    return False


def _skips(tokens: Sequence[str], place: int) -> Iterator[int]:
    """The places that can be reached without reading a character."""
    token = tokens[place] if place < len(tokens) else None
    if token in (NAME_RUN, RUN, MAYBE_DIRECTORIES):
        yield place + 1
    if token == MAYBE_DIRECTORIES:
        yield place + 3


def _after(tokens: Sequence[str], place: int) -> int:
    return place if tokens[place] in (NAME_RUN, RUN) else place + 1


def _agree(one: str, other: str) -> bool:
    """Whether there is a character that both tokens accept."""
    if len(one) == len(other) == 1:
        return one == other
    return MAYBE_DIRECTORIES not in (one, other) and {one, other} != {NAME_RUN, "/"}
