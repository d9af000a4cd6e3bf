"""The names that annotations use, for modules that a hook loads and that postpone annotations.

`typing` and `collections` are too slow for a hook to import. So a hurried process has placeholders,
which serve in annotations and aliases, but not in `isinstance`.
"""

from agentstate.base import startup

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
    from typing import Any, Final, Literal, Protocol, Self
else:
    Callable = Collection = Iterable = Iterator = Literal = Mapping = Sequence = tuple
    Any = Final = Protocol = Self = object

__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Callable",
    "Collection",
    "Final",
    "Iterable",
    "Iterator",
    "Literal",
    "Mapping",
    "Protocol",
    "Self",
    "Sequence",
]
