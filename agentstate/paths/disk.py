"""What a call would write, and a bounded view of the files that are there now."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.files import read_bytes, spelled_on_disk
from agentstate.base.record import Record

FILE, FOLDER, TREE = "file", "folder", "tree"
MAX_WALK = 10_000
"""Entries read below one directory, nearest first."""
MAX_ENTRIES = 100_000
"""Directory entries read for one call."""
MAX_PATH_CHARS = 4096
MAX_PATH_DEPTH = 128
"""Markers and checkouts are looked for in every directory above a path."""
MAX_SEARCHED_BYTES = 64 << 20
BULK = frozenset(("node_modules", ".git", ".venv", "venv", ".tox", ".cache"))
"""Generated trees, which are huge and hold no rules. A walk reads only their top level."""
LITTER = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"))
"""What tools leave in any directory, protected or not. A walk does not see it."""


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
    ignores_case: bool = False
    """The disk takes names in any letter case for the same, as macOS does by default."""


def relative(path: str, top: str) -> str | None:
    """`path` from `top`, with forward slashes: "" for `top` itself, and None outside it."""
    prefix = top.rstrip(os.sep) + os.sep
    if not (path + os.sep).startswith(prefix):
        return None
    return path[len(prefix) :].replace(os.sep, "/")


def check_length(path: str) -> None:
    if len(path) > MAX_PATH_CHARS:
        raise LimitError(f"it names a path of more than {MAX_PATH_CHARS:,} characters")
    if path.count(os.sep) > MAX_PATH_DEPTH:
        raise LimitError(f"it names a path more than {MAX_PATH_DEPTH} directories deep")


class Disk:
    """The file system as one call sees it. Nothing is read twice."""

    def __init__(self) -> None:
        self.entries_read = 0
        self.planned: set[str] = set()
        """Directories that earlier parts of the command would make."""
        self.drafts: dict[str, str] = {}
        """The text that they would put in files."""
        self._searched_bytes = 0
        self._listings: dict[str, dict[str, bool]] = {}
        self._real: dict[str, str] = {}
        self._trees: dict[str, list[tuple[str, bool]]] = {}
        self._spellings: dict[str, dict[str, str]] = {}
        self._caseless: dict[str, bool] = {}

    def is_directory(self, path: str) -> bool:
        return os.path.normpath(path) in self.planned or os.path.isdir(path)

    def draft(self, path: str) -> str | None:
        return self.drafts.get(os.path.normpath(path))

    def has_text(self, path: str, texts: list[str]) -> bool:
        """Whether a file holds one of these, given in lower case. Past a bound, none does."""
        if self._searched_bytes >= MAX_SEARCHED_BYTES:
            return False
        try:
            data = read_bytes(path, MAX_SEARCHED_BYTES // 16)
        except (OSError, ValueError):
            return False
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
            names = {}
            try:
                with os.scandir(directory) as entries:
                    for entry, _ in zip(entries, range(MAX_WALK), strict=False):
                        names[entry.name] = entry.is_dir(follow_symlinks=False)
            except (OSError, ValueError):
                pass
            self._listings[directory] = dict(sorted(names.items()))
            self.entries_read += len(names) + 1
            if self.entries_read > MAX_ENTRIES:
                raise LimitError(f"it reaches more than {MAX_ENTRIES:,} files")
        return self._listings[directory]

    def below(self, top: str) -> list[tuple[str, bool]]:
        """The paths under `top`, nearest first and up to a bound, and which are directories."""
        if top in self._trees:
            return self._trees[top]
        found = self._trees[top] = []
        queue = [top]
        for directory in queue:
            prefix = os.path.join(directory, "")
            shallow = os.path.basename(directory.rstrip(os.sep)) in BULK
            for name, is_directory in self.listing(directory).items():
                if name in LITTER:
                    continue
                found.append((prefix + name, is_directory))
                if is_directory and not shallow:
                    queue.append(prefix + name)
            if len(found) >= MAX_WALK:
                break
        return found
