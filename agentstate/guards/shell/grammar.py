"""Loading tree-sitter's Bash parser quickly, with a fallback to the public API.

Its two packages import `typing`, `importlib.resources`, `re` and `enum`, which together take
longer than the rest of a hook. Parsing needs only the compiled module inside each.
"""

from __future__ import annotations

import sys
import time

from agentstate.guards.limits import MAX_PARSE_SECONDS, LimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tree_sitter import Node, Parser

_UNUSED = {"re": "compile", "enum": "IntEnum"}
"""What the binding looks up as it loads, for queries and logging."""
_CHUNK = 512
_parsers: list[Parser] = []


def parse(source: bytes) -> Node:
    if not _parsers:
        try:
            _parsers.append(_from_compiled_modules())
        except (ImportError, AttributeError, TypeError, SystemError):
            _parsers.append(_from_packages())
    deadline = time.process_time() + MAX_PARSE_SECONDS

    def chunk(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.process_time() < deadline else b""

    tree = _parsers[0].parse(source if len(source) <= _CHUNK else chunk)
    if time.process_time() >= deadline:
        raise LimitError(f"parsing it takes more than {MAX_PARSE_SECONDS} s")
    return tree.root_node


def _from_packages() -> Parser:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _from_compiled_modules() -> Parser:
    absent = [name for name in _UNUSED if name not in sys.modules]
    for name in absent:
        sys.modules[name] = type(sys)(name)
        setattr(sys.modules[name], _UNUSED[name], lambda *_, **__: object())
    try:
        core, bash = _binding("tree_sitter"), _binding("tree_sitter_bash")
    finally:
        for name in absent:
            del sys.modules[name]
    parser: Parser = core.Parser(core.Language(bash.language()))
    return parser


def _binding(package: str) -> Any:
    """A private copy, so that whoever imports the package later gets a complete one."""
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    finder = __import__("_frozen_importlib_external").PathFinder
    spec = finder.find_spec(name, finder.find_spec(package).submodule_search_locations)
    module = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)
    return module
