"""Glob matching in time linear in the text, whatever the pattern, and without importing `re`."""

from __future__ import annotations

# A token is one literal character, a bracket expression with its `[`, or one of these.
ONE, NAME_RUN, RUN, MAYBE_DIRECTORIES = "one", "name run", "run", "maybe directories"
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


class Glob:
    """A path pattern, as `.block` files and holds write it. It matches a whole relative path.

    `*` stays within one name, `**` is any run, `**/` may be no directory at all, `?` is one
    character and a final `/` is everything below. Brackets and braces are literal.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        names = _composed(pattern).replace("\\", "/").split("/")
        if names[-1] in ("", "."):
            names.append("**")
        self._text = "/".join(name for name in names if name not in ("", "."))
        literals = self._text.replace("?", "*").split("*")
        self._head, self._tail = literals[0], literals[-1].lstrip("/")
        self._compiled: _Automaton | None = None

    @property
    def _automaton(self) -> _Automaton:
        if self._compiled is None:
            self._compiled = _Automaton(path_tokens(self._text))
        return self._compiled

    def matches(self, path: str) -> bool:
        path = _composed(path)
        plausible = path.startswith(self._head) and path.endswith(self._tail)
        return plausible and self._automaton.matches(path)

    def covers(self, directory: str) -> bool:
        """Whether it matches whatever may be put in the directory. The top one is ""."""
        return self.matches(f"{directory}/{_ANY_NAME}".lstrip("/"))

    def reaches(self, directory: str) -> bool:
        """Whether it could match something below the directory."""
        return not directory or bool(self._automaton.after(_composed(directory) + "/"))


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


def path_tokens(pattern: str) -> list[str]:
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
        if char == "*" and tokens and tokens[-1] in (NAME_RUN, RUN):
            tokens[-1] = RUN
        else:
            tokens.append({"*": NAME_RUN, "?": ONE}.get(char, char))
    return tokens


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
