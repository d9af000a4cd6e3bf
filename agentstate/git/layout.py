"""A repository's other checkouts, and what it is in the middle of, read without running git."""

from __future__ import annotations

import os

from agentstate.git.checkout import git_directory, read, shared_file, top_of

_IN_PROGRESS = {
    "merge": ("MERGE_HEAD",),
    "rebase": ("rebase-merge", "rebase-apply"),
    "am": ("rebase-apply",),
    "cherry-pick": ("CHERRY_PICK_HEAD", "sequencer"),
    "revert": ("REVERT_HEAD", "sequencer"),
}


def worktrees(directory: str) -> list[str]:
    """The tops of the repository's linked worktrees."""
    folder = shared_file(directory, "worktrees")
    if not folder or not os.path.isdir(folder):
        return []
    links = ((name, read(folder, name, "gitdir")) for name in sorted(os.listdir(folder)))
    markers = (os.path.join(folder, name, link) for name, link in links if link)
    return [os.path.realpath(os.path.dirname(path)) for path in markers if os.path.exists(path)]


def submodules(top: str, *, recursive: bool = False) -> list[str]:
    """The tops of those that are checked out."""
    pairs = (line.partition("=") for line in read(top, ".gitmodules").splitlines())
    names = (name.strip().strip('"') for key, _, name in pairs if key.strip() == "path")
    found: list[str] = []
    for path in dict.fromkeys(os.path.normpath(os.path.join(top, name)) for name in names):
        if "\0" not in path and path.startswith(top + os.sep) and top_of(path) == path:
            found += (path, *(submodules(path, recursive=True) if recursive else ()))
    return found


def is_in_progress(directory: str, operation: str) -> bool:
    """Whether a `merge`, `rebase`, `am`, `cherry-pick` or `revert` has stopped halfway."""
    found = git_directory(directory)
    if found is None:
        return False
    return any(os.path.exists(os.path.join(found[1], name)) for name in _IN_PROGRESS[operation])


def written_ns(objects: str | None, commit: str) -> int:
    """When the commit was written to that folder of objects. 0 once git has packed it."""
    return _modified_ns(objects and os.path.join(objects, commit[:2], commit[2:]))


def stashed_at(directory: str) -> float:
    """When the stack of stashes last changed. 0 if it is empty."""
    return _modified_ns(shared_file(directory, "logs", "refs", "stash")) / 1e9


def _modified_ns(path: str | None) -> int:
    try:
        return os.stat(path or "").st_mtime_ns
    except OSError:
        return 0
