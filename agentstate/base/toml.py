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


def parse(text: str) -> dict[str, Any]:
    """Raises `ValueError`, which names the fault but not the file."""
    import re
    import tomllib

    try:
        if re.search(_DEEP_KEY, text):  # tomllib's time grows with the square of a key's parts.
            raise RecursionError
        document = tomllib.loads(text)
        _check_depth(document, MAX_DEPTH)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    return document


def explain(path: str, error: OSError | ValueError) -> str:
    """Why a file could not be read or parsed."""
    if isinstance(error, InputError):
        return str(error)
    return f"{path}: {getattr(error, 'strerror', None) or error}"


def _parse(path: str) -> tuple[dict[str, Any], str | None]:
    try:
        return _plain(parse(read_text(path))), None
    except (OSError, ValueError) as error:
        return {}, explain(path, error)


def _check_depth(value: object, allowed: int) -> None:
    if allowed < 0:
        raise RecursionError
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, allowed - 1)


def _plain(value: Any) -> Any:
    """The value with dates as text, which the cache can hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value if isinstance(value, (str, int, float)) else value.isoformat()
