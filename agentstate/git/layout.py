"""A repository's other checkouts, and what it is in the middle of, read without running git."""

from __future__ import annotations

import os

from agentstate.base.files import status_of
from agentstate.git.checkout import git_directory, read, root_ref, shared_file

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


def is_prunable(git_dir: str) -> bool:
    """Whether `git worktree prune` would delete it, as it does once its worktree has been moved."""
    link = read(git_dir, "gitdir")
    is_kept = os.path.exists(os.path.join(git_dir, link)) or os.path.exists(f"{git_dir}/locked")
    return bool(link) and not is_kept


def is_in_progress(directory: str, operation: str) -> bool:
    """Whether a `merge`, `rebase`, `am`, `cherry-pick` or `revert` has stopped halfway."""
    found = git_directory(directory)
    if found is None:
        return False
    names, git_dir = _IN_PROGRESS[operation], found[1]
    return any(os.path.exists(f"{git_dir}/{name}") or root_ref(git_dir, name) for name in names)


def written_ns(objects: str | None, commit: str) -> int:
    """When the commit was written to that folder of objects. 0 once git has packed it."""
    return _modified_ns(objects and os.path.join(objects, commit[:2], commit[2:]))


def head_moved_at(directory: str) -> float:
    """The checkout's `HEAD` has not been given another commit since then."""
    return _changed_at(directory, "logs/HEAD")


def switched_at(directory: str) -> float:
    """The checkout has been on its branch since then, if not longer."""
    return _changed_at(directory, "HEAD")


def _changed_at(directory: str, name: str) -> float:
    found = git_directory(directory)
    paths = (f"{found[1]}/{each}" for each in (name, "reftable/tables.list")) if found else ()
    return max(map(_modified_ns, paths), default=0) / 1e9


def _modified_ns(path: str | None) -> int:
    return status.st_mtime_ns if (status := status_of(path or "")) else 0
