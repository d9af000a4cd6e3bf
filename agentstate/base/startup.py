"""Every start-up trick, each with a fallback to the public API.

A hook is a new process on every event, so imports are most of its cost. The `json`, `sqlite3` and
tree-sitter packages spend milliseconds on `re`, `enum` and `typing` before reaching the compiled
modules that do the work. This module goes to those directly.

Tricks that other code in the process could notice wait for `hurry`, which only our own hook calls.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

    from tree_sitter import Parser

FrozenDict = type(type.__dict__)
"""`types.MappingProxyType`, without the import."""

is_hurried = False
"""Whether this process runs no code but ours. It then skips what only annotations need."""

_bash: list[tuple[Any, Any]] = []
"""tree-sitter's `Parser` class and the Bash grammar, once they are loaded."""


def hurry() -> None:
    """Tune a process that runs nothing but our hook."""
    global is_hurried
    is_hurried = True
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


class _StandIns:
    """Puts modules that hold only these names in the place of slow ones, for one import."""

    def __init__(self, **modules: dict[str, object]) -> None:
        self._modules = {name: each for name, each in modules.items() if name not in sys.modules}

    def __enter__(self) -> None:
        for name, contents in self._modules.items():
            sys.modules[name] = type(sys)(name)
            vars(sys.modules[name]).update(contents)

    def __exit__(self, *_: object) -> None:
        for name in self._modules:
            del sys.modules[name]


def import_sqlite() -> Any:
    """`sqlite3`, or in a hurry its compiled half, which wants `functools` only for one cache."""
    if is_hurried:
        try:
            from _functools import _lru_cache_wrapper  # type: ignore[import-not-found]

            def lru_cache(size: int) -> Any:
                return lambda function: _lru_cache_wrapper(function, size, False, tuple)

            lru_cache(1)(len)  # Fail here, not at the first query, if the signature has changed.
            with _StandIns(functools={"lru_cache": lru_cache}):
                import _sqlite3
            return _sqlite3
        except (ImportError, AttributeError, TypeError):
            pass
    import sqlite3

    return sqlite3


def bash_parser() -> Parser:
    """A new parser each time, since one cannot be shared between threads."""
    if is_hurried and not _bash:
        try:
            # The binding looks these up as it loads, for queries and logging, which we never use.
            unused = lambda *_, **__: object()  # noqa: E731
            with _StandIns(re={"compile": unused}, enum={"IntEnum": unused}):
                core, bash = _binding("tree_sitter"), _binding("tree_sitter_bash")
            _bash.append((core.Parser, core.Language(bash.language())))
        except (ImportError, AttributeError, KeyError, TypeError, SystemError):
            pass
    if not _bash:
        import tree_sitter
        import tree_sitter_bash

        _bash.append((tree_sitter.Parser, tree_sitter.Language(tree_sitter_bash.language())))
    make, language = _bash[0]
    parser: Parser = make(language)
    return parser


def _binding(package: str) -> Any:
    """A package's compiled module, as a private copy that leaves the package importable."""
    name = f"{package}._binding"
    finder = sys.modules["_frozen_importlib_external"].PathFinder
    spec = finder.find_spec(name, finder.find_spec(package).submodule_search_locations)
    module = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)
    return module


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_constant = float
    parse_int = int


def load_json(text: str) -> Any:
    """`json.loads`. Anything unusual, bad input included, is left to the real one."""
    try:
        from _json import make_scanner

        options: Any = _ScannerOptions
        value, end = make_scanner(options)(text, 0)
        if not text[end:].strip(" \t\r\n"):
            return value
    except (ImportError, AttributeError, TypeError, ValueError, StopIteration, SystemError):
        pass
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    import json

    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dump_json(value: object) -> str:
    """Compact `json.dumps`. The result is ASCII, so no locale can damage it."""
    try:
        from _json import encode_basestring_ascii as quote
        from _json import make_encoder

        encode = make_encoder(None, _thaw, quote, None, ":", ",", False, False, True)
    except (ImportError, AttributeError, TypeError):
        import json

        return json.dumps(value, separators=(",", ":"), default=_thaw)
    return "".join(encode(value, 0))


def _thaw(value: object) -> object:
    if isinstance(value, FrozenDict):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
