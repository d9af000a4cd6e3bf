"""Asking git which of a checkout's files may differ from its last commit."""

import os
import re
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from glob import glob
from itertools import filterfalse, islice
from typing import NamedTuple

from agentstate.base.files import cached
from agentstate.git import status as git_status
from agentstate.git.checkout import git_directory, submodule_places, submodules, top_of
from agentstate.git.run import Git, fields
from agentstate.git.status import Listing
from agentstate.journal.generated import is_generated, is_ignored_as_output, is_marked_as_cache
from agentstate.journal.tables import CLEAN, IGNORED, SKIPPED, File

MAX_FILES = 20_000
"""The most uncommitted files that a look follows."""
MAX_IN_IGNORED = 1000
"""An ignored directory with more files is taken for data, until a call is about to destroy it."""
_MAX_PATHSPECS = 200
_GITLINK = "160000"
_FLAGGED = re.compile(rb"\0[a-zS] ([^\0]+)")


class Entry(NamedTuple):
    """What git says of a file."""

    status: str
    staged: bool = False
    base: str = ""
    base_mode: int = 0
    indexed: str = ""
    """The staged blob, if that is not HEAD's."""


class Survey:
    """One `git status`, of everything or only of what is at and below `paths`.

    With `is_thorough`, ignored directories at or below those paths are entered whatever their size.
    """

    def __init__(self, git: Git, paths: Collection[str], is_whole: bool, is_thorough: bool) -> None:
        self.began_at, self.paths, self.is_whole = time.time(), frozenset(paths), is_whole
        self.head = self.trouble = ""
        self.branch: str | None = None
        self.entries: dict[str, Entry] = {}
        self.nested: list[str] = []
        """The tops of the checkouts inside this one."""
        self._git, self._is_thorough = git, is_thorough
        is_few = len(paths) <= _MAX_PATHSPECS and "" not in paths
        self._pathspecs = ("--", *self.paths) if is_few and not is_whole else ()

    def covers(self, path: str) -> bool:
        return self.is_whole or self._is_named(path)

    def _is_named(self, path: str) -> bool:
        while path and path not in self.paths:
            path = os.path.dirname(path)
        return path in self.paths

    def read(self, but_for: str, listed: Listing | None = None) -> None:
        """Leave out the directory `but_for`. Raises GitError."""
        listed = listed or git_status.listing(self._git, self._pathspecs[1:])
        self.began_at = listed.began_at
        for line in listed.lines:
            self._take(line)
        if self._pathspecs or self._has_flagged(home=but_for):
            self._add_flagged()
        self.nested += submodules(self._git.top)
        for place in set(submodule_places(self._git.top)).difference(self.nested):
            # git lists nothing in a submodule, but `.gitmodules` may name one that is no more.
            name = os.path.relpath(place, self._git.top)
            if _listing(place) and name in fields(self._git.run("ls-files", "-z", "--", name)):
                self._enter(name)
        inside = os.path.join(os.path.relpath(but_for, self._git.top), "")
        self.entries = {
            path: entry
            for path, entry in self.entries.items()
            if self.covers(path) and not path.startswith(inside)
        }

    def assume(self, head: str, known: Collection[File], trouble: str) -> None:
        """Do without git, which has failed or has lost its repository: all is as it was."""
        self.head, self.is_whole, self.trouble = head, False, trouble
        self.paths |= {file.path for file in known}
        self.entries = dict.fromkeys(self.paths - {""}, Entry("untracked"))
        has_index = top_of(self._git.top) == self._git.top
        for file in known:
            status = "modified" if file.status == CLEAN else file.status
            indexed = file.indexed if has_index else ""
            self.entries[file.path] = Entry(status, file.staged, file.base, file.base_mode, indexed)

    def _take(self, line: str) -> None:
        kind, _, rest = line.partition(" ")
        if kind == "#":
            key, _, value = rest.partition(" ")
            if key == "branch.oid" and value != "(initial)":
                self.head = value
            elif key == "branch.head" and value != "(detached)":
                self.branch = value
        elif kind == "1":
            self._take_tracked(*rest.split(" ", 7))
        elif kind == "u":
            _, _, _, mode, _, _, _, ours, _, path = rest.split(" ", 9)
            if mode != _GITLINK:
                self.entries[path] = Entry("modified", True, _blob(ours), int(mode, 8))
        elif rest.endswith("/"):
            self._enter(rest[:-1])
        elif known := self.entries.get(rest):  # After `git rm --cached` it is listed twice.
            self.entries[rest] = known._replace(status="modified")
        elif not (is_generated(rest) or (kind == "!" and is_ignored_as_output(rest))):
            self.entries[rest] = Entry(IGNORED if kind == "!" else "untracked")

    def _take_tracked(self, code: str, *columns: str) -> None:
        _, head_mode, index_mode, _, head, index, path = columns
        if _GITLINK not in (head_mode, index_mode):
            status = "deleted" if "D" in code else "modified" if _blob(head) else "added"
            indexed = _blob(index) if code[0] != "." and index != head else ""
            self.entries[path] = Entry(
                status, code[0] != ".", _blob(head), int(head_mode, 8), indexed
            )

    def _enter(self, directory: str) -> None:
        """git lists an ignored directory, or another repository, as one name."""
        if is_generated(directory):
            return
        if is_ignored_as_output(directory):
            place = os.path.join(self._git.top, directory)
            clones = (*glob(".git", root_dir=place), *glob("*/.git", root_dir=place))
            self.nested += (os.path.dirname(os.path.join(place, each)) for each in clones)
            return
        below = [path for path in self.paths if path.startswith(f"{directory}/")]
        is_wanted = self._is_thorough and (self._is_named(directory) or bool(below))
        if len(self.entries) > MAX_FILES / 2 and not is_wanted:
            return
        is_entered = self._is_named(directory) or (self.is_whole and not is_wanted)
        for start in [directory] if is_entered else filterfalse(is_generated, below):
            # `notes/log` may be work, so such names are left out only if there is too much.
            found = list(islice(self._walk(start, skips_output=False), MAX_IN_IGNORED + 1))
            if len(found) > MAX_IN_IGNORED:
                most = MAX_FILES + 1 if is_wanted else MAX_IN_IGNORED
                found = list(islice(self._walk(start, skips_output=True), most + 1))
            if len(found) <= MAX_IN_IGNORED or is_wanted:
                self.entries.update(dict.fromkeys(found, Entry(IGNORED)))

    def _walk(self, start: str, *, skips_output: bool) -> Iterator[str]:
        directories = [start]
        for directory in directories:
            place = os.path.join(self._git.top, directory)
            if is_generated(os.path.basename(directory), is_ignored=skips_output):
                continue
            if os.path.lexists(os.path.join(place, ".git")):
                self.nested.append(place)
            elif not is_marked_as_cache(place):
                for entry in _listing(place):
                    if entry.is_dir(follow_symlinks=False):
                        directories.append(f"{directory}/{entry.name}")
                    elif not is_generated(entry.name, is_ignored=True):
                        yield f"{directory}/{entry.name}"
            if len(directories) > MAX_FILES:
                return

    def _has_flagged(self, home: str) -> bool:
        """Few indexes do, and listing one takes a third as long as `git status`."""

        def has_flagged(_: str) -> bool:
            return any(self._flagged())

        found = git_directory(self._git.top)
        return not found or cached(home, os.path.join(found[1], "index"), has_flagged) is not False

    def _add_flagged(self) -> None:
        """`git status` does not read a file that is marked as unchanged, or to be skipped."""
        folders: dict[str, bool] = {}
        for path in map(os.fsdecode, self._flagged()):
            # Most of a sparse checkout is marked so, in directories that are not there.
            if (folder := os.path.dirname(path)) not in folders:
                folders[folder] = os.path.isdir(os.path.join(self._git.top, folder))
            if folders[folder] and os.path.lexists(os.path.join(self._git.top, path)):
                self.entries.setdefault(path, Entry(SKIPPED))

    def _flagged(self) -> Iterator[bytes]:
        """git can only list every file, which in a large checkout is too much for a worker."""
        with tempfile.TemporaryFile() as listing:
            self._git.run("ls-files", "-v", "-z", *self._pathspecs, into=listing.fileno())
            listing.seek(0)
            unfinished = b""
            while chunk := listing.read(1 << 16):
                whole, _, unfinished = (unfinished + chunk).rpartition(b"\0")
                yield from _FLAGGED.findall(b"\0" + whole)


