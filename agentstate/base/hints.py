"""The names that annotations use, for modules that a hook loads and that postpone annotations.

`typing` and `collections` are too slow for a hook to import. So a hurried process takes the
collections' classes from the module that `os` has loaded already, and placeholders for the rest.
"""

from agentstate.base import startup

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
    from typing import Any, Self
else:
    from _collections_abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

    Any = Self = object

__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Callable",
    "Collection",
    "Iterable",
    "Iterator",
    "Mapping",
    "Self",
    "Sequence",
]
