"""The protected, held and claimed files that changed while a call ran, going by their times."""

from __future__ import annotations

import marshal
import os

from agentstate.base.errors import AgentStateError
from agentstate.base.files import read_bytes, write_atomically
from agentstate.base.hints import TYPE_CHECKING, Iterator, Sequence
from agentstate.base.lazy import load
from agentstate.base.record import Record
from agentstate.broadcasts import holds
from agentstate.claims import claims
from agentstate.git.checkout import top_of
from agentstate.guards import markers
from agentstate.guards.context import CallContext
from agentstate.paths.disk import BULK, FILE, FOLDER, LITTER, Write

if TYPE_CHECKING:
    from agentstate.paths.patterns import PathPattern


MAX_ENTRIES = 5000
"""Read when looking for changes, nearest first. Past that many, it is quicker to ask git."""
MAX_SURVEYED = 20_000
"""Read when looking for markers. Git is asked for the rest."""
_QUICK_SURVEY = 300
_SURVEY_SECONDS = 60
"""How long the places of a larger checkout's markers are remembered."""


class ChangedFile(Record):
    path: str
    changed_ns: int
    why: str
    """What guards it, in words that follow its name."""
    is_folder: bool = False
    """Something was removed from this directory."""
    claim: claims.Claim | None = None


def since(context: CallContext, started_at: float, places: Sequence[str]) -> list[ChangedFile]:
    """`places` are directories that the call ran in. Their checkouts are searched."""
    tops = list(dict.fromkeys(top_of(place) or os.path.realpath(place) for place in places))
    search = _ChangeFinder(context, int(started_at * 1e9))
    found: list[ChangedFile] = []
    if context.settings.guard_claims:
        found += _claimed(context, tops, search)
    if context.settings.guard_block:
        found += _protected(context, tops, search)
    if context.settings.guard_holds:
        found += _held(context, tops, search)
    return list({each.path: each for each in reversed(found)}.values())[::-1]


def _claimed(context: CallContext, tops: list[str], search: _ChangeFinder) -> Iterator[ChangedFile]:
    live = claims.live(context.store, context.now)
    shared = claims.lineage(context.store, context.caller) if live else set()
    for claim in live:
        base = os.path.join(claim.base, "")
        if claim.holder not in shared and base.startswith(tuple(f"{top}/" for top in tops)):
            for path, time, is_folder in search.changes(claims.matcher(claim.base, claim.glob)):
                if time > claim.claimed_at * 1e9:
                    yield ChangedFile(
                        path, time, f"claimed by {claim.holder_name}", is_folder, claim
                    )


def _protected(
    context: CallContext, tops: list[str], search: _ChangeFinder
) -> Iterator[ChangedFile]:
    on_disk = markers.Markers()
    for top in tops:
        directories = (top, *_marked_directories(top, context))
        for marker in dict.fromkeys(m for each in directories for m in on_disk.governing(each)):
            from agentstate.paths.patterns import PathPattern

            root = max(marker.directory, top, key=len)
            patterns = [PathPattern("**", root=root)]
            if marker.mode == markers.BLOCKED:
                globs = (*markers.NAMES, *(glob.pattern for glob, _ in marker.patterns))
                patterns = [PathPattern(glob, root=marker.directory) for glob in globs]
            if marker.mode != markers.FOREIGN and (changes := search.changes(*patterns, top=root)):
                yield from _refused(context, changes)


def _refused(context: CallContext, changes: list[tuple[str, int, bool]]) -> Iterator[ChangedFile]:
    from agentstate.guards.block import BlockRules

    rules = BlockRules(context)
    for path, time, is_folder in changes:
        if finding := rules.objection(Write(path, FOLDER if is_folder else FILE)):
            why = f"protected by {context.shown(finding.source)}" if finding.source else "protected"
            yield ChangedFile(path, time, why, is_folder)


def _held(context: CallContext, tops: list[str], search: _ChangeFinder) -> Iterator[ChangedFile]:
    rules = holds.in_force(context.store, context.settings, context.caller, context.now)
    for broadcast_id, rule in rules:
        if rule.startswith("path:"):
            from agentstate.paths.patterns import PathPattern

            glob = context.settings.expand(holds.split(rule)[1])
            for top in tops:
                pattern = PathPattern(glob.removeprefix(top), root=top, contents=True)
                for path, time, is_folder in search.changes(pattern):
                    yield ChangedFile(path, time, f"held by broadcast {broadcast_id}", is_folder)


