"""Matching the start of a command on whole words, for tiers and holds."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from agentstate.shell.script import Command

_MAX_BUNDLE = 3
_INTERPRETERS = ("python", "node", "ruby", "sh", "bash", "zsh", "source", ".")
_PLAIN_FLAGS = ("-u", "-B", "-O", "-I", "-x", "-eu", "-ex", "-eux")
"""An interpreter's options that take no value and leave the next word a script."""


class Commands:
    """A call's commands, to be looked up by prefix."""

    def __init__(self, commands: Iterable[Command]) -> None:
        self._by_program: dict[str, list[tuple[Sequence[str], Command]]] = {}
        for command in commands:
            for words in () if _only_shows_help(command.words) else _spellings(command.words):
                self._by_program.setdefault(words[0], []).append((words, command))

    def starting_with(self, pattern: str) -> Iterator[Command]:
        if self._by_program and (given := split(pattern)):
            prefix = _spellings(given)[-1]
            for words, command in self._by_program.get(prefix[0], ()):
                if _starts(words, prefix):
                    yield command


def _only_shows_help(words: Sequence[str]) -> bool:
    return len(words) > 1 and words[-1] == "--help" and not _is_option(words[-2])


def _spellings(words: Sequence[str]) -> list[Sequence[str]]:
    """`python3 tools/deploy.py now` is `python tools/deploy.py now`, and also `deploy.py now`."""
    from agentstate.shell.programs import bare_name, unversioned

    program, *arguments = unversioned(bare_name(words[0])), *words[1:]
    found: list[Sequence[str]] = [(program, *arguments)]
    if program in _INTERPRETERS:
        for place, word in enumerate(arguments):
            if not word.startswith("-"):
                found.append((bare_name(word), *arguments[place + 1 :]))
            if word not in _PLAIN_FLAGS:
                break
    return found


def split(pattern: str) -> list[str]:
    """A pattern's words. Quotes group, as in a shell."""
    if "'" not in pattern and '"' not in pattern:
        return pattern.split()
    words, quote = [""], ""
    for char in pattern:
        if char == quote or (not quote and char in "'\""):
            quote = "" if quote else char
        elif char.isspace() and not quote:
            words.append("")
        else:
            words[-1] += char
    return [word for word in words if word]


def _starts(words: Sequence[str], prefix: Sequence[str]) -> bool:
    """Whether a command has the prefix's operands first, and its options anywhere."""
    options = [word for word in words[1:] if _is_option(word)]
    if not all(_has_option(options, word) for word in prefix[1:] if _is_option(word)):
        return False
    wanted = [word for word in reversed(prefix[1:]) if not _is_option(word)]
    if words[0] == "make":  # Its targets and variables come in any order.
        pairs = zip(words, words[1:], strict=False)  # noqa: RUF007
        targets = [word for before, word in pairs if before not in ("-C", "-f") or before in prefix]
        return all(any(_is_operand(word, each) for word in targets) for each in wanted)
    for before, word in zip(words, words[1:], strict=False):  # noqa: RUF007
        if not wanted:
            break
        may_be_a_value = _is_option(before) and "=" not in before and before[:5] != "--no-"
        if _is_operand(word, wanted[-1]):
            wanted.pop()
        elif not _is_option(word) and not may_be_a_value:
            return False
    return not wanted


def _is_operand(word: str, wanted: str) -> bool:
    return word == wanted or (wanted.endswith("=") and word.startswith(wanted))


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _has_option(options: list[str], wanted: str) -> bool:
    """`-rf` is also `-fr` and `-r -f`."""
    if any(option == wanted or option.startswith(wanted.rstrip("=") + "=") for option in options):
        return True
    letters = "".join(option for option in options if option[1:].isalpha())
    short = wanted[1:].isalpha() and len(wanted) <= 1 + _MAX_BUNDLE
    return short and all(letter in letters for letter in wanted[1:])
