"""Every start-up trick, each with a fallback to the public API.

A hook is a new process on every event, so imports are most of its cost. The `json`, `sqlite3` and
tree-sitter packages spend milliseconds on `re`, `enum` and `typing` before reaching the compiled
modules that do the work. This module goes to those directly. It is loaded before `os` and
`__future__`, since it has tricks for both.

Tricks that other code in the process could notice are turned on only by our own entry points.
"""

import builtins
import marshal
import sys

if sys.platform == "win32":
    import nt as system
else:
    import posix as system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from tree_sitter import Parser

FrozenDict = type(type.__dict__)
"""`types.MappingProxyType`, without the import."""

is_hurried = False
"""Whether this process runs no code but ours. It then skips what only annotations need."""

_TAG = sys.implementation.cache_tag
_READ = system.O_RDONLY | getattr(system, "O_BINARY", 0)
_SEPARATOR = "\\" if sys.platform == "win32" else "/"
_PACKAGE_FILE = f"{_SEPARATOR}__init__.py"
_ROOT = __file__.rpartition("agentstate")[0]
_PUT_OFF = {"json", "pathlib", "psutil", "shutil", "socket", "tempfile"}
"""After `import x` at the top of one of our modules, each of these loads at its first use."""
_bundles: "dict[str, _Bundle]" = {}
"""The bundle that each module is in, if any."""
_machinery: "Any" = sys.modules.get("_frozen_importlib_external")
_general_import = builtins.__import__
_bash: "list[tuple[Any, Any]]" = []
"""tree-sitter's `Parser` class and the Bash grammar, once they are loaded."""


def hurry(**bundles: str) -> None:
    """Tune a process that runs nothing but our hook."""
    global is_hurried
    is_hurried = True
    bytes(1 << 21)  # Having freed a block this large, glibc reuses smaller ones and maps no more.
    if sys.platform != "win32":
        sys.setdlopenflags(system.RTLD_LAZY)
        if "os" not in sys.modules:
            _import_os()
    import_quickly(**bundles)


def _import_os() -> None:
    """Load `os` without the collections' abstract classes, which are over half of its cost.

    Only `os.environ` derives from them, so it becomes a plain dict. Nothing may then count on a
    change to it reaching a child process.
    """
    classes: dict[str, object] = {
        "Mapping": dict,
        "MutableMapping": object,
        "_check_methods": lambda *given: _Later("_collections_abc")._check_methods(*given),
    }
    try:
        with _StandIns(_collections_abc=classes):
            import os
    except (ImportError, AttributeError, TypeError):
        return  # Whoever imports it next does so in the usual way.
    codec = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
    raw = system.environ
    decoded = {name.decode(*codec): value.decode(*codec) for name, value in raw.items()}
    vars(os).update(environ=decoded, environb=raw)


def import_quickly(**bundles: str) -> None:
    """Load our own modules by a shorter way, in a process that imports on one thread at a time.

    Each bundle names modules that are mostly used together. Their bytecode is kept in one file,
    which loads faster, since the names that they share are decoded once.
    """
    if hasattr(_machinery, "MAGIC_NUMBER"):
        for title, names in bundles.items():
            _bundles.update(dict.fromkeys((bundle := _Bundle(title, names)).names, bundle))
        vars(builtins)["__import__"] = _import


class _Future:
    """`from __future__ import annotations` has done its work by the time that it runs."""

    annotations = None


