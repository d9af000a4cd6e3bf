"""What a call would write, and a bounded view of the files that are there now."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.files import read_bytes, spelled_on_disk
from agentstate.base.hints import Iterator
from agentstate.base.record import Record

FILE, FOLDER, TREE = "file", "folder", "tree"
MAX_ENTRIES = 500_000
"""Directory entries that one call may have listed."""
MAX_SCANNED = 2_000_000
"""Entries that `hidden_below` may read for one call. It keeps no listing, so it can go further."""
MAX_PATH_CHARS = 4096
MAX_PATH_DEPTH = 128
"""Markers and checkouts are looked for in every directory above a path."""
MAX_SEARCHED_BYTES = 64 << 20
BULK = frozenset(("node_modules", ".git", ".venv", "venv", ".tox", ".cache"))
"""Generated trees. A pattern such as `**/*.lock` is not about their insides."""
LITTER = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"))
"""Tools leave these in any directory, and deleting them is harmless, so a walk skips them."""


class Write(Record):
    """One place that a call would change."""

    path: str
    """Absolute, with `..` and symlinks resolved."""
    kind: str = FILE
    """`file`; `folder`, which is made or gets files of unknown names; or `tree`: all below too."""
    alias: str | None = None
    """The path as it was spelled, if a symlink or its letter case makes that differ."""
    certain: bool = True
    """False when the real target is unknown and the command only names this path."""
    content: str | None = None
    """The whole new text, if that is known. It is empty where a file is deleted or moved away."""
    source: str | None = None
    """The file that is copied or moved here."""
    removes: bool = False
    """What is there is destroyed, as by `rm`, and not kept elsewhere, as by `mv` or `gzip`."""
    replaces: bool = False
    """A whole new file takes the place of what is there, as by `>` or `cp`, and not `>>`."""
    ignores_case: bool = False
    """The disk takes names in any letter case for the same, as macOS does by default."""


def relative(path: str, top: str) -> str | None:
    """`path` from `top`, with forward slashes: "" for `top` itself, and None outside it."""
    prefix = top.rstrip(os.sep) + os.sep
    if not (path + os.sep).startswith(prefix):
        return None
    return path[len(prefix) :].replace(os.sep, "/")


def are_nested(one: str, other: str) -> bool:
    """Whether two paths are the same, or either is inside the other."""
    return relative(one, other) is not None or relative(other, one) is not None


def check_length(path: str) -> None:
    if len(path) > MAX_PATH_CHARS:
        raise LimitError(f"it names a path of more than {MAX_PATH_CHARS:,} characters")
    if path.count(os.sep) > MAX_PATH_DEPTH:
        raise LimitError(f"it names a path more than {MAX_PATH_DEPTH} directories deep")


def is_generated(directory: str, patterns: str = "") -> bool:
    """Whether it is a generated tree that these patterns do not mention by name."""
    name = os.path.basename(directory.rstrip(os.sep))
    if name == "venv" and not os.path.exists(os.path.join(directory, "pyvenv.cfg")):
        return False
    return name in BULK and f"{name}/" not in patterns


class Disk:
    """The file system as one call sees it. Nothing is read twice."""

    def __init__(self) -> None:
        self.entries_read = self._scanned = 0
        self.cut_short: str | None = None
        """Why some answer was incomplete. Guards then ask, unless what was seen makes them deny."""
        self.planned: set[str] = set()
        """Directories that earlier parts of the command would make."""
        self.drafts: dict[str, str] = {}
        """The text that they would put in files."""
        self._searched_bytes = 0
        self._listings: dict[str, dict[str, bool]] = {}
        self._real: dict[str, str] = {}
        self._trees: dict[tuple[str, frozenset[str]], list[tuple[str, bool]]] = {}
        self._hidden: dict[str, list[str]] = {}
        self._spellings: dict[str, dict[str, str]] = {}
        self._caseless: dict[str, bool] = {}

    def is_directory(self, path: str) -> bool:
        return os.path.normpath(path) in self.planned or os.path.isdir(path)

    def draft(self, path: str) -> str | None:
        return self.drafts.get(os.path.normpath(path))

    def may_hold(self, path: str, texts: list[str]) -> bool:
        """Whether a file holds one of these, given in lower case. Past a bound, any may."""
        if self._searched_bytes >= MAX_SEARCHED_BYTES:
            return True
        try:
            data = read_bytes(path, MAX_SEARCHED_BYTES // 16)
        except OSError:
            return False
        except ValueError:
            return os.path.isfile(path)
        self._searched_bytes += (len(data) + 1024) * len(texts)
        lowered = data.decode(errors="replace").lower()
        return any(text in lowered for text in texts)

    def write(self, path: str, kind: str = FILE, *, follow: bool = True) -> Write:
        """A write to an absolute path. Removing or replacing a symlink does not follow it."""
        check_length(path)
        real = self.real(path, follow=follow)
        if os.path.isdir(real) and not os.path.islink(real):
            kind = FOLDER if kind == FILE else kind
        elif kind == TREE:
            kind = FOLDER if real in self.planned else FILE
        spelled = os.path.normpath(path)
        through_link = spelled != real and os.pardir not in path.split(os.sep)
        alias = spelled if through_link else None
        return Write(real, kind, alias, ignores_case=self.ignores_case(os.path.dirname(real)))

    def real(self, path: str, *, follow: bool = True) -> str:
        """`os.path.realpath`, in the disk's own letter case. Each parent is resolved once."""
        parent, name = os.path.split(path)
        if parent not in self._real:
            self._real[parent] = spelled_on_disk(os.path.realpath(parent), self._spellings)
        real = os.path.normpath(os.path.join(self._real[parent], name))
        if follow and os.path.islink(real):
            return spelled_on_disk(os.path.realpath(real), self._spellings)
        is_exact = not self.ignores_case(self._real[parent])
        return real if is_exact else spelled_on_disk(real, self._spellings)

    def ignores_case(self, directory: str) -> bool:
        """Whether the nearest directory that exists is also found in the other letter case."""
        if directory not in self._caseless:
            parent, name = os.path.split(directory)
            while name and (name == name.swapcase() or not os.path.isdir(f"{parent}/{name}")):
                parent, name = os.path.split(parent)
            try:
                found = os.path.samefile(f"{parent}/{name}", f"{parent}/{name.swapcase()}")
            except (OSError, ValueError):
                found = False
            self._caseless[directory] = found and bool(name)
        return self._caseless[directory]

    def listing(self, directory: str) -> dict[str, bool]:
        """The names in a directory, each with whether it is one too. A symlink never is."""
        if directory not in self._listings:
            room = range(MAX_ENTRIES + 1 - self.entries_read)
            entries = zip(room, entries_of(directory), strict=False)
            names = {entry.name: entry.is_dir(follow_symlinks=False) for _, entry in entries}
            self._listings[directory] = {name: names[name] for name in sorted(names)}
            self.entries_read += len(names) + 1
            if self.entries_read > MAX_ENTRIES:
                self.cut_short = f"it reaches more than {MAX_ENTRIES:,} files"
        return self._listings[directory]

    def below(self, top: str, patterns: str = "") -> list[tuple[str, bool]]:
        """The paths under `top`, nearest first, and which are directories.

        Of a generated tree only the top level is given, unless `patterns` mention it.
        """
        key = top, frozenset(name for name in BULK if name in patterns)
        if key in self._trees:
            return self._trees[key]
        found = self._trees[key] = []
        queue = [top]
        for directory in queue:
            prefix, shallow = os.path.join(directory, ""), is_generated(directory, patterns)
            for name, is_directory in self.listing(directory).items():
                if name in LITTER:
                    continue
                found.append((prefix + name, is_directory))
                if is_directory and not shallow:
                    queue.append(prefix + name)
        return found

    def hidden_below(self, top: str) -> list[str]:
        """The paths under `top` whose names start with a dot, as markers and `.git` do.

        They count in ignored and generated trees too, so git's index cannot stand in for this.
        """
        if top in self._hidden:
            return self._hidden[top]
        found = self._hidden[top] = []
        queue = [top]
        for directory in queue:
            for entry in entries_of(directory):
                self._scanned += 1
                if self._scanned > MAX_SCANNED:
                    self.cut_short = f"it reaches more than {MAX_SCANNED:,} files"
                    return found
                if entry.name[0] == ".":
                    found.append(entry.path)
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    queue.append(entry.path)
        found.sort(key=lambda path: (path.count(os.sep), path))
        return found


def entries_of(directory: str) -> Iterator[os.DirEntry[str]]:
    """A directory that cannot be read has none."""
    try:
        with os.scandir(directory) as entries:
            yield from entries
    except (OSError, ValueError):
        return
