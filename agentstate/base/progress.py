"""How far slow work has got, for a front end that shows it."""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)


def counted(items: Collection[_Item], noun: str) -> Iterator[_Item]:
    """The items, each announced as in `worktree 3 of 30`."""
    tell = listener.get()
    for number, item in enumerate(items, 1):
        if tell:
            tell(f"{noun} {number:,} of {len(items):,}")
        yield item
