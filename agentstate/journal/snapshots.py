"""Work that only a commit holds which no branch reaches: a stash, or one that was reset away."""

import os
from collections.abc import Iterator
from contextlib import suppress

from agentstate.base.files import read_bytes
from agentstate.git.checkout import project_of
from agentstate.git.layout import worktrees
from agentstate.git.run import Git, GitError, fields
from agentstate.journal import contents, lines
from agentstate.journal.keeping import Keeper
from agentstate.journal.losses import LostFile
from agentstate.journal.survey import MAX_FILES, blobs

_LARGEST = 100 << 20


def keep(git: Git, keeper: Keeper, *commits: str) -> Iterator[LostFile]:
    """The files that differ between two commits, or that one adds. A missing commit has none."""
    options = ("diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", "--root")
    items = fields(git.run(*options, *commits, "--", statuses=(0, 128)))[: 2 * MAX_FILES]
    entries = [(path, *entry.split()) for entry, path in zip(items[::2], items[1::2], strict=True)]
    found = blobs(git, [entry[4] for entry in entries], keeper.adder.room)
    for path, _, mode, base, blob, _ in entries:
        if (data := found.get(blob)) is not None:
            content = keeper.add(path, data)
            yield LostFile(git.top, path, content, int(mode, 8), len(data), base=base)


def unapplied(git: Git, home: str, files: list[LostFile]) -> Iterator[LostFile]:
    """Those of the files whose work is in none of the repository's worktrees."""
    tops = {git.top, project_of(git.top), *worktrees(git.top)}
    bases = {}
    with suppress(GitError):
        bases = blobs(git, [file.base for file in files], _LARGEST)
    for file in files:
        if contents.exists(home, file.content):
            present = {top: _on_disk(os.path.join(top, file.path)) for top in tops}
            work, base = contents.read(home, file.content), bases.get(file.base, b"")
            if not any(
                each == work or lines.holds_work(each, work, base) for each in present.values()
            ):
                yield file.replace(left_behind=contents.id_of(present[git.top]))


def reset_away(git: Git, keeper: Keeper, home: str, before: str, head: str) -> list[LostFile]:
    """What went with the commits that `HEAD` has left, if nothing else reaches them."""
    if not git.run("rev-list", "-1", "--ignore-missing", before, "--not", "--all", "--"):
        return []
    fork = git.run("merge-base", before, head, statuses=(0, 1)).decode().strip()
    return list(unapplied(git, home, list(keep(git, keeper, fork, before)))) if fork else []


def _on_disk(path: str) -> bytes:
    try:
        return read_bytes(path, _LARGEST)
    except (OSError, ValueError):
        return b""
