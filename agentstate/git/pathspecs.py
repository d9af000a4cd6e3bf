"""Matching files the way git matches the paths on its command line."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterable, Iterator
from agentstate.base.record import Record

_SHORT_MAGIC = {"/": "top", "!": "exclude", "^": "exclude"}


def with_parents(path: str) -> Iterator[str]:
    """A relative path, each directory above it, and last "" for the top."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def has_wildcard(word: str) -> bool:
    return any(char in word for char in "*?[\\")


class _Spec(Record):
    path: str
    magic: frozenset[str]

    @property
    def is_plain(self) -> bool:
        return "icase" not in self.magic and (
            "literal" in self.magic or not has_wildcard(self.path)
        )

    def matches(self, path: str) -> bool:
        from fnmatch import fnmatchcase

        pattern = self.path
        if "icase" in self.magic:
            pattern, path = pattern.lower(), path.lower()
        if pattern in with_parents(path):
            return True
        if "glob" in self.magic:
            return _matches_by_name(pattern.split("/"), path.split("/"))
        return "literal" not in self.magic and fnmatchcase(path, pattern)


def _matches_by_name(patterns: list[str], names: list[str]) -> bool:
    """With `:(glob)`, only `**` crosses a slash."""
    from fnmatch import fnmatchcase

    places = {0}
    for pattern in patterns:
        if pattern == "**":
            places = set(range(min(places, default=len(names) + 1), len(names) + 1))
        else:
            places = {
                at + 1 for at in places if at < len(names) and fnmatchcase(names[at], pattern)
            }
    return len(names) in places


def is_ignored_by(patterns: Iterable[str], path: str) -> bool:
    """Whether patterns written as in a top-level `.gitignore` cover a file or its directory."""
    is_ignored = False
    for pattern in patterns:
        text = pattern.removeprefix("!")
        parts = text.strip("/").split("/") if "/" in text[:-1] else ["**", text.rstrip("/")]
        places = with_parents(os.path.dirname(path) if text.endswith("/") else path.rstrip("/"))
        if any(place and _matches_by_name(parts, place.split("/")) for place in places):
            is_ignored = text == pattern
    return is_ignored


def _parse(word: str, top: str, directory: str) -> _Spec:
    magic: set[str] = set()
    if word.startswith(":("):
        names, _, word = word[2:].partition(")")
        magic.update(names.split(","))
    elif word.startswith(":"):
        word = word[1:]
        while word[:1] in _SHORT_MAGIC:
            magic.add(_SHORT_MAGIC[word[0]])
            word = word[1:]
        word = word.removeprefix(":")
    path = os.path.normpath(os.path.join(top if "top" in magic else directory, word))
    if os.path.isabs(word):  # It may reach the checkout through a link.
        parent, name = os.path.split(path)
        is_top = os.path.realpath(path) == top
        path = top if is_top else os.path.join(os.path.realpath(parent), name)
    relative = "" if path == top else path.removeprefix(os.path.join(top, ""))
    return _Spec(relative, frozenset(magic))


class Pathspecs:
    """The paths of one command that runs in `directory`. None at all match every file."""

    def __init__(self, words: Iterable[str], top: str, directory: str) -> None:
        specs = [_parse(word, top, directory) for word in words]
        included = [spec for spec in specs if "exclude" not in spec.magic]
        self.plain = {spec.path for spec in included if spec.is_plain} if included else {""}
        """Files and directories that are spelled out, from the top of the checkout."""
        self._patterns = [spec for spec in included if not spec.is_plain]
        self._excluded = [spec for spec in specs if "exclude" in spec.magic]

    def names(self, path: str) -> bool:
        """Whether this very file is spelled out."""
        return path in self.plain or any(spec.path == path for spec in self._patterns)

    def matches(self, path: str) -> bool:
        path = path.rstrip("/")
        if self.plain.isdisjoint(with_parents(path)) and not any(
            spec.matches(path) for spec in self._patterns
        ):
            return False
        return not any(spec.matches(path) for spec in self._excluded)
