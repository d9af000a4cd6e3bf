"""The stack of stashes that all of a repository's worktrees share. Only a reftable needs git."""

from __future__ import annotations

import os

from agentstate.base.files import read_bytes
from agentstate.base.hints import Iterator
from agentstate.base.record import Record
from agentstate.git import run
from agentstate.git.checkout import shared_file

_MAX_LOG_BYTES = 16 << 20


class Stash(Record):
    name: str
    """Such as `stash@{0}`, until the stack changes."""
    commit: str
    made_at: int
    message: str


def stack(directory: str) -> list[Stash]:
    """Newest first."""
    is_reftable = os.path.isdir(shared_file(directory, "reftable") or "")
    entries = _from_git(directory) if is_reftable else _from_file(directory)
    return [Stash(f"stash@{{{number}}}", *entry) for number, entry in enumerate(entries)]


def _from_file(directory: str) -> Iterator[tuple[str, int, str]]:
    try:
        log = read_bytes(shared_file(directory, "logs", "refs", "stash") or "", _MAX_LOG_BYTES)
    except (OSError, ValueError):
        return
    for line in reversed(log.splitlines()):
        head, _, message = os.fsdecode(line).partition("\t")
        words = head.split()  # The commits before and after, the author, the time and its zone.
        if len(words) >= 4 and words[-2].isdecimal():
            yield words[1], int(words[-2]), message


def _from_git(directory: str) -> Iterator[tuple[str, int, str]]:
    try:
        log = run.Git(directory, os.environ).run("stash", "list", "-z", "--format=%H %ct %gs")
    except run.GitError:
        return  # The guards ask about a git that fails when they need it themselves.
    for commit, made_at, message in (entry.split(" ", 2) for entry in run.fields(log)):
        yield commit, int(made_at), message
