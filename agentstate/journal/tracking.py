"""Following each file from how the last look left it, through its sightings, to how it is now."""

import os
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from agentstate.git.status import filtered
from agentstate.journal import contents, tables
from agentstate.journal.causes import Cause, Suspects, Window, folder_changed_at
from agentstate.journal.ledger import Ledger, is_same
from agentstate.journal.queue import Sighting
from agentstate.journal.reading import FileReader
from agentstate.journal.survey import Entry
from agentstate.journal.tables import CLEAN, SKIPPED, Checkout, File

_MARGIN = 0.02
"""A file's time may lag the clock by this much."""


class Seen(NamedTuple):
    """A file at one moment, with its content stored."""

    sighting: Sighting
    content: str
    at: float
    but_for: str = ""
    """The id of a call that had not begun."""


class Tracker:
    """`causes` has the paths for which it is known who has made any change."""

    def __init__(
        self,
        reader: FileReader,
        ledger: Ledger,
        suspects: Suspects,
        checkout: Checkout,
        known: Mapping[str, File],
        causes: Mapping[str, Cause],
    ) -> None:
        self._reader, self._ledger, self._suspects = reader, ledger, suspects
        self._checkout, self._causes = checkout, causes
        self.files = dict(known)
        self.committed: list[str] = []
        """The paths whose uncommitted work has been committed."""
        self.kept_late: list[tuple[str, str, str]] = []
        """Each path whose content there was no room for until now, with its old and new id."""
        self._folders = {"": ""}

    def last_seen(self, path: str, entry: Entry) -> File:
        """A file that was clean then is taken to have been as it is in HEAD now."""
        known = self.files.get(path)
        if known and (known.base == entry.base or not known.is_as_committed):
            return known
        base, mode = entry.base, entry.base_mode
        return File(path, CLEAN, False, base, mode, content=base, mode=mode)

    def take_sighting(self, seen: Seen, entry: Entry, earlier: tuple[str, int] | None) -> None:
        """If `HEAD` has moved since the last look, `earlier` is the blob and mode that it had."""
        file = self.last_seen(seen.sighting.path, entry)
        if earlier and earlier[0] != file.base and not file.steps:
            before = File(file.path, base=earlier[0], base_mode=earlier[1])
            if self._was_clean(before, seen, entry):
                return
        self.files[file.path] = self._moved_to(file, seen, self._was_clean(file, seen, entry))

    def take_stray(self, seen: Seen, file: File) -> None:
        """An only copy that seems older than the last look, as a clock that was reset makes it.

        It has no place in the file's steps, so it becomes a version that stands alone.
        """
        found = seen.sighting
        if seen.content not in ("", file.base, file.content):
            stray = File(file.path, content=seen.content, mode=found.mode, size=found.size)
            self._ledger.version(file, stray.replace(seen_at=time.time()), Cause(), tables.EDITED)

    def _was_clean(self, file: File, seen: Seen, entry: Entry) -> bool:
        """A file that was filtered or not read, or whose mode git ignores, only seems changed.

        git was not asked at the time, but the last look would have listed an older change.
        Nothing else goes by that, since a file server's clock may not be ours.
        """
        if self._is_base(file, seen):
            return True
        is_old = seen.sighting.changed_at + _MARGIN < self._checkout.looked_at < seen.at
        is_listed = file.steps or entry.status == SKIPPED
        if is_listed or not (is_old and file.base and seen.content):
            return False
        if seen.sighting.data is None or seen.content == file.base:
            return True
        return bool(filtered(self._reader.git, [file.path]))

    def take_present(self, seen: Seen, entry: Entry, listed_at: float, is_doubtful: bool) -> None:
        """With `is_doubtful`, git may list the file only because a filter is switched off."""
        file = self.last_seen(seen.sighting.path, entry)
        has_moved = file.base != entry.base
        if entry.status == CLEAN and seen.sighting.changed_at + _MARGIN >= listed_at:
            # The file may have changed after git found it clean.
            known = File(file.path, base=entry.base, base_mode=entry.base_mode)
            known = known if has_moved else file.replace(steps="")
            entry = entry if self._is_base(known, seen) else entry._replace(status="modified")
        is_clean = entry.status == CLEAN or (
            seen.content.lstrip(tables.NOT_KEPT) == entry.base
            and tables.is_same_kind(seen.sighting.mode, entry.base_mode)
        )
        is_clean = is_clean or (is_doubtful and has_moved and seen.content == file.content)
        if entry.status == SKIPPED and not has_moved:
            is_clean = self._is_base(file, seen)
        if not (entry.status == CLEAN and file.is_as_committed):
            reverts = is_clean and not (has_moved and self._has_its_work(file, seen))
            file = self._moved_to(file, seen, reverts, is_doubtful)
        if has_moved and is_clean:
            self.committed.append(file.path)
            file = file.replace(base=entry.base, base_mode=file.mode, origin=seen.content)
            file = file.replace(steps="", weave="")
        elif has_moved:
            file = self._ledger.rebased(file, entry.base, entry.base_mode)
        status = CLEAN if is_clean and not entry.staged else entry.status
        file = file.replace(status=status, staged=entry.staged, indexed=entry.indexed)
        if status != CLEAN or file.steps or entry.status == SKIPPED:
            self.files[file.path] = file
        else:
            self.files.pop(file.path, None)

    def _is_base(self, file: File, seen: Seen) -> bool:
        """git may change line ends on the way to the disk, so the ids alone cannot tell."""
        content = seen.content.lstrip(tables.NOT_KEPT)
        if not tables.is_same_kind(seen.sighting.mode, file.base_mode):
            return False
        if content == file.base or (content and seen.content == file.origin):
            return True
        if file.base and content and not (file.origin or file.steps):
            with suppress(contents.MissingError):
                return contents.id_of(self._reader.data(file, file.base)) == content
        return False

    def _has_its_work(self, file: File, seen: Seen) -> bool:
        """Whether a file that one call has both changed and committed kept what it held."""
        if seen.content == file.content:
            return True
        written = {
            line.text for line in self._reader.weave(file) or () if line.by and not line.died
        }
        return not written.isdisjoint(self._reader.lines(file, seen.content) or ())

    def _moved_to(self, file: File, seen: Seen, is_clean: bool, is_doubtful: bool = False) -> File:
        sighting = seen.sighting
        is_flipped = (sighting.mode ^ file.mode) & (0o170000 | stat.S_IXUSR) == stat.S_IXUSR
        if is_flipped and not (file.stamp or file.steps) and self._git_ignores_modes:
            # The commit says nothing of the mode that the file had, so it is taken to have kept it.
            file = file.replace(mode=sighting.mode, base_mode=sighting.mode)
        after = file.replace(
            content=seen.content, mode=sighting.mode, size=sighting.size, stamp=sighting.stamp
        )
        if is_clean and file.base and seen.content:
            after = after.replace(origin=seen.content, base_mode=sighting.mode)
        if after == file:
            return file
        after = after.replace(seen_at=seen.at, folders=self._folder_modes(file.path, file.folders))
        is_reread = file.stamp == sighting.stamp != "" and not sighting.stamp.endswith("?")
        if is_same(file, after) or is_reread or (is_clean and file.is_as_committed):
            if file.is_unstored and contents.is_kept(after.content):
                self.kept_late.append((file.path, file.content, after.content))
            is_shredded = file.content.startswith(tables.SHREDDED)
            return after.replace(content=file.content) if is_shredded else after
        since = max(self._checkout.looked_at, file.seen_at)
        window = Window(since, seen.at, sighting.changed_at or None, seen.but_for)
        is_destructive = bool(file.steps) and (is_clean or not seen.content)
        cause = self._causes.get(file.path) or self._suspects.cause(
            file.path, window, is_destructive
        )
        if is_doubtful and cause.evidence != tables.EDIT:
            cause = Cause()
        elif not (cause.agents or file.steps):
            whole = os.path.join(self._checkout.top, file.path)
            is_untouched = (sighting.changed_at or folder_changed_at(whole)) < since
            if is_untouched and (again := self._ledger.uncommitted_again(file, after)):
                return again
            cause = _inherited(self.earlier_authors.get(file.path, []), sighting.changed_at)
            # The files of a directory that has moved keep their times, and show only by content.
            mover = self._ledger.deleters.get(seen.content, cause)
            if not file.content and mover.call and sighting.changed_at < mover.call.started_at:
                cause = mover
        elif not (self._checkout.looked_at or file.base or file.steps):
            cause = self._suspects.of_first_sight(cause)
        return self._ledger.step(file, after, cause, is_clean)

    @cached_property
    def _git_ignores_modes(self) -> bool:
        setting = self._reader.git.run("config", "--type=bool", "--default=true", "core.fileMode")
        return setting.strip() == b"false"

    @cached_property
    def earlier_authors(self) -> dict[str, list[tuple[str, str, int]]]:
        return tables.authorship(self._reader.store, self._checkout.top)

    def _folder_modes(self, path: str, known: str) -> str:
        """These are kept so that a private directory comes back private."""
        if (folder := os.path.dirname(path)) not in self._folders:
            try:
                mode = os.stat(os.path.join(self._checkout.top, folder)).st_mode & 0o7777
            except (OSError, ValueError):
                return known
            self._folders[folder] = f"{self._folder_modes(folder, '')} {mode:o}".lstrip()
        return self._folders[folder]


def _inherited(rows: Iterable[tuple[str, str, int]], changed_at: float) -> Cause:
    """Release 0.2.0 knew authors by a file's time. They stand while the file is as it was."""
    authors = {agent: evidence for agent, evidence, _ in rows if agent}
    if not authors or all(abs(time_ns / 1e9 - changed_at) > 1e-6 for _, _, time_ns in rows):
        return Cause()
    return Cause(tuple(authors), tables.UNCERTAIN if len(authors) > 1 else min(authors.values()))
