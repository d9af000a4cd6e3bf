"""Text that only running the command would reveal.

A word holds a two-character gap in its place. The gap remembers where the text would come from,
so that `ls vault | xargs rm` can be told from `rm "$tmp"`.
"""

from __future__ import annotations

from agentstate.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

GAP = "\0"
"""Starts a gap. The next character is its number."""
_FIRST = 0x40000


class GapSource(Record):
    cwd: str
    words: Callable[[], Sequence[str]]
    """Called only if the gap ends up in a target, since it may have to walk a tree."""
    exact: bool
    """The words are the very values that the gap takes, and not just clues to them."""


class Unknowns:
    def __init__(self) -> None:
        self._sources: dict[str, GapSource] = {}

    def gap(self, cwd: str, clues: Sequence[str] = ()) -> str:
        """Unknown text, made by a command with these words."""
        return self.add(GapSource(cwd, lambda: clues, False))

    def each(self, cwd: str, values: Sequence[str]) -> str:
        """Each of these values in turn."""
        return values[0] if len(values) == 1 else self.add(GapSource(cwd, lambda: values, True))

    def add(self, source: GapSource) -> str:
        gap = GAP + chr(_FIRST + len(self._sources))
        self._sources[gap] = source
        return gap

    def within(self, text: str) -> dict[str, GapSource]:
        """The gaps in a text, in order."""
        gaps = (GAP + piece[:1] for piece in text.split(GAP)[1:])
        return {gap: self._sources[gap] for gap in gaps if gap in self._sources}

    def clues(self, source: GapSource) -> list[str]:
        """The known words that a gap derives from, however indirectly."""
        found: dict[str, None] = {}
        sources, seen = [source], set()
        for current in sources:
            for word in current.words():
                if GAP not in word:
                    found[word] = None
                for gap, earlier in self.within(word).items():
                    if gap not in seen:
                        seen.add(gap)
                        sources.append(earlier)
        return list(found)


def filled(text: str, filler: str) -> str:
    """The text with `filler` in each gap."""
    head, *rest = text.split(GAP)
    return head + "".join(filler + piece[1:] for piece in rest)
