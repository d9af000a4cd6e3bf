"""Reading the TOML files that users write."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.files import cached, read_text
from agentstate.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_DEPTH = 32
_KEY_PART = r"""[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_DEPTH + 1}}}"


class Document(Record):
    """A TOML file. One that is missing has no data; one that cannot be read also has an error."""

    path: str
    data: dict[str, Any]
    error: str | None = None


def load(home: str, path: str) -> Document:
    data, error = cached(home, path, _parse) or ({}, None)
    return Document(path, data, error)


def _parse(path: str) -> tuple[dict[str, Any], str | None]:
    import re
    import tomllib

    try:
        text = read_text(path)
        if re.search(_DEEP_KEY, text):  # tomllib's time grows with the square of a key's parts.
            raise RecursionError
        return _plain(tomllib.loads(text), MAX_DEPTH), None
    except InputError as error:
        return {}, str(error)
    except RecursionError:
        return {}, f"{path}: nested more than {MAX_DEPTH} levels deep"
    except (OSError, ValueError) as error:
        return {}, f"{path}: {getattr(error, 'strerror', None) or error}"


def _plain(value: Any, depth: int) -> Any:
    """The value with dates as text, which the cache can hold."""
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, depth - 1) for item in value]
    return value if isinstance(value, (str, int, float)) else value.isoformat()
