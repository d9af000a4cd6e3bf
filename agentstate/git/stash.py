"""The stack of stashes that all of a repository's worktrees share, read without running git."""

from __future__ import annotations

import os

from agentstate.base.files import read_bytes
from agentstate.base.record import Record
from agentstate.git.checkout import shared_file

_MAX_LOG_BYTES = 16 << 20


class Stash(Record):
    name: str
    """Such as `stash@{0}`, until the stack changes."""
    commit: str
    made_at: int
    message: str


def stack(directory: str) -> list[Stash]:
    """Newest first. A repository that keeps its references in a reftable seems to have none."""
    try:
        log = read_bytes(shared_file(directory, "logs", "refs", "stash") or "", _MAX_LOG_BYTES)
    except (OSError, ValueError):
        return []
    found: list[Stash] = []
    for line in reversed(log.splitlines()):
        head, _, message = os.fsdecode(line).partition("\t")
        words = head.split()  # The commits before and after, the author, the time and its zone.
        if len(words) >= 4 and words[-2].isdecimal():
            found.append(Stash(f"stash@{{{len(found)}}}", words[1], int(words[-2]), message))
    return found
