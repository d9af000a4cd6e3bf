"""Glob matching in time linear in the text, whatever the pattern, and without importing `re`."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterable, Iterator, Sequence
from agentstate.base.lazy import cached_property
from agentstate.paths.disk import FILE, TREE, Disk, Write, relative

# A token is one literal character, a bracket expression with its `[`, or one of these.
ONE, NAME_RUN, RUN, MAYBE_DIRECTORIES = "one", "name run", "run", "maybe directories"
_RUNS = (NAME_RUN, RUN)
_ANY_NAME = "\0any name\0"
_CLASSES = {
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:alnum:]": "a-zA-Z0-9",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
    "[:space:]": " \t\n",
}


class _Automaton:
    """Every way of matching at once. Bit `n` of a state means that `n` tokens have matched."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self._bits: dict[str, int] = {}
        for index, token in enumerate(tokens):
            self._bits[token] = self._bits.get(token, 0) | 1 << index
        self._brackets = [token for token in self._bits if token[0] == "[" and token[1:]]
        self._runs = self._bits.get(RUN, 0)
        self._all_runs = self._runs | self._bits.get(NAME_RUN, 0)
        self._forks = self._bits.get(MAYBE_DIRECTORIES, 0)
        wild = [index for index, token in enumerate(tokens) if token[1:]]
        self._head = "".join(tokens[: min(wild, default=len(tokens))])
        self._tail = "".join(tokens[max(wild, default=-1) + 1 :]).lstrip("/")

    def _skip_empty(self, state: int) -> int:
        optional = self._all_runs | self._forks
        while (wider := state | (state & optional) << 1 | (state & self._forks) << 3) != state:
            state = wider
        return state

    def after(self, text: str) -> int:
        state, one = self._skip_empty(1), self._bits.get(ONE, 0)
        for char in text:
            takers = one | self._bits.get(char, 0)
            for bracket in self._brackets:
                takers |= self._bits[bracket] if _in_bracket(bracket[1:], char) else 0
            staying = state & (self._runs if char == "/" else self._all_runs)
            if not (state := self._skip_empty((state & takers) << 1 | staying)):
                break
        return state

    def matches(self, text: str) -> bool:
        plausible = text.startswith(self._head) and text.endswith(self._tail)
        return plausible and bool(self.after(text) >> len(self._tokens))


class PathPattern:
    """A path pattern, as `.block` files, holds, claims and `after_edit` write it.

    `*` stays within one name, `**` is any run, `**/` may be no directory at all, `?` is one
    character and a final `/` is everything below. Brackets and braces are literal.

    `root` is the real path that the pattern starts from, and "" as a pattern is the root itself.
    With a root, paths are given absolute; without one, relative and with forward slashes.
    With `contents`, it also matches everything below what it names.
    With `by_name`, a pattern that has no slash also matches a file of that name anywhere.
    With `ignore_case`, letter case does not count.
    """

    def __init__(
        self,
        pattern: str,
        *,
        root: str = "",
        contents: bool = False,
        by_name: bool = False,
        ignore_case: bool = False,
    ) -> None:
        self.pattern, self.root = pattern, root
        self._by_name = by_name and "/" not in pattern
        self._contents, self._ignore_case = contents, ignore_case
        names = self._spelled(pattern).replace("\\", "/").split("/")
        if pattern and names[-1] in ("", "."):
            names.append("**")
        text = "/".join(name for name in names if name not in ("", "."))
        self._globs = [text, f"{text}/**".lstrip("/")] if contents else [text]
        self._names_root = text in ("", "**")
        self._head, *self._literals = text.replace("?", "*").replace("*/", "*").split("*")

    @cached_property
    def _automata(self) -> list[_Automaton]:
        return [_Automaton(_path_tokens(glob)) for glob in self._globs]

    @cached_property
    def caseless(self) -> PathPattern:
        """The same pattern, for a disk that ignores letter case."""
        options = {"contents": self._contents, "by_name": self._by_name}
        return PathPattern(self.pattern, root=self.root, ignore_case=True, **options)

    def _spelled(self, text: str) -> str:
        return _composed(text).lower() if self._ignore_case else _composed(text)

    def _name(self, path: str) -> str | None:
        path = self._spelled(path)
        return relative(path, self._spelled(self.root)) if self.root else path

    def _accepts(self, name: str) -> bool:
        """The literal pieces are tried first: most names lack one, and that is quick to see."""
        place = len(self._head) if name.startswith(self._head) else -1
        for literal in self._literals:
            if place < 0 or (place := name.find(literal, place)) < 0:
                return False
            place += len(literal)
        return place >= 0 and any(each.matches(name) for each in self._automata)

    def matches(self, path: str) -> bool:
        if self._by_name and self._automata[0].matches(self._spelled(os.path.basename(path))):
            return True
        name = self._name(path)
        return self._accepts(name) if name else name == "" and self._names_root

    def covers(self, directory: str) -> bool:
        """Whether it matches whatever may be put in the directory."""
        name = self._name(directory)
        return name is not None and self._accepts(f"{name}/{_ANY_NAME}".lstrip("/"))

    def reaches(self, directory: str) -> bool:
        """Whether it could match something below the directory."""
        name = self._name(directory)
        return any(each.after(name + "/") for each in self._automata) if name else name == ""

    def is_touched_by(self, write: Write, disk: Disk) -> bool:
        """Whether a write changes something that it matches. This needs a root."""
        if write.ignores_case and not self._ignore_case:
            return self.caseless.is_touched_by(write, disk)
        places = [(path, write.kind != FILE) for path in (write.path, write.alias) if path]
        if write.kind == TREE and relative(self.root, write.path) and os.path.lexists(self.root):
            places += [(self.root, os.path.isdir(self.root)), *disk.below(self.root, self.pattern)]
        elif write.kind == TREE and self.reaches(write.path):
            places += disk.below(write.path, self.pattern)
        return any(
            self.matches(path) or (is_folder and self.covers(path)) for path, is_folder in places
        )

    def overlaps(self, other: PathPattern) -> bool:
        """Whether some path, which need not exist yet, matches both. They need roots."""
        outer, inner = sorted((self, other), key=lambda pattern: len(pattern.root))
        between = outer._name(inner.root)
        if between is None:
            return False
        if inner._names_root and outer.matches(inner.root):
            return True
        start = [*between, "/"] if between else []
        return any(
            _meet(_path_tokens(first), start + _path_tokens(second))
            for first in outer._globs
            for second in inner._globs
            if first and second
        )


