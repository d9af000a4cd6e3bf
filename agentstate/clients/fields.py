"""Reading a payload, in which any field may be missing or of the wrong type."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.record import FrozenDict
from agentstate.base.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_MAX_WORD = 4096


def text(source: Mapping[str, Any], key: str) -> str | None:
    """A string that is not empty."""
    value = source.get(key)
    return value if value and isinstance(value, str) else None


def word(source: Mapping[str, Any], key: str) -> str | None:
    """An id, a name or a path, in a form that SQLite and the filesystem both accept."""
    value = text(source, key)
    if value is None or (value.isascii() and "\0" not in value and len(value) <= _MAX_WORD):
        return value
    return encodable(value[:_MAX_WORD].replace("\0", "?"))


def session_id(payload: Mapping[str, Any]) -> str:
    if found := word(payload, "session_id"):
        return found
    raise InputError("the client's payload has no session_id")


def mapping(source: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value: Any = source.get(key)
    return value if hasattr(value, "keys") else FrozenDict({})


def objects(source: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    """The objects in a list."""
    value = source.get(key)
    items = value if isinstance(value, (list, tuple)) else ()
    return [item for item in items if hasattr(item, "keys")]
