"""Matching the start of a command on whole words, for tiers and holds."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_MAX_BUNDLE = 3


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


def starts(words: Sequence[str], prefix: Sequence[str]) -> bool:
    """Whether a command has the prefix's program, its operands first, and its options anywhere."""
    if not prefix or words[0] != (prefix[0].rpartition("/")[2] or prefix[0]):
        return False
    options = [word for word in words[1:] if _is_option(word)]
    if not all(_has_option(options, word) for word in prefix[1:] if _is_option(word)):
        return False
    wanted = [word for word in reversed(prefix[1:]) if not _is_option(word)]
    for before, word in zip(words, words[1:], strict=False):  # noqa: RUF007
        if not wanted:
            break
        may_be_a_value = _is_option(before) and "=" not in before
        if word == wanted[-1] or (wanted[-1].endswith("=") and word.startswith(wanted[-1])):
            wanted.pop()
        elif not _is_option(word) and not may_be_a_value:
            return False
    return not wanted


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _has_option(options: list[str], wanted: str) -> bool:
    """`-rf` is also `-fr` and `-r -f`."""
    if any(option == wanted or option.startswith(wanted.rstrip("=") + "=") for option in options):
        return True
    letters = "".join(option for option in options if option[1:].isalpha())
    short = wanted[1:].isalpha() and len(wanted) <= 1 + _MAX_BUNDLE
    return short and all(letter in letters for letter in wanted[1:])


def names_tool(pattern: str, tool: str) -> bool:
    """An exact name, or a prefix that ends in `*`."""
    return tool.startswith(pattern[:-1]) if pattern.endswith("*") else tool == pattern
