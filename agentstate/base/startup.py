"""Every start-up trick, each with a fallback to the public API.

A hook is a new process on every event, so imports are most of its cost. The `json` and `sqlite3`
packages spend milliseconds on `re`, `enum` and `datetime` before reaching the compiled modules
that do the work. This module goes to those directly.
"""

from __future__ import annotations

import sys

from agentstate.base.record import FrozenDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3 as sqlite
    from typing import Any

__all__ = ["dump_json", "load_json", "sqlite"]


def _import_sqlite() -> Any:
    """Import `_sqlite3` without `functools`, of which it wants only the statement cache."""
    if "functools" in sys.modules:
        return __import__("_sqlite3")
    cache = __import__("_functools")._lru_cache_wrapper
    stand_in: Any = type(sys)("functools")
    stand_in.lru_cache = lambda size: lambda function: cache(function, size, False, tuple)
    stand_in.lru_cache(1)(len)  # Fail here, not at the first query, if the signature has changed.
    sys.modules["functools"] = stand_in
    try:
        return __import__("_sqlite3")
    finally:
        del sys.modules["functools"]


if not TYPE_CHECKING:
    try:
        sqlite = _import_sqlite()
    except (ImportError, AttributeError, TypeError):
        import sqlite3 as sqlite


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def load_json(text: str) -> Any:
    """`json.loads`. Anything unusual, bad input included, is left to the real one."""
    try:
        stripped = text.strip(" \t\r\n")
        value, end = __import__("_json").make_scanner(_ScannerOptions)(stripped, 0)
        if end == len(stripped):
            return value
    except (ImportError, AttributeError, TypeError, ValueError, StopIteration, SystemError):
        pass
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    import json

    return json.loads(text)


def dump_json(value: object) -> str:
    """Compact `json.dumps`. The result is ASCII, so no locale can damage it."""
    try:
        compiled = __import__("_json")
        quote = compiled.encode_basestring_ascii
        encode = compiled.make_encoder(None, _thaw, quote, None, ":", ",", False, False, True)
    except (ImportError, AttributeError, TypeError):
        import json

        return json.dumps(value, separators=(",", ":"), default=_thaw)
    return "".join(encode(value, 0))


def _thaw(value: object) -> object:
    if isinstance(value, FrozenDict):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
