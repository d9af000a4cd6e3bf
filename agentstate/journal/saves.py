"""Finding, without git, what the person has saved between the last look and a command's start.

Once the command has changed such a file too, nothing shows that there were two changes.
"""

from __future__ import annotations

import os
from itertools import islice

from agentstate.base.files import read_bytes, size_of
from agentstate.base.hints import Iterator
from agentstate.git.checkout import git_directory
from agentstate.git.layout import head_moved_at
from agentstate.journal.generated import CACHE_MARKERS, is_generated

FEW, MANY = 200, 20_000
"""How many files can be checked before a command starts, and how many while it runs."""
_INDEX_BYTES_A_FILE = 100
_MOST_FOUND = 100
_SET_APART = frozenset((".git", *CACHE_MARKERS))
CLOCK_TICK = 0.02
"""A file's time may lag the clock by this much."""


def file_count(top: str) -> int:
    """About how many files git tracks."""
    return size_of(_index(top)) // _INDEX_BYTES_A_FILE


def since(top: str, looked_at: float, but_for: str) -> Iterator[str]:
    """The files that have changed since a look, outside the directory `but_for`."""
    if head_moved_at(top) > looked_at:
        return iter(())  # Another commit's files would pass for uncommitted work.
    index = read_bytes(_index(top), 1 << 30) if file_count(top) else b""
    entries = islice(_walk(top, but_for, index), 2 * max(file_count(top), FEW))
    found = (each.path for each in entries if _changed_at(each) > looked_at - CLOCK_TICK)
    paths = (path.removeprefix(f"{top}/") for path in found)
    return islice((path for path in paths if _is_work(path, index)), _MOST_FOUND)


def _is_work(path: str, index: bytes) -> bool:
    """`dist/.gitkeep` leads the walk into `dist`, where only what git tracks counts."""
    return not is_generated(path, is_ignored=True) or b"%b\0" % os.fsencode(path) in index


def _index(top: str) -> str:
    found = git_directory(top)
    return os.path.join(found[1], "index") if found else ""


def _walk(top: str, but_for: str, index: bytes) -> Iterator[os.DirEntry[str]]:
    """A name such as `bin` is taken for output, unless the index has it."""
    folders = [top]
    for folder in folders:
        entries = _listing(folder)
        if folder != top and (folder == but_for or _SET_APART & {each.name for each in entries}):
            continue
        for entry in entries:
            is_output = entry.name == ".git" or is_generated(entry.name, is_ignored=True)
            if not is_output or b"%b/" % os.fsencode(entry.path[len(top) + 1 :]) in index:
                folders += [entry.path] * entry.is_dir(follow_symlinks=False)
                yield entry


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, MANY))
    except OSError:
        return []


def _changed_at(entry: os.DirEntry[str]) -> float:
    try:
        is_folder = entry.is_dir(follow_symlinks=False)
        return 0 if is_folder else entry.stat(follow_symlinks=False).st_ctime
    except OSError:
        return 0
