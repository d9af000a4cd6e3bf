"""Reading other programs' JSON, in which any field may be missing or of the wrong type."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.startup import load_json

MAX_FOREIGN_BYTES = 64 << 20
MAX_EXPORT_BYTES = 1 << 30
_MAX_ID = 200


def load(path: str, kind: type = object, limit: int = MAX_FOREIGN_BYTES) -> Any:
    """A file's JSON, which must be of this kind."""
    if not isinstance(value := parse(read_text(path, limit), path), kind):
        raise InputError(f"{path} does not hold a JSON {'array' if kind is list else 'object'}")
    return value


def parse(text: str, where: str) -> Any:
    try:
        return load_json(text)
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON ({error})") from None


def as_object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError("it is not an object")
    return value


def text(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def check_id(value: object) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= _MAX_ID and value.isprintable()):
        raise InputError(f"its id is not one line of 1 to {_MAX_ID} characters")
    return value


def instant(value: object) -> float | None:
    """An ISO 8601 time, in UTC unless it says otherwise, or seconds since the epoch."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value.strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value, UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    return None
