"""`.block` and `.block.local` files: reading them, and what they add up to for one agent."""

from __future__ import annotations

import os

from agentstate.base import choices, jsonc
from agentstate.base.files import read_text
from agentstate.base.hints import TYPE_CHECKING, Any, Iterator, Sequence
from agentstate.base.record import Record
from agentstate.base.text import matches_name
from agentstate.git.checkout import project_of
from agentstate.paths import patterns
from agentstate.paths.disk import relative

if TYPE_CHECKING:
    from agentstate.paths.patterns import PathPattern


NAMES = (".block.local", ".block")
"""The names of a marker. The first takes precedence."""
EVERYTHING, ALLOWED, BLOCKED, BROKEN = "everything", "allowed", "blocked", "broken"
FOREIGN = "foreign"
"""Another tool's file of the same name. It asks, and takes no part in the rules of the others."""
MAX_BYTES = 256 << 10
_KEYS = (ALLOWED, BLOCKED, "guide", "agents", "disable_main_agent", "verdict")


class Marker(Record):
    path: str
    mode: str = EVERYTHING
    patterns: tuple[tuple[PathPattern, str], ...] = ()
    """Each pattern comes with its own guide, which may be empty."""
    guide: str = ""
    agents: tuple[str, ...] | None = None
    exempts_main: bool = False
    faults: tuple[str, ...] = ()
    """Why it is broken, or else what was ignored in it."""
    asks: bool = False
    """A person may approve what it refuses."""
    place: str = ""
    """The directory that it governs, which for a worktree may not be the one that it is in."""

    @property
    def directory(self) -> str:
        return self.place or os.path.dirname(self.path)

    def binds(self, subagent_type: str | None) -> bool:
        """Whether it applies to a subagent of this type, or with None to the main agent."""
        if self.agents is not None:
            return subagent_type is not None and any(
                matches_name(name.strip(), subagent_type) for name in self.agents
            )
        return subagent_type is not None or not self.exempts_main


def is_marker(path: str) -> bool:
    """Letter case is ignored, as many file systems do."""
    return os.path.basename(path).lower() in NAMES


def read(path: str) -> Marker:
    try:
        return parse(path, read_text(path, MAX_BYTES))
    except OSError as error:
        return Marker(path, BROKEN, faults=(f"it cannot be read ({error.strerror})",))
    except ValueError as error:
        return Marker(path, BROKEN, faults=(str(error).removeprefix(path).lstrip(": "),))


def parse(path: str, text: str) -> Marker:
    if not text.strip():
        return Marker(path)
    try:
        data = jsonc.load(text.lstrip("\ufeff"))
    except ValueError as error:
        if _is_foreign(text):
            fault = "it looks like another tool's file, so every write below it asks"
            return Marker(path, FOREIGN, faults=(fault,), asks=True)
        return Marker(path, BROKEN, faults=(f"it is not valid JSON ({error})",))
    try:
        return _marker(path, data)
    except ValueError as error:
        return Marker(path, BROKEN, faults=(str(error),))


def _is_foreign(text: str) -> bool:
    """Whether it has only `key: value` lines and none of our keys, as a d3 example's does."""
    lines = [line for line in map(str.strip, text.lstrip("\ufeff").splitlines()) if line]
    pairs = [line.lower().partition(":") for line in lines if line[0] != "#"]
    return bool(pairs) and all(
        key.strip().replace("-", "_").isidentifier() and key.strip() not in _KEYS and value
        for key, _, value in pairs
    )


def _marker(path: str, data: Any) -> Marker:
    if not isinstance(data, dict):
        raise ValueError('it must be an object, such as {"blocked": ["*.lock"]}')
    data = _folded(data)
    if ALLOWED in data and BLOCKED in data:
        raise ValueError("it cannot specify both allowed and blocked")
    mode = ALLOWED if ALLOWED in data else BLOCKED if BLOCKED in data else EVERYTHING
    ignored = [f"the key {key[:40]!r} is unknown" for key in data if key not in (*_KEYS, "$schema")]

    def typed(key: str, kind: type, description: str) -> Any:
        if key in data and not isinstance(data[key], kind):
            ignored.append(f"`{key}` is ignored, since it is not {description}")
            return None
        return data.get(key)

    agents = typed("agents", list, "a list")
    verdict = str(data.get("verdict", "deny")).strip().lower()
    if verdict not in ("ask", "deny"):
        ignored.append('`verdict` is ignored, since it is not "ask" or "deny"')
    return Marker(
        path,
        mode,
        () if mode == EVERYTHING else _patterns(mode, data[mode], ignored),
        (typed("guide", str, "text") or "").strip(),
        None if agents is None else tuple(name for name in agents if isinstance(name, str)),
        bool(typed("disable_main_agent", bool, "true or false")),
        tuple(ignored),
        verdict == "ask",
    )


def _patterns(key: str, entries: Any, faults: list[str]) -> tuple[tuple[PathPattern, str], ...]:
    if not isinstance(entries, (list, str)):
        raise ValueError(f"`{key}` must be a list of patterns")
    found: list[tuple[PathPattern, str]] = []
    for number, entry in enumerate([entries] if isinstance(entries, str) else entries, 1):
        fields = _folded(entry) if isinstance(entry, dict) else {"pattern": entry}
        pattern, guide = fields.get("pattern"), fields.get("guide")
        if not isinstance(pattern, str):
            raise ValueError(f"entry {number} of `{key}` must be text, or have a `pattern` that is")
        globs = [pattern.strip()]  # A file's name may really hold braces or a comma.
        try:
            globs += choices.of_path(pattern)
        except ValueError as error:
            faults.append(f"entry {number} of `{key}` is taken literally, since {error}")
        advice = guide.strip() if isinstance(guide, str) else ""
        found += ((patterns.PathPattern(glob), advice) for glob in dict.fromkeys(globs) if glob)
    return tuple(found)