def _blob(name: str) -> str:
    return name if name.strip("0") else ""


def _listing(directory: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(islice(entries, MAX_FILES + 2))
    except OSError:
        return []


def outermost(top: str) -> str:
    """The checkout that has this one as a submodule at any depth, or else this one."""
    outer = top_of(os.path.dirname(top))
    return outermost(outer) if outer and top in submodules(outer) else top


def in_commit(git: Git, commit: str, paths: Collection[str]) -> dict[str, tuple[str, int]]:
    """The blob and mode of each of these files that a commit has."""
    if not (commit and paths):
        return {}
    wanted = set(paths)
    pathspecs = wanted if len(wanted) <= _MAX_PATHSPECS else ()
    found = {}
    for line in fields(git.run("ls-tree", "-r", "-z", commit, "--", *pathspecs)):
        entry, _, path = line.partition("\t")
        if path in wanted and not entry.startswith(_GITLINK):
            mode, _, blob = entry.split()
            found[path] = blob, int(mode, 8)
    return found


def blobs(git: Git, names: Iterable[str], room: int) -> dict[str, bytes]:
    """Those of these blobs that git has and that fit in `room` bytes, the smallest first."""
    if not (asked := "".join(f"{name}\n" for name in set(names) if name.strip("0"))):
        return {}
    listed = map(
        str.split, git.run("cat-file", "--batch-check", stdin=asked.encode()).decode().splitlines()
    )
    sizes = sorted((int(each[2]), each[0]) for each in listed if each[1] == "blob")
    chosen = [(size, name) for size, name in sizes if (room := room - size) >= 0]
    output = git.run("cat-file", "--batch", stdin="".join(f"{n}\n" for _, n in chosen).encode())
    found, place = {}, 0
    for size, name in chosen:
        place = output.index(b"\n", place) + 1
        found[name], place = output[place : place + size], place + size + 1
    return found


def only_seem_changed(git: Git, sizes: dict[str, int]) -> set[str]:
    """With its filter off, git cannot compare a filtered file. Only a new size shows a change."""
    filtered = git_status.filtered(git, sizes)
    index = git_status.indexed_sizes(git, filtered)
    return {path for path, size in index.items() if size in (0, sizes[path] & 0xFFFFFFFF)}


def newly_committed(git: Git, head: str, since: float) -> set[str]:
    """The objects of the commits that refs have gained since a look which saw this `head`."""
    tips = ("--branches", "--tags", "--remotes", "HEAD", *[f"^{head}"] * bool(head))
    options = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any")
    return set(git.run("rev-list", *options, f"--max-age={int(since) - 1}", *tips).decode().split())
