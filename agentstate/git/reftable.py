"""Reading `HEAD` and its kin from a reftable. Every hook wants the branch, too soon to run git.

The format is in git's `Documentation/technical/reftable.adoc`. Names are sorted, so those in
capitals are in a table's first block, before all of `refs/`.
"""

from __future__ import annotations

import os

from agentstate.base.files import read_text
from agentstate.base.hints import Iterator

_SYMBOLIC = 3
_ATTEMPTS = 3
"""git may merge the tables, and delete them, just after their list is read."""


def root_ref(directory: str, name: str) -> str:
    """What the file of that name would hold, were there no reftable. Empty if there is none."""
    for _ in range(_ATTEMPTS):
        try:
            tables = read_text(os.path.join(directory, "tables.list")).split()
            refs = (ref for each in reversed(tables) for ref in _first_block(f"{directory}/{each}"))
            return next((value for key, value in refs if key == name), "")
        except (OSError, ValueError, IndexError):
            continue
    return ""


def _first_block(path: str) -> Iterator[tuple[str, str]]:
    """Each name with its value, which is empty if this table records its deletion."""
    with open(path, "rb") as file:
        data = file.read(32)
        at = 24 if data[4] == 1 else 28
        if data[at : at + 1] != b"r":
            return
        length = int.from_bytes(data[at + 1 : at + 4])
        data += file.read(max(length - len(data), 0))
    hash_size = 32 if data[24:at] == b"s256" else 20
    end = length - 2 - 3 * int.from_bytes(data[-2:])  # A list of offsets follows the records.
    name, at = b"", at + 4
    while at < end and name < b"refs/":
        shared, at = _number(data, at)
        size_and_type, at = _number(data, at)
        size, kind = divmod(size_and_type, 8)
        name = name[:shared] + data[at : at + size]
        _, at = _number(data, at + size)
        if kind == _SYMBOLIC:
            size, at = _number(data, at)
            yield os.fsdecode(name), "ref: " + os.fsdecode(data[at : at + size])
        else:
            size = kind * hash_size
            yield os.fsdecode(name), data[at : at + size][:hash_size].hex()
        at += size


def _number(data: bytes, at: int) -> tuple[int, int]:
    """One of git's integers of varying length, and the place after it."""
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
