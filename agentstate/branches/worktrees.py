"""A repository's worktrees, each as the journal last saw it."""

import math
import os
import re
import stat
from collections.abc import Sequence
from typing import NamedTuple

from agentstate.base.progress import counted
from agentstate.base.startup import sha256
from agentstate.base.text import encodable
from agentstate.branches.scratch import Uncommitted
from agentstate.git.checkout import git_directory, read, shared_file, top_of
from agentstate.git.layout import is_in_progress
from agentstate.git.run import Git
from agentstate.journal import contents, looks, queue
from agentstate.journal import tables as journal
from agentstate.settings import Settings
from agentstate.store.connection import Store

_OPERATIONS = ("rebase", "merge", "cherry-pick", "revert")
_LARGEST = 20 << 20


class Worktree(NamedTuple):
    """`listed` gives the first four fields, and `last_seen` the rest."""

    top: str
    head: str
    branch: str | None
    is_fixed: bool
    """git refuses to remove it, or it may hold work that is not counted as uncommitted."""
    operation: str | None = None
    """A merge or the like that has stopped halfway, so that the files are nobody's intention."""
    uncommitted: Sequence[journal.File] = ()
    seen_at: float = 0

    @property
    def state(self) -> str:
        """The same for the same commit and contents."""
        if not self.uncommitted:
            return self.head
        files = sorted((file.path, file.mode, file.content) for file in self.uncommitted)
        return sha256(ascii((self.head, files)).encode())[:32]

    def files(self, home: str) -> list[Uncommitted]:
        return [
            Uncommitted(f.path, _mode(f.mode), self._content(home, f)) for f in self.uncommitted
        ]

    def _content(self, home: str, file: journal.File) -> bytes | None:
        """What the journal has not kept is read from the disk. A huge file counts as binary."""
        if not file.content:
            return None
        if contents.exists(home, file.content) and file.size <= _LARGEST:
            return contents.read(home, file.content)
        seen = queue.sight(self.top, file.path)
        if seen.size > _LARGEST:
            return b"\0" + file.content.encode()
        try:
            return queue.with_data(self.top, seen).data
        except (OSError, ValueError):
            return None

    def written_at(self) -> float:
        """When the newest of its uncommitted files was written."""
        paths = (os.path.join(self.top, file.path) for file in self.uncommitted)
        return max((os.lstat(path).st_mtime for path in paths if os.path.lexists(path)), default=0)


def listed(git: Git) -> list[Worktree]:
    """Those that exist and have a commit, the main checkout first."""
    found: list[Worktree] = []
    blocks = os.fsdecode(git.run("worktree", "list", "--porcelain")).split("\n\n")[:-1]
    for place, block in enumerate(blocks):
        facts = dict(line.partition(" ")[::2] for line in block.split("\n"))
        top = os.path.realpath(facts.get("worktree", ""))
        if place == 0 and (own := git_directory(git.top)) and own[1] == top:
            top = git.top  # For a submodule, git lists the git directory.
        if facts.get("HEAD", "").strip("0") and is_checkout(top):
            branch = encodable(facts.get("branch", "")).removeprefix("refs/heads/") or None
            found.append(Worktree(top, facts["HEAD"], branch, place == 0 or "locked" in facts))
    return found


def is_checkout(top: str) -> bool:
    """Whether it is the top of a checkout whose repository is still there."""
    return top_of(top) == encodable(top) and os.path.isdir(shared_file(top, "objects") or "")


def catch_up(
    store: Store,
    settings: Settings,
    worktrees: Sequence[Worktree],
    effort: float,
    older_than: float,
) -> None:
    """Have the journal look at whatever is known to have changed, and at the `stalest`."""
    due = looks.stalest(store, [each.top for each in worktrees], effort, older_than)
    for each in counted(worktrees, "worktree"):
        seen = journal.checkout(store, each.top)
        is_due = each.top in due or seen is None or seen.head != each.head
        looks.catch_up(store, settings, each.top, max_age=0 if is_due else math.inf)


def last_seen(store: Store, each: Worktree) -> Worktree:
    seen = journal.checkout(store, each.top)
    known = journal.files(store, each.top).values()
    files = [file for file in known if file.is_uncommitted]
    inside = journal.checkouts(store, "top > ?1 || '/' AND top < ?1 || '0'", each.top)
    is_fixed = (
        each.is_fixed
        or bool(seen and seen.narrowed)
        or any(is_checkout(nested.top) for nested in inside)
        or any(file.status == journal.SKIPPED and not file.is_as_committed for file in known)
    )
    operation, branch = _operation(each)
    head = (seen and seen.head) or each.head
    seen_at = max(seen.looked_at, seen.changed_at) if seen else 0
    return Worktree(each.top, head, branch, is_fixed, operation, files, seen_at)


def _operation(each: Worktree) -> tuple[str | None, str | None]:
    """What it is in the middle of, and its branch, which a rebase or a bisect detaches."""
    _, directory = git_directory(each.top) or ("", each.top)
    if not each.branch and (began_on := read(directory, "BISECT_START")):
        return "bisect", None if re.fullmatch("[0-9a-f]{40,}", began_on) else encodable(began_on)
    if os.path.exists(os.path.join(directory, "rebase-apply", "applying")):
        return "patch", each.branch
    operation = next((name for name in _OPERATIONS if is_in_progress(each.top, name)), None)
    rebased = read(directory, "rebase-merge", "head-name") if operation else ""
    return operation, encodable(rebased).partition("refs/heads/")[2] or each.branch


def _mode(mode: int) -> str:
    return "120000" if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"
