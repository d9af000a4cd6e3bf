"""The order of landing that leaves the fewest conflicts to resolve.

Of two branches that conflict, the later one resolves it, whichever that is. So the best order
starts with the largest set of branches that all land untouched.
"""

from collections.abc import Mapping, Sequence
from functools import cache

_EXACT_UP_TO = 36
"""Among more branches in conflict than this, the search takes the likeliest one and moves on."""


def landing_order(
    ranked: Sequence[str], rivals: Mapping[str, set[str]], blocked: set[str]
) -> list[str]:
    """`ranked` breaks ties. Those in `blocked` conflict with the default branch already."""
    rank = {name: place for place, name in enumerate(ranked)}

    @cache
    def untouched(left: frozenset[str]) -> frozenset[str]:
        if free := frozenset(name for name in left if left.isdisjoint(rivals[name])):
            return free | untouched(left - free)
        if not left:
            return left
        # A largest set has this branch or one of its rivals, or else this one could join it.
        first = min(left, key=lambda name: (len(rivals[name] & left), rank[name]))
        others = rivals[first] & left if len(left) <= _EXACT_UP_TO else set()
        choices = (first, *sorted(others, key=rank.__getitem__))
        return max((untouched(left - rivals[name] - {name}) | {name} for name in choices), key=len)

    clean = untouched(frozenset(ranked) - blocked)
    return sorted(ranked, key=lambda name: name not in clean)
