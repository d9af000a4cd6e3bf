"""Whether a checkout has the changes that a stash holds."""

from __future__ import annotations

import os

from agentstate.base.files import read_bytes
from agentstate.base.hints import Iterator
from agentstate.git.run import Git, fields
from agentstate.git.status import commit_of

_MAX_BYTES = 64 << 20


def first_unapplied(git: Git, stash: str) -> str | None:
    """A file whose stashed change is neither on disk nor in the last commit."""
    changes = list(_changes(git, stash))
    if _met_a_conflict(git, changes):
        return None
    for path, before, after in changes:
        old, new = _lines_of(git, before), _lines_of(git, after)
        if not (
            _has_change(_lines_on_disk(os.path.join(git.top, path)), old, new)
            or _has_change(_lines_of(git, f"HEAD:{path}"), old, new)
        ):
            return path
    return None


def _changes(git: Git, stash: str) -> Iterator[tuple[str, str, str]]:
    """Each path, with its blobs before and after. The third parent has the untracked files."""
    untracked = commit_of(git, f"{stash}^3")
    for commits in ((f"{stash}^", stash), *([(untracked,)] if untracked else ())):
        options = ("-r", "-z", "--root", "--no-commit-id", "--no-renames")
        items = fields(git.run("diff-tree", *options, *commits))
        for line, path in zip(items[::2], items[1::2], strict=True):
            _, _, before, after, _ = line.split()
            yield path, before, after


def _met_a_conflict(git: Git, changes: list[tuple[str, str, str]]) -> bool:
    """A conflict may be settled in any words, but the index remembers what its sides were."""
    sides = fields(git.run("ls-files", "-z", "--unmerged", "--resolve-undo"))
    theirs = {side.partition(" ")[2] for side in sides}
    return any(f"{after} 3\t{path}" in theirs for path, _, after in changes)


def _has_change(now: list[bytes] | None, old: list[bytes] | None, new: list[bytes] | None) -> bool:
    """Later edits may have added more, but every line that the stash brought must be there."""
    if now is None or new is None or now == new:
        return now == new
    if added := set(new).difference(old or ()):
        return added.issubset(now)
    removed = set(old or ()).difference(new)
    return bool(removed) and removed.isdisjoint(now)


def _lines_of(git: Git, blob: str) -> list[bytes] | None:
    output = git.run("cat-file", "--batch", stdin=os.fsencode(blob) + b"\n")
    head, _, content = output.partition(b"\n")
    return None if head.endswith(b" missing") else content[:-1].splitlines()


def _lines_on_disk(path: str) -> list[bytes] | None:
    try:
        is_link = os.path.islink(path)
        content = os.fsencode(os.readlink(path)) if is_link else read_bytes(path, _MAX_BYTES)
    except (OSError, ValueError):
        return None
    return content.splitlines()
