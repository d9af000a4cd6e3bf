"""A clean merge that breaks: one side uses a top-level name that the other has removed."""

import os
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentstate.branches import code, patches
from agentstate.branches.footprints import MergeSide
from agentstate.branches.scratch import Scratch

_WORD = re.compile(r"\w+")
_WORD_OF_PATH = re.compile(r"(?<![.\w])\w+")
"""It leaves out the extension."""


class Use(NamedTuple):
    name: str
    path: str
    line: int
    defined_in: str


class _Source(NamedTuple):
    """A file without its comments."""

    text: str
    new: dict[int, str]
    """The added lines by number, without their strings."""


def broken(scratch: Scratch, remover: MergeSide, user: MergeSide) -> Iterator[Use]:
    """The first use of each name in each file."""
    removed, used = remover.footprint.removed, user.footprint.used
    keys = {removed[key][0]: key for key in remover.footprint.suspects(user.footprint)}
    gone = sorted(keys.keys() - _present(scratch, remover.commit, keys))
    if not (paths := sorted({path for name in gone for path in used[keys[name]]})):
        return
    files = _read_files(scratch, user, paths)
    # Whichever file gave the name, by a definition or by passing it on, the remover has changed.
    # A package may also go by the repository's name.
    package = os.path.basename(scratch.git.top)
    places = " ".join((*remover.footprint.files, package, package.replace("-", "_")))
    modules = set(_WORD_OF_PATH.findall(places))
    for name in gone:
        using = {path: files[path] for path in used[keys[name]]}
        new = (text for file in using.values() for text in file.new.values())
        if not any(code.defined(text, "") == name for text in new):
            for path, file in using.items():
                if number := _first_use(name, path, file, modules):
                    yield Use(name, path, number, removed[keys[name]][1])


def _read_files(scratch: Scratch, side: MergeSide, paths: list[str]) -> dict[str, _Source]:
    added: dict[str, list[int]] = {path: [] for path in paths}
    for line in patches.lines(scratch, side.footprint.base, side.commit):
        if line.is_added and line.path in added:
            added[line.path].append(line.number)
    files = {}
    contents = scratch.contents(f"{side.commit}:{path}" for path in paths)
    for path, content in zip(paths, contents, strict=True):
        text = content.decode(errors="replace")
        rows = code.without_comments(text, path, strings=False).split("\n")
        new = {number: rows[number - 1] for number in added[path] if number <= len(rows)}
        files[path] = _Source(code.without_comments(text, path), new)
    return files


def _first_use(name: str, path: str, file: _Source, modules: set[str]) -> int | None:
    """An import settles whose name it is. With none, the new lines may have made it their own."""
    is_theirs = code.imports(name, file.text, modules)
    if is_theirs is None:
        is_theirs = not code.binds(name, "\n".join(file.new.values()))
    # Where a module must be named to be used, `x.name` is otherwise some object's member.
    is_apart = code.language(path) in ("py", "js") and modules.isdisjoint(_WORD.findall(file.text))
    word = re.compile(r"(?<!(?<!\.)\.)" * is_apart + rf"\b{name}\b")
    return next((at for at, text in file.new.items() if is_theirs and word.search(text)), None)


def _present(scratch: Scratch, commit: str, names: Collection[str]) -> set[str]:
    """Those that the tree has anywhere but in prose and comments."""
    if not names:
        return set()
    patterns = [word for name in names for word in ("-e", name)]
    output = scratch.git.run("grep", "-IFwz", *patterns, commit, statuses=(0, 1))
    lines = re.findall(r"([^\0]*)\0(.*)\n", os.fsdecode(output))
    return {
        word for path, text in lines if not code.is_prose(path) for word in code.words(text, path)
    }
