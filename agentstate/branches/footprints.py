"""What a side has changed, in enough detail to rule most pairs out without running git."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, Self

from agentstate.branches import code, migrations, patches
from agentstate.branches.migrations import Migration
from agentstate.branches.patches import PatchLine
from agentstate.branches.scratch import Scratch

_MOST_NAMES = 200
"""That one pair of sides is searched for. A notice has room for three."""


class Footprint(NamedTuple):
    base: str
    files: set[str]
    directories: set[str]
    """Those that hold a change."""
    removed_directories: set[str]
    removed: dict[str, tuple[str, str]]
    """By `_key`: each top-level name that it no longer defines, and the file that did."""
    used: dict[str, list[str]]
    """By `_key`: the files that have a word more often than before."""
    migrations: list[Migration]

    @classmethod
    def read(cls, scratch: Scratch, base: str, commit: str) -> Self:
        files, directories = patches.statuses(scratch, base, commit)
        added = [path for path, status in files.items() if status == "A"]
        new_directories = {path for path, status in directories.items() if status == "A"}
        return cls(
            base,
            set(files),
            set(directories),
            {path for path, status in directories.items() if status == "D"},
            *_names(patches.lines(scratch, base, commit) if files else ()),
            migrations.added(scratch, commit, added, new_directories),
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        base, files, directories, gone, removed, used, added = values
        found = [Migration(*each) for each in added]
        return cls(base, set(files), set(directories), set(gone), removed, used, found)

    def suspects(self, user: Self) -> list[str]:
        """The keys of the names that this side removed and the other may have come to use."""
        return sorted(self.removed.keys() & user.used.keys())[:_MOST_NAMES]

    def shares_a_path(self, other: Self) -> bool:
        """A file also meets a directory of its name, and so does a directory that has moved."""
        return not self.files.isdisjoint(other.files) or any(
            not one.directories.isdisjoint(chain(two.files, two.removed_directories))
            for one, two in ((self, other), (other, self))
        )

    def meets(self, other: Self) -> bool:
        return bool(
            self.shares_a_path(other)
            or self.suspects(other)
            or other.suspects(self)
            or any(migrations.rivals(self.migrations, other.migrations))
        )


class MergeSide(NamedTuple):
    commit: str
    footprint: Footprint


def _names(lines: Iterable[PatchLine]) -> tuple[dict[str, tuple[str, str]], dict[str, list[str]]]:
    """A first sieve, which must be quick on a large patch. `names.broken` looks closely."""
    files: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    removed: dict[str, tuple[str, str]] = {}
    for path, _, is_added, text, heading in lines:
        files[path][is_added].append(text)
        if not is_added and (name := code.defined(text, heading)) and (kind := code.language(path)):
            removed.setdefault(_key(kind, name), (name, path))
    used: dict[str, list[str]] = {}
    still_there: set[str] = set()
    for path, (old, new) in files.items():
        if language := code.language(path):
            before = Counter(code.WORD.findall("\n".join(old)))
            for word, times in Counter(code.WORD.findall("\n".join(new))).items():
                if (key := _key(language, word)) not in removed:
                    if times > before[word]:
                        used.setdefault(key, []).append(path)
                elif key not in still_there and any(
                    word in code.words(text, path) for text in new if word in text
                ):
                    still_there.add(key)
    return {key: each for key, each in removed.items() if key not in still_there}, used


def _key(language: str, word: str) -> str:
    """A checksum, because a word of an uncommitted file may be a secret."""
    return str(zlib.crc32(f"{language} {word}".encode()))
