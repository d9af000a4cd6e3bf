"""What a directory's markers add up to for one agent. Nothing here touches the disk."""

from __future__ import annotations

from agentstate.base.record import Record
from agentstate.guards.markers import ALLOWED, BLOCKED, BROKEN, EVERYTHING
from agentstate.paths.disk import relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.guards.markers import Marker


class Refusal(Record):
    marker: Marker
    why: str = ""
    guide: str = ""


class Protection(Record):
    mode: str
    markers: tuple[Marker, ...]
    """Those that decide, nearest first."""
    guide: str = ""
    fault: str = ""

    def refusal(self, path: str, *, is_folder: bool) -> Refusal | None:
        """A folder is refused if its name is, or if anything that might be put in it would be."""
        nearest = self.markers[0]
        if self.mode in (BROKEN, EVERYTHING):
            return Refusal(nearest, self.fault, self.guide)
        from_nearest = relative(path, nearest.directory) or ""
        if self.mode == ALLOWED:
            for glob, _ in nearest.patterns:
                if glob.matches(from_nearest) or (is_folder and glob.reaches(from_nearest)):
                    return None
            return Refusal(nearest, "it is not in the allowed list", self.guide)
        for marker in self.markers:
            names = {relative(path, marker.directory) or "", from_nearest}
            for glob, guide in marker.patterns:
                for name in names:
                    if (name and glob.matches(name)) or (is_folder and glob.covers(name)):
                        return Refusal(marker, f"it matches `{glob.pattern}`", guide or self.guide)
        return None


def protection(governing: Sequence[Marker], subagent_type: str | None) -> Protection | None:
    """Fold markers, given nearest first. Each is in or out by its own scope."""
    binding = [marker for marker in governing if marker.binds(subagent_type)]
    if not binding:
        return None
    for marker in binding:
        if marker.mode == BROKEN:
            return Protection(BROKEN, (marker,), fault=marker.faults[0])
    by_directory: dict[str, list[Marker]] = {}
    for marker in binding:
        by_directory.setdefault(marker.directory, []).append(marker)
    nearest, *farther = levels = [_merged(markers) for markers in by_directory.values()]
    if broken := next((level for level in levels if level.mode == BROKEN), None):
        return broken
    markers = nearest.markers
    for level in farther if nearest.mode == BLOCKED else ():
        if level.mode == ALLOWED:
            return _mixed(markers[0], level.markers[0])
        markers += level.markers if level.mode == BLOCKED else ()
    guide = next((marker.guide for marker in binding if marker.guide), "")
    return Protection(nearest.mode, markers, guide)


def _merged(markers: list[Marker]) -> Protection:
    """One directory's markers, given with the local one first."""
    if total := tuple(marker for marker in markers if marker.mode == EVERYTHING):
        return Protection(EVERYTHING, total)
    if markers[0].mode != markers[-1].mode:
        return _mixed(*markers)
    if markers[0].mode == ALLOWED:
        return Protection(ALLOWED, (markers[0],))
    return Protection(BLOCKED, tuple(reversed(markers)))


def _mixed(one: Marker, other: Marker) -> Protection:
    return Protection(BROKEN, (one,), fault=f"it cannot mix allowed and blocked with {other.path}")


def loosened_by(new: Marker, governing: Sequence[Marker]) -> Marker | None:
    """A marker whose protection, for any agent at all, the new one would take away."""
    if new.mode in (BROKEN, EVERYTHING):
        return None
    named = sorted({name for marker in (new, *governing) for name in marker.agents or ()})
    for subagent_type in (None, "", *named):
        before = protection(governing, subagent_type) if new.binds(subagent_type) else None
        if before is None or before.mode == BROKEN:
            continue
        nearest = before.markers[0]
        if before.mode == EVERYTHING or before.mode == new.mode == ALLOWED:
            return nearest
        below = relative(new.directory, nearest.directory)
        for marker in before.markers if before.mode == BLOCKED else ():
            # Inherited patterns would be matched from the new marker, and no longer from `nearest`.
            moved = below and marker.directory != nearest.directory
            for glob, _ in marker.patterns:
                anchored = not glob.pattern.startswith("**/")
                if new.mode == ALLOWED or (moved and anchored and glob.reaches(below or "")):
                    return marker
    return None