def plausible(patterns: Sequence[str], paths: Iterable[str]) -> list[int]:
    """Which of many patterns might match one of these paths, by their literal pieces alone."""
    everything = _composed("\n".join((".", *paths))).lower()
    text = _composed("\n".join(patterns)).lower()
    for symbol in "*?/\\":
        text = text.replace(symbol, " ")
    occurs = everything.__contains__
    return [at for at, line in enumerate(text.split("\n")) if all(map(occurs, line.split()))]


class Wildcard(_Automaton):
    """A pattern in the shell's dialect: `*`, `?`, `[a-z]` and backslash. `/` is not special."""

    def __init__(self, pattern: str) -> None:
        for name, members in _CLASSES.items():
            pattern = pattern.replace(name, members)
        tokens: list[str] = []
        index, last_bracket = 0, pattern.rfind("]")
        while index < len(pattern):
            token, index = pattern[index], index + 1
            first = index + (pattern[index : index + 1] in ("!", "^"))
            if token == "\\" and index < len(pattern):
                token, index = pattern[index], index + 1
            elif token == "[" and first < last_bracket:
                end = pattern.index("]", first + 1)
                token, index = pattern[index - 1 : end], end + 1
            elif token in "*?":
                token = RUN if token == "*" else ONE
            if token != RUN or tokens[-1:] != [RUN]:
                tokens.append(token)
        super().__init__(tokens)


def _path_tokens(pattern: str) -> list[str]:
    tokens: list[str] = []
    previous = ""
    for name in pattern.split("/")[:-1]:
        if name != "**":
            tokens += (*_name_tokens(name), "/")
        elif previous != "**":
            tokens += (MAYBE_DIRECTORIES, RUN, "/")
        previous = name
    return tokens + _name_tokens(pattern.rpartition("/")[2])


def _name_tokens(name: str) -> list[str]:
    tokens: list[str] = []
    for char in name:
        if char == "*" and tokens and tokens[-1] in _RUNS:
            tokens[-1] = RUN
        else:
            tokens.append({"*": NAME_RUN, "?": ONE}.get(char, char))
    return tokens


def _meet(first: Sequence[str], second: Sequence[str]) -> bool:
    """Walk both patterns at once, over every text that they could both accept."""
    reached, frontier = {(0, 0)}, [(0, 0)]
    while frontier:
        here, there = frontier.pop()
        if (here, there) == (len(first), len(second)):
            return True
        steps = {(place, there) for place in _skips(first, here)}
        steps |= {(here, place) for place in _skips(second, there)}
        if here < len(first) and there < len(second) and _agree(first[here], second[there]):
            steps.add((here + (first[here] not in _RUNS), there + (second[there] not in _RUNS)))
        frontier += steps - reached
        reached |= steps
    return False


def _skips(tokens: Sequence[str], place: int) -> Iterator[int]:
    """The places that can be reached without reading a character."""
    token = tokens[place] if place < len(tokens) else None
    if token in (NAME_RUN, RUN, MAYBE_DIRECTORIES):
        yield place + 1
    if token == MAYBE_DIRECTORIES:
        yield place + 3


def _agree(one: str, other: str) -> bool:
    """Whether there is a character that both tokens accept."""
    if len(one) == len(other) == 1:
        return one == other
    return MAYBE_DIRECTORIES not in (one, other) and {one, other} != {NAME_RUN, "/"}


def _in_bracket(body: str, char: str) -> bool:
    negated = body[0] in "!^"
    index = int(negated)
    while index < len(body):
        width = 3 if body[index + 1 : index + 2] == "-" and index + 2 < len(body) else 1
        if body[index] <= char <= body[index + width - 1]:
            return not negated
        index += width
    return negated


def _composed(text: str) -> str:
    """An accented name is the same name whether an editor or macOS spelled it."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)
