"""The types of a record's fields. Each carries the check that a peer's value must pass."""

import re
from collections.abc import Callable
from typing import Annotated, TypeVar

from agentstate.base import ids
from agentstate.base.errors import InputError
from agentstate.broadcasts import drafts, holds, targets

T = TypeVar("T")

MAX_HOST = 64
_MAX_WORD = 8192
_LAST_INSTANT = 10**11
"""In the year 5138, which every platform can still print."""


def text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError("it must be text")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError("it is not valid Unicode") from None
    return value


def word(value: object) -> str:
    found = text(value)
    if not 0 < len(found) <= _MAX_WORD or "\0" in found:
        raise InputError(f"it must be 1 to {_MAX_WORD} characters")
    return found


def host(value: object) -> str:
    name = text(value)
    if not (0 < len(name) <= MAX_HOST and all(char.isalnum() or char in "._-" for char in name)):
        raise InputError(f"it must be 1 to {MAX_HOST} letters, digits and ._-")
    return name


def identifier(value: object) -> str:
    found = text(value)
    if not re.fullmatch(ids.PATTERN, found):
        raise InputError("it must be 1 to 40 small letters, digits and dashes")
    return found


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError("it must be true or false")
    return value


def integer(value: object) -> int:
    if type(value) is not int or abs(value) >= 2**62:
        raise InputError("it must be a whole number")
    return value


def instant(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError("it must be a time")
    if not -_LAST_INSTANT < value < _LAST_INSTANT:
        raise InputError("it must be a time")
    return float(value)


def one_of(*choices: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if text(value) not in choices:
            raise InputError(f"it must be one of {', '.join(choices)}")
        return text(value)

    return check


def optional(check: Callable[[object], T]) -> Callable[[object], T | None]:
    return lambda value: None if value is None else check(value)


def several(check: Callable[[object], T], limit: int) -> Callable[[object], tuple[T, ...]]:
    def check_each(value: object) -> tuple[T, ...]:
        if not isinstance(value, list) or len(value) > limit:
            raise InputError(f"it must be a list of up to {limit} items")
        return tuple(map(check, value))

    return check_each


def _target(value: object) -> str:
    """A kind of target that only a newer release knows is kept, and matches nobody."""
    found = text(value)
    if not found or "\n" in found or len(found) > 2 * targets.MAX_LENGTH:
        raise InputError("each target must be one line")
    return found


def _label(value: object) -> str | None:
    return drafts.check_label(text(value), "label")


def _holds(value: object) -> tuple[str, ...]:
    return holds.check(several(text, holds.MAX_RULES)(value))


Flag = Annotated[bool, flag]
Integer = Annotated[int, integer]
Id = Annotated[str, identifier]
Ids = Annotated[tuple[str, ...], several(identifier, 100)]
Host = Annotated[str, host]
Text = Annotated[str, text]
Word = Annotated[str, word]
MaybeWord = Annotated[str | None, optional(word)]
Time = Annotated[float, instant]
MaybeTime = Annotated[float | None, optional(instant)]
Message = Annotated[str, lambda value: drafts.check_message(text(value))]
Severity = Annotated[str, lambda value: drafts.check_severity(text(value))]
Channel = Annotated[str | None, optional(lambda value: drafts.check_channel(text(value)))]
Label = Annotated[str | None, optional(_label)]
Targets = Annotated[tuple[str, ...], several(_target, 2 * targets.MAX_TARGETS)]
Holds = Annotated[tuple[str, ...], _holds]
