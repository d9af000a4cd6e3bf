"""Every start-up trick, each with a fallback to the public API.

A hook is a new process on every event, so imports are most of its cost. The `json` and `sqlite3`
packages spend milliseconds on `re`, `enum` and `datetime` before reaching the compiled modules
that do the work. This module goes to those directly.
"""

from __future__ import annotations

import marshal
import os
import sys

from agentstate.base.record import FrozenDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3 as sqlite
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

__all__ = ["dump_json", "hurry", "load_json", "sqlite"]


def hurry() -> None:
    """Tune a process that is about to answer one event and exit."""
    __import__("gc").disable()
    if hasattr(sys.modules.get("_frozen_importlib_external"), "MAGIC_NUMBER"):
        sys.meta_path.insert(0, _OwnBytecode())


class _OwnBytecode:
    """Imports our modules straight from their bytecode, in half the general machinery's time.

    Unless the bytecode is there and current, it stands aside for that machinery.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> Any:
        if not (path and name.startswith("agentstate.")):
            return None
        leaf = name.rpartition(".")[2]
        for directory, stem in ((path[0], leaf), (f"{path[0]}{os.sep}{leaf}", "__init__")):
            source = f"{directory}{os.sep}{stem}.py"
            compiled = f"{directory}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
            try:
                status = os.stat(source)
                with open(compiled, "rb", buffering=0) as file:
                    data = file.readall()
            except OSError:
                continue
            magic = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
            stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | status.st_size << 64
            if data[:16] == magic + stamp.to_bytes(12, "little"):  # The header of PEP 552.
                spec_type: Any = type(__spec__)
                spec = spec_type(name, self, origin=source, loader_state=data)
                spec.submodule_search_locations = [directory] if stem == "__init__" else None
                return spec
        return None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__file__ = spec.origin
        exec(marshal.loads(spec.loader_state[16:]), vars(module))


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