def _folded(data: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in data.items()}


class Markers:
    """The markers on disk, each looked for once."""

    def __init__(self) -> None:
        self._governing: dict[str, tuple[Marker, ...]] = {}
        self._mirrors: dict[str, str] = {}

    def governing(self, directory: str) -> tuple[Marker, ...]:
        """The markers in the directory and above it, nearest first.

        A worktree is a checkout of its own, so those of a checkout that it is nested in are left
        out. The main checkout's local ones, which git does not copy, are added.
        """
        unseen: list[str] = []
        while directory not in self._governing and directory not in unseen[-1:]:
            unseen.append(directory)
            directory = os.path.dirname(directory)
        found = self._governing.get(directory, ())
        for directory in reversed(unseen):
            parent, name = os.path.split(directory)
            if main := _main_checkout(directory):
                self._mirrors[directory] = main
                found = tuple(each for each in found if project_of(each.directory) != main)
            elif parent in self._mirrors:
                self._mirrors[directory] = os.path.join(self._mirrors[parent], name)
            found = self._governing[directory] = (*self._in(directory), *found)
        return found

    def is_in_worktree(self, directory: str) -> bool:
        self.governing(directory)
        return directory in self._mirrors

    def _in(self, directory: str) -> Iterator[Marker]:
        local, shared = NAMES
        places = ((directory, local), (self._mirrors.get(directory), local), (directory, shared))
        for path in (os.path.join(place, name) for place, name in places if place):
            if os.path.lexists(path) and not os.path.isdir(path):
                yield read(path).replace(place=directory)


def _main_checkout(directory: str) -> str | None:
    """The main checkout, if the directory is the top of one of its linked worktrees."""
    if not os.path.isfile(os.path.join(directory, ".git")):
        return None
    project = project_of(directory)
    return project if project != os.path.realpath(directory) else None


class Protection(Record):
    mode: str
    markers: tuple[Marker, ...]
    """The markers that decide, nearest first."""
    guide: str = ""
    fault: str = ""

    def reaches(self, directory: str) -> bool:
        """Whether it could refuse anything below the directory."""
        names = {relative(directory, marker.directory) or "" for marker in self.markers}
        globs = (glob.caseless for marker in self.markers for glob, _ in marker.patterns)
        return self.mode != BLOCKED or any(glob.reaches(name) for glob in globs for name in names)

    def refusal(
        self, path: str, *, is_folder: bool, ignore_case: bool = False
    ) -> tuple[Marker, str, str] | None:
        """The marker that refuses a path, why, and its guide. A folder stands for any content."""
        nearest = self.markers[0]
        if self.mode in (BROKEN, EVERYTHING):
            return nearest, self.fault, self.guide
        from_nearest = relative(path, nearest.directory) or ""
        if self.mode == ALLOWED:
            for pattern, _ in nearest.patterns:
                glob = pattern.caseless if ignore_case else pattern
                if glob.matches(from_nearest) or (is_folder and glob.reaches(from_nearest)):
                    return None
            return nearest, "it is not in the allowed list", self.guide
        for marker in sorted(self.markers, key=lambda marker: marker.asks):
            names = {relative(path, marker.directory) or "", from_nearest}
            for pattern, guide in marker.patterns:
                glob = pattern.caseless if ignore_case else pattern
                for name in names:
                    if (name and glob.matches(name)) or (is_folder and glob.covers(name)):
                        return marker, f"it matches `{glob.pattern}`", guide or self.guide
        return None


def protection(governing: Sequence[Marker], subagent_type: str | None) -> Protection | None:
    """Fold markers, given nearest first. Each is in or out by its own scope."""
    binding = [
        marker for marker in governing if marker.mode != FOREIGN and marker.binds(subagent_type)
    ]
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
        return Protection(EVERYTHING, tuple(sorted(total, key=lambda marker: marker.asks)))
    if other := next((marker for marker in markers if marker.mode != markers[0].mode), None):
        return _mixed(markers[0], other)
    if markers[0].mode == ALLOWED:
        return Protection(ALLOWED, (markers[0],))
    return Protection(BLOCKED, tuple(reversed(markers)))


def _mixed(one: Marker, other: Marker) -> Protection:
    return Protection(BROKEN, (one,), fault=f"it cannot mix allowed and blocked with {other.path}")


def loosened_by(new: Marker, governing: Sequence[Marker]) -> Marker | None:
    """A marker whose protection, for any agent at all, the new one would take away."""
    if new.mode in (BROKEN, FOREIGN) or (new.mode == EVERYTHING and not new.asks):
        return None
    named = sorted({name for marker in (new, *governing) for name in marker.agents or ()})
    for subagent_type in (None, "", *named):
        before = protection(governing, subagent_type) if new.binds(subagent_type) else None
        if before is None or before.mode == BROKEN:
            continue
        nearest = before.markers[0]
        if before.mode == EVERYTHING or (before.mode == ALLOWED and new.mode != BLOCKED):
            return nearest
        below = relative(new.directory, nearest.directory)
        for marker in before.markers if before.mode == BLOCKED else ():
            # Inherited patterns would be matched from the new marker, and no longer from `nearest`.
            moved = below and marker.directory != nearest.directory
            for glob, _ in marker.patterns:
                anchored = not glob.pattern.startswith("**/")
                if new.mode != BLOCKED or (moved and anchored and glob.reaches(below or "")):
                    return marker
    return None
