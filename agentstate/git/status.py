"""What is uncommitted in a checkout, and what git's index and history say about those files."""

from __future__ import annotations

import os
import time

from agentstate.base.hints import Collection, Iterable, Sequence
from agentstate.base.record import Record
from agentstate.git.run import Git, fields

STAGED, MODIFIED = frozenset({"staged"}), frozenset({"modified"})
UNTRACKED, IGNORED = frozenset({"untracked"}), frozenset({"ignored"})
"""Each state is a set of one, so that they combine as flags do. `enum` is too slow for a hook."""
TRACKED, UNKNOWN_TO_GIT = STAGED | MODIFIED, UNTRACKED | IGNORED
_MAX_NAMED = 200
"""Past this many paths, it is quicker to have git list everything."""
_COLUMNS = {"1": 8, "u": 10, "?": 1, "!": 1}
"""How many columns come before the path, in each kind of line."""


class FileStatus(Record):
    """A file that differs from the last commit."""

    path: str
    """From the top of the checkout. A nested repository or an ignored directory ends in `/`."""
    states: frozenset[str]
    """A file can be both `STAGED` and one of the others."""
    is_new: bool = False
    """The last commit does not have it."""


def _limited_to(paths: Collection[str]) -> Sequence[str]:
    return ("--", *paths) if len(paths) <= _MAX_NAMED else ()


class Listing(Record):
    """The lines of one `git status`, in its second format."""

    began_at: float
    ended_at: float
    lines: list[str]


def listing(git: Git, paths: Collection[str] = ()) -> Listing:
    """Of the files at or below `paths`, and perhaps others; by default all, but for submodules."""
    began_at = time.time()
    options = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
    head = ("--branch", "--no-ahead-behind", "--no-renames")
    output = git.run("status", "--porcelain=v2", "-z", *options, *head, *_limited_to(paths))
    return Listing(began_at, time.time(), fields(output))


def status(git: Git, paths: Collection[str] = ()) -> list[FileStatus]:
    return files_in(listing(git, paths))


def files_in(found: Listing) -> list[FileStatus]:
    files: dict[str, FileStatus] = {}
    for line in (line for line in found.lines if line[0] != "#"):
        *columns, path = line.split(" ", _COLUMNS[line[0]])
        code = columns[1] if columns[1:] else line[0] * 2
        if earlier := files.get(path):  # After `git rm --cached`, it is staged and untracked.
            files[path] = earlier.replace(states=earlier.states | _states(code))
        else:
            files[path] = FileStatus(path, _states(code), "A" in code or code in ("??", "!!"))
    return list(files.values())


def _states(code: str) -> frozenset[str]:
    if code in ("??", "!!"):
        return UNTRACKED if code == "??" else IGNORED
    if "." not in code:  # It has both kinds of change, or a conflict.
        return TRACKED
    return MODIFIED if code[0] == "." else STAGED


def indexed_sizes(git: Git, paths: Collection[str]) -> dict[str, int]:
    """Each file's size when git last found it equal to what is staged, or 0 if it never has."""
    if not paths:
        return {}
    output = os.fsdecode(git.run("ls-files", "--debug", "-z", *_limited_to(paths)))
    path, *blocks = output.split("\0")
    sizes = {}
    for block in blocks:
        *_, size, following = block.split("\n", 5)
        sizes[path], path = int(size.split()[1]), following
    return {path: sizes[path] for path in paths if path in sizes}


def filtered(git: Git, paths: Collection[str]) -> set[str]:
    """The paths that have a content filter. We turn filters off, so these may look changed."""
    if not paths or not git.filters:
        return set()
    names = b"".join(os.fsencode(path) + b"\0" for path in paths)
    items = fields(git.run("check-attr", "-z", "--stdin", "filter", stdin=names))
    filters = git.filters
    return {path for path, name in zip(items[::3], items[2::3], strict=True) if name in filters}


def commit_of(git: Git, revision: str) -> str | None:
    """None if there is no such commit."""
    if revision.startswith("-") or "\0" in revision:
        return None
    found = git.run(
        "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}", statuses=(0, 1, 128)
    )
    return found.decode().strip() or None


def resolve(git: Git, revision: str) -> str | None:
    """The commit that `git checkout` would take a name for. It guesses a branch from any remote."""
    if revision == "-":
        return commit_of(git, "@{-1}")
    if found := commit_of(git, revision):
        return found
    keys = (key.removeprefix("remote.") for key in git.settings if key.startswith("remote."))
    remotes = [key.removesuffix(".fetch") for key in keys if key.endswith(".fetch")]
    in_order = dict.fromkeys((git.settings.get("checkout.defaultremote", "origin"), *remotes))
    guesses = (commit_of(git, f"refs/remotes/{remote}/{revision}") for remote in in_order)
    return next(filter(None, guesses), None)


def differing(
    git: Git, *commits: str, from_fork: bool = False, only_new: bool = False
) -> list[str]:
    """The files that differ between two commits, or that one commit changed.

    With `from_fork`, those that the second has changed since it parted from the first.
    """
    if from_fork:
        fork = git.run("merge-base", *commits, statuses=(0, 1)).decode().strip()
        commits = (fork or commits[0], commits[1])
    options = ("-r", "-z", "--name-only", "--no-renames", "--no-commit-id", "--root")
    return fields(git.run("diff-tree", *options, *["--diff-filter=A"] * only_new, *commits))


def committed_directories(git: Git, directories: Iterable[str]) -> set[str]:
    """Which of these directories the last commit has. The answer may hold others too."""
    names = set(directories)
    if not names or not commit_of(git, "HEAD"):
        return set()
    return set(
        fields(git.run("ls-tree", "-r", "-d", "-z", "--name-only", "HEAD", *_limited_to(names)))
    )
