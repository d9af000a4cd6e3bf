"""A clean merge that breaks: one side uses a top-level name that the other has removed."""

import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from agentstate.branches import code, patches
from agentstate.branches.patches import PatchLine
from agentstate.branches.scratch import Scratch

_MOST_NAMES = 200
"""That one pair of sides is searched for. A notice has room for three."""


class Names(NamedTuple):
    """What a side's changed lines say of names, by `_key`."""

    removed: dict[str, tuple[str, str]]
    """Each name, and the file that defined it."""
    used: dict[str, list[str]]
    """The files that have each more often than before."""


class Use(NamedTuple):
    name: str
    path: str
    line: int
    defined_in: str


def read(lines: Iterable[PatchLine]) -> Names:
    """A first sieve, which must be quick on a large patch. `broken` looks closely."""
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
                    word in _words(text, path) for text in new if word in text
                ):
                    still_there.add(key)
    return Names({key: each for key, each in removed.items() if key not in still_there}, used)


def _key(language: str, word: str) -> str:
    """A checksum, because a word of an uncommitted file may be a secret."""
    return str(zlib.crc32(f"{language} {word}".encode()))


def suspects(remover: Names, user: Names) -> list[str]:
    return sorted(remover.removed.keys() & user.used.keys())[:_MOST_NAMES]


def broken(
    scratch: Scratch, remover: Names, without: str, user: Names, base: str, using: str
) -> Iterator[Use]:
    """The first use of each name in each file. `without` and `using` are the two sides' commits."""
    keys = {remover.removed[key][0]: key for key in suspects(remover, user)}
    gone = sorted(keys.keys() - _present(scratch, without, keys))
    paths = sorted({path for name in gone for path in user.used[keys[name]]})
    if not paths:
        return
    added: dict[str, list[int]] = {path: [] for path in paths}
    for line in patches.lines(scratch, base, using):
        if line.is_added and line.path in added:
            added[line.path].append(line.number)
    new_code: dict[str, dict[int, str]] = {}
    for path, content in zip(paths, scratch.contents(f"{using}:{p}" for p in paths), strict=True):
        text = code.without_comments(content.decode(errors="replace"), path, strings=False)
        rows = text.split("\n")
        new_code[path] = {number: rows[number - 1] for number in added[path] if number <= len(rows)}
    for name in gone:
        files = {path: new_code[path] for path in user.used[keys[name]]}
        if any(code.defined(text, "") == name for new in files.values() for text in new.values()):
            continue
        word = re.compile(rf"\b{name}\b")
        for path, new in files.items():
            numbers = [number for number, text in new.items() if word.search(text)]
            if numbers and not code.binds(name, "\n".join(new.values())):
                yield Use(name, path, numbers[0], remover.removed[keys[name]][1])


def _present(scratch: Scratch, commit: str, names: Collection[str]) -> set[str]:
    """Those that the tree has anywhere but in prose and comments."""
    if not names:
        return set()
    patterns = [word for name in names for word in ("-e", name)]
    output = scratch.git.run("grep", "-IFwz", *patterns, commit, statuses=(0, 1))
    lines = re.findall(r"([^\0]*)\0(.*)\n", os.fsdecode(output))
    return {word for path, text in lines if not code.is_prose(path) for word in _words(text, path)}


def _words(line: str, path: str) -> list[str]:
    """Those outside comments, as far as one line can show."""
    continues_comment = line.lstrip().startswith("* ")
    return [] if continues_comment else code.WORD.findall(code.without_comments(line, path))
