"""Expanding a folded word into the arguments that a program would get.

In the patterns that braces and file names are expanded from, a backslash makes the next character
literal.
"""

from __future__ import annotations

import os

from agentstate.base.hints import Callable, Iterable
from agentstate.paths import patterns
from agentstate.paths.disk import MAX_PATH_CHARS, Disk
from agentstate.shell.script import GAP, GapSource, LimitError, Steps
from agentstate.shell.state import Shell
from agentstate.shell.syntax import (
    ARRAY,
    INPUT,
    LITERAL,
    OPAQUE,
    PARAMETER,
    PART,
    QUOTED,
    Parts,
    split,
)

_BREAK, _KEEP = "\x02", "\x03"
"""Where a word splits into fields, and a sign that a field counts even if it is empty."""
_SPECIAL = frozenset(PART + "*?[{~")
_NAME = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_MAX_TRIMMED_CHARS = 512


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    name = name.removesuffix("+").partition("[")[0]
    return bool(equals) and name.isascii() and name.isidentifier()


class Expander:
    """`substitute` follows a part that holds code, and returns the text it leaves behind."""

    def __init__(
        self, parts: Parts, disk: Disk, steps: Steps, substitute: Callable[[str, str, Shell], str]
    ) -> None:
        self.parts, self.disk, self.steps, self._substitute = parts, disk, steps, substitute

    def fields(self, words: Iterable[str], shell: Shell) -> list[str]:
        found: list[str] = []
        for word in words:
            if _SPECIAL.isdisjoint(word):
                found.append(word)
                continue
            for choice in _expand_braces(self._pattern(word, shell), shell, self.steps):
                for pattern in choice.split(_BREAK):
                    found += self._names(_at_home(pattern, shell), shell) if pattern else ()
        self.steps.spend(len(found) // 4)
        return found

    def text(self, word: str, shell: Shell) -> str:
        """A word that is neither split nor matched against files, as in an assignment."""
        return self._quoted(_at_home(word, shell), shell).replace(_BREAK, " ")

    def assign(self, word: str, shell: Shell) -> str:
        """Carry out `NAME=value`, and return the name."""
        target, _, value = word.partition("=")
        name = target.removesuffix("+").partition("[")[0]
        before = (shell.get(name) or []) if target != name else []
        if len(value) == 2 and value[0] == PART and self.parts[value[1]][0] == ARRAY:
            values = before + self.fields(split(self.parts[value[1]][1]), shell)
        elif "[" in target:
            values = [*before, self.text(value, shell)]
        else:
            values = ["".join(before[:1]) + self.text(value, shell)]
        self.steps.spend(1 + len(values) // 16 + len(shell.variables) // 64)
        shell.set(name, values)
        return name

    def _names(self, pattern: str, shell: Shell) -> list[str]:
        pattern = pattern.replace(_KEEP, "")
        if GAP not in pattern + shell.cwd and is_wild(pattern):
            matches = expand_names(
                pattern, shell.cwd, self.disk, self.steps, globstar=shell.globstar
            )
            if matches:
                return matches
        return [unescape(pattern)]

    def _pattern(self, word: str, shell: Shell) -> str:
        """The word with its parts filled in, and whatever was quoted escaped."""
        head, *rest = word.split(PART)
        out = [head]
        for piece in filter(None, rest):
            kind, text = self.parts[piece[0]]
            value = self._value(kind, text, shell)
            if kind in (LITERAL, QUOTED):
                vanishes = not value and kind == QUOTED and "@" in self.parts.flatten(text)
                out.append("" if vanishes else _KEEP + escape(value))
            else:
                for blank in " \t\n":
                    value = value.replace(blank, _BREAK)
                out.append(value.replace("\\", "\\\\").replace("{", "\\{").replace("~", "\\~"))
            out.append(piece[1:])
        return "".join(out)

    def _quoted(self, text: str, shell: Shell) -> str:
        head, *rest = text.split(PART)
        numbers = dict.fromkeys(piece[0] for piece in rest if piece)
        values = {number: self._value(*self.parts[number], shell) for number in numbers}
        self.steps.spend(sum(len(values[piece[0]]) for piece in rest if piece) // 1024)
        return head + "".join(values[piece[0]] + piece[1:] for piece in rest if piece)

    def _value(self, kind: str, text: str, shell: Shell) -> str:
        if kind == LITERAL:
            value = text
        elif kind in (QUOTED, INPUT):
            value = self._quoted(text, shell)
        elif kind == PARAMETER:
            value = _BREAK.join(self._parameter(text, shell))
        elif kind in (OPAQUE, ARRAY):
            value = shell.gap(self._quoted(text, shell))
        else:
            value = self._substitute(kind, text, shell)
        self.steps.spend(len(value) // 1024)
        return value

    def _parameter(self, text: str, shell: Shell) -> list[str]:
        rest = text[1:] if text[:1] in ("@", "*") else text.lstrip(_NAME)
        name = text[: len(text) - len(rest)]
        values = shell.get(name)
        index, bracket, after = rest.partition("]")
        if bracket and index in ("[@", "[*"):
            rest = after
        elif bracket and index[:1] == "[" and index[1:].isdecimal():
            rest, values = after, values and values[int(index[1:9]) :][:1]
        elif values and name not in ("@", "*"):
            values = values[:1]
        operator = rest.removeprefix(":")[:1]
        argument = self.text(rest.removeprefix(":")[1:], shell)
        if operator in ("-", "=") and not any(values or ()):
            return [argument]
        if values is None:
            return [shell.gap()]
        if operator in ("", "-", "=", "?"):
            return values
        self.steps.spend(sum(map(len, values)) // 8)
        return [_edited(value, operator, argument) or shell.gap(value) for value in values]


def _edited(value: str, operator: str, argument: str) -> str | None:
    """The value of `${name%argument}` and its kin, or None for a form that is not followed."""
    if GAP in value + argument or len(value + argument) > _MAX_TRIMMED_CHARS:
        return None
    doubled = argument.startswith(operator)
    argument = argument[doubled:]
    if operator == "/" and argument[:1] not in "#%" and not is_wild(argument):
        old, _, new = argument.partition("/")
        return value.replace(old, new, -1 if doubled else 1)
    if operator not in "%#":
        return None
    wildcard = patterns.Wildcard(argument)
    for length in sorted(range(len(value) + 1), reverse=doubled):
        cut = length if operator == "#" else len(value) - length
        removed, kept = (value[:cut], value[cut:])[:: 1 if operator == "#" else -1]
        if wildcard.matches(removed):
            return kept
    return value


def _at_home(word: str, shell: Shell) -> str:
    """Expand a leading `~`, also after the `=` of `of=~/file`."""
    if "~" not in word:
        return word
    name, equals, path = word.partition("=") if is_assignment(word) else ("", "", word)
    user, slash, rest = path.partition("/")
    if user == "~":
        user = "".join(shell.get("HOME") or [shell.gap()])
    elif user[:1] == "~" and user[1:].isascii() and user[1:].isalnum():
        user = os.path.expanduser(user)
    return name + equals + user + slash + rest


_ESCAPES = {ord(char): "\\" + char for char in "\\*?[]{},~"}
_MAX_SEQUENCE = 256
"""A longer one, such as `{1..100000}`, is spelled out only if it ends up in a target."""


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def unescape(pattern: str) -> str:
    return "\\".join(piece.replace("\\", "") for piece in pattern.split("\\\\"))


def _masked(pattern: str) -> str:
    """The pattern at the same length, with its escaped characters out of sight."""
    head, *rest = pattern.replace("\\\\", "__").split("\\")
    return head + "".join("__" + piece[1:] for piece in rest)


def is_wild(pattern: str) -> bool:
    masked = _masked(pattern)
    return "*" in masked or "?" in masked or "]" in masked.partition("[")[2]


def _expand_braces(pattern: str, shell: Shell, steps: Steps) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        word = pending.pop()
        if "{" in word and (choices := _first_choice(word, shell, steps)):
            steps.spend(len(choices))
            pending += reversed(choices)
        else:
            done.append(word)
    return done


def _first_choice(word: str, shell: Shell, steps: Steps) -> list[str]:
    """The word once for each alternative of its first outermost group, if it has one."""
    if "{" not in (masked := _masked(word)):
        return []
    steps.spend(len(word) // 64)
    groups: list[list[int]] = []
    first: tuple[int, int, list[str]] = (len(word), 0, [])
    for at, char in enumerate(masked):
        if char == "{":
            groups.append([at])
        elif char == "," and groups:
            groups[-1].append(at)
        elif char == "}" and groups:
            starts = groups.pop()
            if len(starts) > 1:
                steps.spend((at - starts[0]) // 64)
                ends = [*starts[1:], at]
                choices = [word[start + 1 : end] for start, end in zip(starts, ends, strict=True)]
            else:
                choices = _sequence(word[starts[0] + 1 : min(at, starts[0] + 64)], shell, steps)
            if choices and starts[0] < first[0]:
                first = (starts[0], at + 1, choices)
    steps.spend(len(first[2]) * (len(word) - first[1] + first[0]) // 64)
    return [word[: first[0]] + choice + word[first[1] :] for choice in first[2]]


def _sequence(text: str, shell: Shell, steps: Steps) -> list[str]:
    first, _, rest = text.partition("..")
    last, _, stride = rest.partition("..")
    letters = len(first) == len(last) == 1 and first.isalpha() and last.isalpha()
    try:
        start, end = (ord(first), ord(last)) if letters else (int(first), int(last))
        step = abs(int(stride or 1)) or 1
    except ValueError:
        return []
    values = range(start, end + 1, step) if start <= end else range(start, end - 1, -step)
    width = len(first) if first.startswith("0") else 0

    def spelled() -> list[str]:
        steps.spend(abs(end - start) // step // 16)
        return [escape(chr(value)) if letters else str(value).zfill(width) for value in values]

    is_long = bool(values[_MAX_SEQUENCE:])
    return [shell.unknowns.add(GapSource(shell.cwd, spelled, True))] if is_long else spelled()


def expand_names(
    pattern: str, cwd: str, disk: Disk, steps: Steps, *, globstar: bool = False
) -> list[str]:
    """The existing paths that match, spelled as the shell would."""
    if len(pattern) > MAX_PATH_CHARS:
        raise LimitError(f"it has a pattern of more than {MAX_PATH_CHARS:,} characters")
    found = [""]
    names = pattern.split("/")
    for position, name in enumerate(names, 1):
        slash = "/" if position < len(names) else ""
        if not is_wild(name):
            found = [start + unescape(name) + slash for start in found]
            continue
        if globstar and slash and name in ("**", "***"):
            found = [each for start in found for each in _directories(start, cwd, disk, steps)]
            continue
        wildcard, starts, found = patterns.Wildcard(name), found, []
        for start in starts:
            listing = disk.listing(os.path.join(cwd, start))
            steps.spend(len(listing) // 16)
            found += (
                start + entry + slash
                for entry in listing
                if (name[0] == "." or entry[0] != ".") and wildcard.matches(entry)
            )
    if is_wild(names[-1]):
        return found
    return [path for path in found if os.path.lexists(os.path.join(cwd, path))]


def _directories(start: str, cwd: str, disk: Disk, steps: Steps) -> list[str]:
    """What `start` followed by `**/` stands for: itself, and each visible directory below it."""
    top = os.path.join(cwd, start, "")
    entries = disk.below(top)
    steps.spend(len(entries) // 16)
    below = (path[len(top) :] for path, is_directory in entries if is_directory)
    return [start, *(f"{start}{name}/" for name in below if "/." not in f"/{name}")]
