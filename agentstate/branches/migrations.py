"""A clean merge that breaks: both sides add a migration with one number, or with one parent."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agentstate.branches import code
from agentstate.branches.scratch import Scratch

_PLACE = re.compile(
    r"migrat|alembic|db/changelog|evolutions|(?:^|/)versions/|(?:^|/)(?!20\d\d)[^/]*\.sql$",
    re.IGNORECASE,
)
"""SQL counts in any directory, unless its name starts with a year, as a report's may."""
_NUMBER = re.compile(r"(?:[VvMm]|Version)?(0\d{3}(?=_)|\d+(?:[._-]\d+)*)(?:$|[._-])")
"""A padded number, as Django writes it, takes no part of a name such as `0002_404_page`."""
_PARENT = re.compile(
    r"""^[ \t#/*-]*["']?(?:down_revision|parent|previous|prev_?id|depends(?:_on)?)\b["']?"""
    r"""(?:\s*:[^=\n]*=|\s*[:=])(.*(?:\n\s+["'][\w.-]+["'],?$)*)""",
    re.IGNORECASE | re.MULTILINE,
)
_ID = re.compile(r"""["']([\w.-]+)["']|^\s*([\w.-]*\d[\w.-]*)\s*$""")
_MOST = 500
"""The files of one side that are read for their parent."""


class Migration(NamedTuple):
    path: str
    """Its file, or its directory where each migration has one."""
    directory: str
    place: str
    """What no other migration of its directory may have, such as `number 12` or `parent a1f3`."""


def added(scratch: Scratch, commit: str, paths: Iterable[str], new: set[str]) -> list[Migration]:
    """The migrations among the files that a side adds. `new` has the directories that it adds."""
    candidates = [path for path in paths if _PLACE.search(path) and not code.is_prose(path)][:_MOST]
    found = []
    contents = scratch.contents(f"{commit}:{path}" for path in candidates)
    for path, content in zip(candidates, contents, strict=True):
        directory, _, name = path.rpartition("/")
        if directory in new and _NUMBER.match(directory.rpartition("/")[2]):
            path = directory
            directory, _, name = path.rpartition("/")
        if number := _NUMBER.match(name):
            parts = (part.lstrip("0") or "0" for part in re.split("[._-]", number[1]))
            found.append(Migration(path, directory, f"number {'.'.join(parts)}"))
        parents = _parents(content.decode(errors="replace"), directory)
        found += (Migration(path, directory, f"parent {parent}") for parent in parents)
    return list(dict.fromkeys(found))


def _parents(text: str, directory: str) -> Iterator[str]:
    for value in _PARENT.findall(text):
        yield from (quoted or bare for quoted, bare in _ID.findall(value))
    # Django names the application with each dependency, and only its own are parents.
    application = re.escape(directory.removesuffix("/migrations").rpartition("/")[2])
    yield from re.findall(rf"""\(\s*["']{application}["'],\s*["'](\d\w+)["'],?\s*\)""", text)


def rivals(ours: list[Migration], theirs: list[Migration]) -> Iterator[tuple[Migration, Migration]]:
    """One pair for each of ours that has a rival. A migration that both have is nobody's rival."""
    settled = {each.path for each in ours} & {each.path for each in theirs}
    taken = {(each.directory, each.place): each for each in theirs if each.path not in settled}
    for mine in ours:
        if mine.path not in settled and (rival := taken.get((mine.directory, mine.place))):
            settled.add(mine.path)
            yield mine, rival
