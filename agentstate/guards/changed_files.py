"""The protected, held and claimed files that changed while a call ran, going by their times."""

from __future__ import annotations

import marshal
import os

from agentstate.base.errors import AgentStateError
from agentstate.base.files import read_bytes, write_atomically
from agentstate.base.hints import Iterator, Sequence
from agentstate.base.record import Record
from agentstate.broadcasts import holds
from agentstate.claims import claims
from agentstate.git import status
from agentstate.git.checkout import top_of
from agentstate.guards import block, markers
from agentstate.guards.context import CallContext
from agentstate.paths import patterns
from agentstate.paths.disk import BULK, FILE, FOLDER, LITTER, Write, entries_of, relative

MAX_ENTRIES = 5000
"""The search for changes reads this many entries, nearest first, and then asks git."""
MAX_SURVEYED = 20_000
"""The search for markers reads this many, and then asks git."""
_QUICK_SURVEY = 300
_SURVEY_SECONDS = 60
"""How long the places of a larger checkout's markers are remembered."""


class ChangedFile(Record):
    path: str
    changed_ns: int
    is_folder: bool = False
    """Something was removed from this directory."""
    why: str = ""
    """What guards it, in words that follow its name."""
    claim: claims.Claim | None = None


def since(context: CallContext, started_at: float, places: Sequence[str]) -> list[ChangedFile]:
    """`places` are directories that the call ran in. Their checkouts are searched."""
    tops = list(dict.fromkeys(top_of(place) or os.path.realpath(place) for place in places))
    search, settings = _ChangeFinder(context, int(started_at * 1e9)), context.settings
    found: dict[str, ChangedFile] = {}
    for is_on, guarded in (
        (settings.guard_claims, _claimed),
        (settings.guard_block, _protected),
        (settings.guard_holds, _held),
    ):
        for each in guarded(context, tops, search) if is_on else ():
            found.setdefault(each.path, each)
    return list(found.values())


def _claimed(context: CallContext, tops: list[str], search: _ChangeFinder) -> Iterator[ChangedFile]:
    live = claims.live(context.store, context.now)
    shared = claims.lineage(context.store, context.caller) if live else set()
    for claim in live:
        is_here = any(relative(claim.base, top) is not None for top in tops)
        if is_here and claim.holder not in shared:
            for each in search.changes(claims.matcher(claim.base, claim.glob)):
                if each.changed_ns > claim.claimed_at * 1e9:
                    yield each.replace(why=f"claimed by {claim.holder_name}", claim=claim)


def _protected(
    context: CallContext, tops: list[str], search: _ChangeFinder
) -> Iterator[ChangedFile]:
    on_disk = markers.Markers()
    for top in tops:
        directories = (top, *_marked_directories(top, context))
        for marker in dict.fromkeys(m for each in directories for m in on_disk.governing(each)):
            root = max(marker.directory, top, key=len)
            wanted = [patterns.PathPattern("**", root=root)]
            if marker.mode == markers.BLOCKED:
                globs = (*markers.NAMES, *(glob.pattern for glob, _ in marker.patterns))
                wanted = [patterns.PathPattern(glob, root=marker.directory) for glob in globs]
            if marker.mode != markers.FOREIGN and (changes := search.changes(*wanted, top=root)):
                yield from _refused(context, changes)


def _refused(context: CallContext, changes: list[ChangedFile]) -> Iterator[ChangedFile]:
    rules = block.BlockRules(context)
    for each in changes:
        if finding := rules.objection(Write(each.path, FOLDER if each.is_folder else FILE)):
            why = f"protected by {context.shown(finding.source)}" if finding.source else "protected"
            yield each.replace(why=why)


def _held(context: CallContext, tops: list[str], search: _ChangeFinder) -> Iterator[ChangedFile]:
    rules = holds.in_force(context.store, context.settings, context.caller, context.now)
    for broadcast_id, rule in rules:
        kind, glob = holds.split(rule)
        for top in tops if kind == "path" else ():
            inside = context.settings.expand(glob).removeprefix(top)
            pattern = patterns.PathPattern(inside, root=top, contents=True)
            why = f"held by broadcast {broadcast_id}"
            yield from (each.replace(why=why) for each in search.changes(pattern))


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
    """The entries that no tool generates. A worktree below the top is another checkout's."""
    entries = [entry for _, entry in zip(range(MAX_SURVEYED), entries_of(directory), strict=False)]
    if not is_top and any(entry.name == ".git" and entry.is_file() for entry in entries):
        return []
    return [entry for entry in entries if entry.name not in BULK and entry.name not in LITTER]


class _ChangeFinder:
    """Looks for changes since a time, within one budget for all the patterns that it is given."""

    def __init__(self, context: CallContext, since_ns: int) -> None:
        self._context, self._since, self._left = context, since_ns, MAX_ENTRIES
        self._uncommitted: dict[str, list[str]] = {}

    def changes(self, *wanted: patterns.PathPattern, top: str = "") -> list[ChangedFile]:
        top = top or wanted[0].root
        if not os.path.isdir(top):
            return self._change(top) if wanted[0].matches(top) else []
        found: list[ChangedFile] = []
        queue = [top]
        for directory in queue:
            if self._left <= 0:
                break
            entries = _listing(directory, is_top=directory == top)[: self._left]
            self._left -= 1 + len(entries)
            here = []
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if any(pattern.reaches(entry.path) for pattern in wanted):
                        queue.append(entry.path)
                elif any(pattern.matches(entry.path) for pattern in wanted):
                    here += self._change(entry.path)
            is_covered = any(pattern.covers(directory) for pattern in wanted)
            found += here or (self._removal(directory) if is_covered else ())
        return found if self._left > 0 else [*found, *self._known_to_git(top, wanted)]

    def _known_to_git(
        self, directory: str, wanted: Sequence[patterns.PathPattern]
    ) -> Iterator[ChangedFile]:
        if (top := top_of(directory)) and top not in self._uncommitted:
            try:
                files = status.status(self._context.git(top))
            except AgentStateError:
                files = []  # The journal tells the person of a git that fails.
            self._uncommitted[top] = [f"{top}/{each.path}" for each in files]
        for path in self._uncommitted.get(top or "", ()):
            if not path.endswith("/") and any(pattern.matches(path) for pattern in wanted):
                is_there = os.path.lexists(path)
                yield from self._change(path) if is_there else self._removal(os.path.dirname(path))

    def _removal(self, directory: str) -> list[ChangedFile]:
        """A deletion shows as a directory's new time that nothing in it accounts for."""
        found = self._change(directory, is_folder=True)
        entries = zip(range(MAX_ENTRIES), entries_of(directory), strict=False)
        return [] if found and any(self._change(entry.path) for _, entry in entries) else found

    def _change(self, path: str, *, is_folder: bool = False) -> list[ChangedFile]:
        """The path, if it has changed. `mv` and `cp -p` keep a file's mtime, but not its ctime."""
        try:
            time = os.lstat(path).st_ctime_ns
        except OSError:
            return []
        return [ChangedFile(path, time, is_folder)] if time > self._since else []
