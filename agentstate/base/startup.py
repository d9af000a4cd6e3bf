"""Every start-up trick, each with a fallback to the public API.

A hook is a new process on every event, so imports are most of its cost. The `json`, `sqlite3` and
tree-sitter packages spend milliseconds on `re`, `enum` and `typing` before reaching the compiled
modules that do the work. This module goes to those directly.

Tricks that other code in the process could notice are turned on only by our own entry points.
"""

from __future__ import annotations

import builtins
import marshal
import os
import sys

from agentstate.base.lazy import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from tree_sitter import Parser

FrozenDict = type(type.__dict__)
"""`types.MappingProxyType`, without the import."""

is_hurried = False
"""Whether this process runs no code but ours. It then skips what only annotations need."""

_PYC = f".{sys.implementation.cache_tag}.pyc"
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_bash: list[tuple[Any, Any]] = []
"""tree-sitter's `Parser` class and the Bash grammar, once they are loaded."""


def hurry() -> None:
    """Tune a process that runs nothing but our hook."""
    global is_hurried
    is_hurried = True
    import_quickly()


def import_quickly() -> None:
    """Load our own modules by a shorter way, in a process that imports on one thread at a time."""
    if hasattr(sys.modules.get("_frozen_importlib_external"), "MAGIC_NUMBER"):
        vars(builtins)["__import__"] = _import


_general_import = builtins.__import__


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> ModuleType:
    """`from agentstate.x import y` without the general machinery's locks, in half its time."""
    if (
        fromlist
        and name.startswith("agentstate")
        and (module := sys.modules.get(name) or _load(name))
    ):
        for each in fromlist:
            if not hasattr(module, each) and not _load(f"{name}.{each}"):
                break
        else:
            return module
    return _general_import(name, globals, locals, fromlist, level)


def _load(name: str) -> ModuleType | None:
    """One of our modules, straight from its bytecode. None unless that is there and current."""
    above, _, leaf = name.rpartition(".")
    parent = sys.modules.get(above) or (_load(above) if above else None)
    if name in sys.modules or not hasattr(parent, "__path__"):
        return sys.modules.get(name)
    top = vars(parent)["__path__"][0]
    for directory, stem in ((top, leaf), (f"{top}{os.sep}{leaf}", "__init__")):
        source = f"{directory}{os.sep}{stem}.py"
        if code := _bytecode(source, f"{directory}/__pycache__/{stem}{_PYC}"):
            module = sys.modules[name] = type(sys)(name)
            module.__file__ = source
            if stem == "__init__":
                module.__path__ = [directory]
            try:
                exec(code, vars(module))
            except BaseException:
                del sys.modules[name]
                raise
            setattr(parent, leaf, module)
            return module
    return None


def _bytecode(source: str, compiled: str) -> Any:
    try:
        status, descriptor = os.stat(source), os.open(compiled, _READ)
    except OSError:
        return None
    data = os.read(descriptor, 4 * status.st_size + 4096)
    os.close(descriptor)
    magic = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
    stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | status.st_size << 64
    try:  # The header is that of PEP 552.
        return data[:16] == magic + stamp.to_bytes(12, "little") and marshal.loads(data[16:])
    except (EOFError, ValueError):
        return None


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


def import_click() -> None:
    """Load click without `gettext` and `uuid`, and put off `inspect`. No option may take a UUID."""
    english: dict[str, object] = {
        "gettext": str,
        "ngettext": lambda one, many, number: one if number == 1 else many,
    }
    inspect: dict[str, object] = {
        "__getattr__": lambda name: load(f"inspect:{name}"),
        "cleandoc": lambda text: load("inspect:cleandoc")(text) if "\n" in text else text,
    }
    try:
        with _StandIns(gettext=english, uuid={"UUID": object}, inspect=inspect):
            load("click:Command")
    except (ImportError, AttributeError, RecursionError):
        pass  # Whoever imports it next does so in the usual way.


def sha256(data: bytes) -> str:
    """A digest in hexadecimal. `hashlib` would load all of OpenSSL for it."""
    try:
        new = load("_sha256:sha256" if sys.version_info < (3, 12) else "_sha2:sha256")
    except ImportError:
        new = load("hashlib:sha256")
    return str(new(data).hexdigest())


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
