"""Work that waits until it is needed: importing by name, and properties that are computed once."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as cached_property
    from typing import Any
else:

    class cached_property:
        """Like that of `functools`, which is too slow for a hook to import."""

        def __init__(self, compute):
            self._compute = compute

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value


def load(target: str) -> Any:
    """What `package.module:name` names.

    `importlib` would cost a hook its own import, and would pass by the quick path in `startup`.
    """
    module, _, name = target.partition(":")
    return getattr(__import__(module, None, None, (name,)), name)


def exports(path: str) -> dict[str, str]:
    """The targets of a module of `from a import b as b` lines, by name, without running it.

    Type checkers read the same lines, so one list serves them and a module's `__getattr__`.
    """
    with open(path, encoding="utf-8") as file:
        statements = file.read().split("\nfrom ")[1:]
    lines = (each.translate({ord(mark): " " for mark in "(,)"}).split() for each in statements)
    return {name: f"{module}:{name}" for module, _, name, *_ in lines}