def _marked_directories(top: str, context: CallContext) -> list[str]:
    """Searching a large checkout is too slow for every call, so its result is kept for a while."""
    name = f"markers-{int.from_bytes(os.fsencode(top)) % (2**61 - 1):x}"
    slot = context.settings.path("cache", name)
    try:
        surveyed, at, remembered = marshal.loads(read_bytes(slot))
        if surveyed == top and 0 <= context.now - at < _SURVEY_SECONDS:
            return list(remembered)
    except (OSError, EOFError, ValueError, TypeError):
        pass
    found, queue, read = [], [top], 0
    for directory in queue:
        entries = _listing(directory, is_top=directory == top)
        if any(entry.name in markers.NAMES for entry in entries):
            found.append(directory)
        queue += (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
        if (read := read + 1 + len(entries)) > MAX_SURVEYED:
            found += _marked_as_git_sees(top, context)
            break
    if read > _QUICK_SURVEY:
        write_atomically(slot, marshal.dumps((top, context.now, found)), durable=False)
    return found


def _marked_as_git_sees(top: str, context: CallContext) -> list[str]:
    """Ignored markers count too, since a local one usually is."""
    skipped = (f"--exclude={name}/" for name in BULK | LITTER)
    wanted = (f"--exclude=!{name}" for name in markers.NAMES)
    try:
        listed = context.git(top).run(
            "ls-files", "-zco", "--exclude=*", "--exclude=!*/", *skipped, *wanted
        )
    except AgentStateError:
        return []  # The journal tells the person of a git that fails.
    paths = (os.path.join(top, os.fsdecode(path)) for path in listed.split(b"\0"))
    return [os.path.dirname(path) for path in paths if markers.is_marker(path)]


def _listing(directory: str, *, is_top: bool) -> list[os.DirEntry[str]]:
    """Without what tools generate. A worktree below the top is another checkout, and so empty."""
    try:
        with os.scandir(directory) as listing:
            entries = [entry for entry, _ in zip(listing, range(MAX_SURVEYED), strict=False)]
    except (OSError, ValueError):
        return []
    if not is_top and any(entry.name == ".git" and entry.is_file() for entry in entries):
        return []
    return [entry for entry in entries if entry.name not in BULK and entry.name not in LITTER]


class _ChangeFinder:
    """Looks for changes since a time, within one budget for all the patterns that it is given."""

    def __init__(self, context: CallContext, since_ns: int) -> None:
        self._context, self._since, self._left = context, since_ns, MAX_ENTRIES
        self._uncommitted: dict[str, list[str]] = {}

    def changes(self, *patterns: PathPattern, top: str = "") -> list[tuple[str, int, bool]]:
        """Each changed path with its time, and whether it is a directory that lost something."""
        top = top or patterns[0].root
        if not os.path.isdir(top):
            time = self._changed_at(top)
            return [(top, time, False)] if time and patterns[0].matches(top) else []
        found, queue = [], [top]
        for directory in queue:
            if self._left <= 0:
                break
            entries = _listing(directory, is_top=directory == top)[: self._left]
            self._left -= 1 + len(entries)
            is_explained = False
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if any(pattern.reaches(entry.path) for pattern in patterns):
                        queue.append(entry.path)
                elif any(each.matches(entry.path) for each in patterns) and (
                    time := self._changed_at(entry.path)
                ):
                    found.append((entry.path, time, False))
                    is_explained = True
            if not is_explained and any(pattern.covers(directory) for pattern in patterns):
                found += self._removal(directory)
        return found if self._left > 0 else [*found, *self._known_to_git(top, patterns)]

    def _known_to_git(
        self, directory: str, patterns: Sequence[PathPattern]
    ) -> Iterator[tuple[str, int, bool]]:
        if (top := top_of(directory)) and top not in self._uncommitted:
            try:
                files = load("agentstate.git.status:status")(self._context.git(top))
            except AgentStateError:
                files = []  # The journal tells the person of a git that fails.
            self._uncommitted[top] = [f"{top}/{each.path}" for each in files]
        for path in self._uncommitted.get(top or "", ()):
            if path.endswith("/") or not any(each.matches(path) for each in patterns):
                continue
            if not os.path.lexists(path):
                yield from self._removal(os.path.dirname(path))
            elif time := self._changed_at(path):
                yield path, time, False

    def _removal(self, directory: str) -> list[tuple[str, int, bool]]:
        """A deletion shows as a directory's new time that nothing in it accounts for."""
        if not (time := self._changed_at(directory)):
            return []
        names = os.listdir(directory)[:MAX_ENTRIES] if os.access(directory, os.R_OK) else []
        is_explained = any(self._changed_at(os.path.join(directory, name)) for name in names)
        return [] if is_explained else [(directory, time, True)]

    def _changed_at(self, path: str) -> int:
        """0 if it has not changed. Unlike its mtime, its ctime is not kept by `mv` or `cp -p`."""
        try:
            time = os.lstat(path).st_ctime_ns
        except OSError:
            return 0
        return time if time > self._since else 0
