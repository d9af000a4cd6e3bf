"""Brace expansion and file-name expansion. A backslash keeps the next character literal."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.paths.disk import Disk
    from agentstate.shell.limits import Steps

_ESCAPES = {ord(char): "\\" + char for char in "\\*?[]{},~"}
_MAX_SEQUENCE = 256
"""Of `{1..100000}`, this many are as good as all."""
_MAX_PATTERN_CHARS = 4096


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


def expand_braces(pattern: str, steps: Steps) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        word = pending.pop()
        if "{" in word and len(word) <= _MAX_PATTERN_CHARS and (choices := _first_choice(word)):
            steps.spend(len(choices) * (1 + len(word) // 64))
            pending += reversed(choices)
        else:
            done.append(word)
    return done


def _first_choice(word: str) -> list[str]:
    """The word once for each alternative of its first outermost group, if it has one."""
    groups: list[list[int]] = []
    first: tuple[int, int, list[str]] = (len(word), 0, [])
    for at, char in enumerate(_masked(word)):
        if char == "{":
            groups.append([at])
        elif char == "," and groups:
            groups[-1].append(at)
        elif char == "}" and groups:
            starts = groups.pop()
            if len(starts) > 1:
                ends = [*starts[1:], at]
                choices = [word[start + 1 : end] for start, end in zip(starts, ends, strict=True)]
            else:
                choices = _sequence(word[starts[0] + 1 : min(at, starts[0] + 64)])
            if choices and starts[0] < first[0]:
                first = (starts[0], at + 1, choices)
    return [word[: first[0]] + choice + word[first[1] :] for choice in first[2]]


def _sequence(text: str) -> list[str]:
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
    return [
        escape(chr(value)) if letters else str(value).zfill(width)
        for value in values[:_MAX_SEQUENCE]
    ]


def expand_names(pattern: str, cwd: str, disk: Disk, steps: Steps) -> list[str]:
    """The existing paths that match, spelled as the shell would."""
    if len(pattern) > _MAX_PATTERN_CHARS:
        return []
    from agentstate.paths.patterns import Wildcard

    found = [""]
    names = pattern.split("/")
    for position, name in enumerate(names, 1):
        slash = "/" if position < len(names) else ""
        if not is_wild(name):
            found = [start + unescape(name) + slash for start in found]
            continue
        wildcard, starts, found = Wildcard(name), found, []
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