class _Later:
    """Stands for a slow library, which is imported when something is asked of it."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, attribute: str) -> "Any":
        return getattr(_general_import(self.__name__), attribute)


def _is_ours(scope: "Any") -> bool:
    """Whether an import is at the top of one of our modules."""
    return bool(scope and scope.get("__name__", "").startswith("agentstate."))


def _import(
    name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (), level: int = 0
) -> object:
    """`from agentstate.x import y`, without the general machinery's searches and locks.

    No module runs until something is asked of it: not `y` if it is one, and not its package.
    """
    if fromlist and name[:10] == "agentstate":
        if module := sys.modules.get(name) or _declare(name):
            if "__path__" in (known := module.__dict__):
                for each in fromlist:
                    if each not in known and each.islower():  # macOS finds `State` in state.py.
                        _declare(f"{name}.{each}")
            return module
    elif name == "__future__" and fromlist == ("annotations",):
        return _Future
    elif name in _PUT_OFF and not (fromlist or name in sys.modules) and _is_ours(locals):
        return _Later(name)
    return _general_import(name, globals, locals, fromlist, level)


def _declare(name: str) -> "ModuleType | None":
    """One of our modules, if it has a source file. Its code runs when an attribute is missed."""
    if name in sys.modules:
        return sys.modules[name]
    above, _, leaf = name.rpartition(".")
    if not (above and (parent := _declare(above)) and (source := _source_of(name))):
        return None
    module = sys.modules[name] = parent.__dict__[leaf] = type(sys)(name)
    known = module.__dict__

    def first_use(attribute: str) -> object:
        del known["__getattr__"]
        try:
            bundled = name in _bundles and _bundles[name].code(source)
            exec(bundled or source.code(), known)
        except BaseException:
            known["__getattr__"] = first_use
            raise
        return getattr(module, attribute)

    known.update(__file__=source.path, __getattr__=first_use)
    if source.path.endswith(_PACKAGE_FILE):
        known["__path__"] = [source.path.removesuffix(_PACKAGE_FILE)]
    return module


class _SourceFile:
    """The file of one of our modules. Raises OSError if there is none."""

    def __init__(self, name: str, path: str) -> None:
        self.name, self.path, self._status = name, path, system.stat(path)
        self.version = name, self._status.st_mtime_ns, self._status.st_size

    def code(self) -> "Any":
        directory, _, file = self.path.rpartition(_SEPARATOR)
        stamp = (int(self._status.st_mtime) & 0xFFFFFFFF) << 32 | self._status.st_size << 64
        header = _machinery.MAGIC_NUMBER + stamp.to_bytes(12, "little")  # That of PEP 552.
        cached = _unmarshal(f"{directory}/__pycache__/{file[:-3]}.{_TAG}.pyc", header)
        return cached or _machinery.SourceFileLoader(self.name, self.path).get_code(self.name)

    def lean_code(self) -> object:
        """The same without docstrings, annotations, and the imports that only those need."""
        import ast

        with open(self.path, "rb") as file:
            tree = ast.parse(file.read(), self.path)
        for node in ast.walk(tree):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                node.returns = None
            elif isinstance(node, ast.AnnAssign):  # A record still needs the field's name.
                node.annotation = ast.copy_location(ast.Constant(None), node)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for node in tree.body:
            if isinstance(node, ast.ImportFrom):
                node.names = [each for each in node.names if each.asname or each.name in used]
        tree.body = [node for node in tree.body if getattr(node, "names", True)]
        return compile(tree, self.path, "exec")


def _source_of(name: str) -> "_SourceFile | None":
    stem = _ROOT + name.replace(".", _SEPARATOR)
    paths = (f"{stem}.py", stem + _PACKAGE_FILE)
    for path in paths if name.count(".") > 1 else reversed(paths):  # The likelier comes first.
        try:
            return _SourceFile(name, path)
        except OSError:
            continue
    return None


class _Bundle:
    """The bytecode of several modules, which is cached and renewed as that of one is."""

    def __init__(self, title: str, names: str) -> None:
        self.names = [f"agentstate.{name}" for name in names.split()]
        self._path = f"{_ROOT}agentstate/__pycache__/{title}.{_TAG}.bundle"
        self._codes: dict[object, object] | None = None

    def code(self, source: _SourceFile) -> "Any":
        if self._codes is None:
            self._codes = _unmarshal(self._path, _machinery.MAGIC_NUMBER) or {}
        if source.version not in self._codes and self._can_be_saved():
            sources = filter(None, map(_source_of, self.names))
            kept = self._codes.get
            self._codes = {each.version: kept(each.version) or each.lean_code() for each in sources}
            data = _machinery.MAGIC_NUMBER + marshal.dumps(self._codes)
            _machinery.SourceFileLoader(source.name, source.path).set_data(self._path, data)
        return self._codes.pop(source.version, None)  # Its memory then serves what loads next.

    def _can_be_saved(self) -> bool:
        directory = self._path.rpartition("/")[0]
        return not sys.dont_write_bytecode and system.access(directory, system.W_OK)


def _unmarshal(path: str, header: bytes) -> "Any":
    """What a file holds after this header. None if it is missing, stale or damaged."""
    try:
        descriptor = system.open(path, _READ)
        try:
            data = system.read(descriptor, system.fstat(descriptor).st_size)
        finally:
            system.close(descriptor)
        return marshal.loads(memoryview(data)[len(header) :]) if data.startswith(header) else None
    except (OSError, EOFError, ValueError, TypeError):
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


def import_sqlite() -> "Any":
    """`sqlite3`, or in a hurry its compiled half, which wants `functools` only for one cache."""
    if builtins.__import__ is not _general_import:
        try:
            from _functools import _lru_cache_wrapper  # type: ignore[import-not-found]

            def lru_cache(size: int) -> "Any":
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
    """Load click without `gettext`, and put off `inspect`. No option may take a UUID or a date."""
    english: dict[str, object] = {
        "gettext": str,
        "ngettext": lambda one, many, number: one if number == 1 else many,
    }
    inspect: dict[str, object] = {
        "__getattr__": _Later("inspect").__getattr__,
        "cleandoc": lambda text: _Later("inspect").cleandoc(text) if "\n" in text else text,
    }
    try:
        unused: dict[str, object] = {"UUID": object, "datetime": object}
        with _StandIns(gettext=english, inspect=inspect, uuid=unused, datetime=unused):
            import click  # noqa: F401
    except (ImportError, AttributeError, RecursionError):
        pass  # Whoever imports it next does so in the usual way.


def sha1(data: bytes = b"") -> "Any":
    """A hash object, for git's names of blobs."""
    return _hash("_sha1", "sha1")(data, usedforsecurity=False)


def sha256(data: bytes) -> str:
    """A digest in hexadecimal."""
    module = "_sha256" if sys.version_info < (3, 12) else "_sha2"
    return str(_hash(module, "sha256")(data).hexdigest())


def blake2b(data: bytes, size: int) -> str:
    """A digest of `size` bytes, in hexadecimal."""
    return str(_hash("_blake2", "blake2b")(data, digest_size=size).hexdigest())


def _hash(module: str, name: str) -> "Any":
    """Python's own, since `hashlib` would load OpenSSL, which takes 2 ms and 4 MB."""
    try:
        return getattr(_Later(module), name)
    except ImportError:
        return getattr(_Later("hashlib"), name)


def bash_parser() -> "Parser":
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


def _binding(package: str) -> "Any":
    """A package's compiled module, as a private copy that leaves the package importable."""
    name = f"{package}._binding"
    places = [f"{top}/{package}" for top in reversed(sys.path)]  # Our launcher puts libraries last.
    spec = _machinery.PathFinder.find_spec(name, places)
    module = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)
    return module


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_constant = float
    parse_int = int


def load_json(text: str) -> "Any":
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
