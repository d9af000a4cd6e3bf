"""Deciding which contents a look stores, within the bounds that the user has set."""

import os
import stat
import time

from agentstate.base.times import HOUR
from agentstate.journal import contents, queue, tables
from agentstate.journal.exclusions import Exclusions
from agentstate.journal.queue import Sighting
from agentstate.journal.tables import IGNORED, NOT_KEPT, File
from agentstate.settings import Settings
from agentstate.store.connection import Store

TIME_LIMIT = 6.0
"""Seconds of copying. A client abandons a slow hook and runs the call."""
LARGE = queue.MAX_SIGHTED_BYTES
_MOST_IN_AN_HOUR = 4
"""How often a large file that keeps changing, such as a database, is stored."""
_SMALL = 100_000
"""An ignored file of up to this many bytes, such as `.env`, is kept however full the journal is."""


class Keeper:
    """With `is_thorough` a call is about to destroy something, so everything that fits is kept."""

    def __init__(self, store: Store, settings: Settings, top: str, is_thorough: bool) -> None:
        self._home, self._top, self._is_thorough = store.home, top, is_thorough
        self._store, self._exclusions = store, Exclusions(settings, top)
        self._deadline = time.monotonic() + TIME_LIMIT
        spare = settings.journal_max_bytes - contents.used(store)
        room = min(spare, settings.rescue_max_bytes, contents.free_on_disk(store.home))
        self._is_roomy = spare > settings.journal_max_bytes / 2
        self.adder = contents.Adder(store.home, -1 if store.is_copy else room)

    def _wants(self, seen: Sighting, file: File) -> bool:
        if self._exclusions.covers(seen.path) or time.monotonic() > self._deadline:
            return False
        is_minor = seen.size > (_SMALL if file.status == IGNORED else LARGE)
        return self._is_thorough or not is_minor or (self._is_roomy and not self._is_resting(seen))

    def _is_resting(self, seen: Sighting) -> bool:
        if seen.size <= LARGE:
            return False
        where = "checkout = ? AND path = ? AND seen_at > ?"
        path, since = tables.stored(seen.path), time.time() - HOUR
        recent = tables.versions(self._store, where, self._top, path, since)
        return sum(contents.is_kept(each.content) for each in recent) >= _MOST_IN_AN_HOUR

    def owes(self, seen: Sighting, file: File) -> bool:
        """Whether an unchanged file is missing from the store, and could be put there now."""
        is_evicted = self._is_thorough and contents.is_kept(file.content)
        is_missing = file.is_unstored or (
            is_evicted and not contents.exists(self._home, file.content)
        )
        return is_missing and seen.size <= self.adder.room and self._wants(seen, file)

    def content_of(self, seen: Sighting, file: File, *, is_only_copy: bool = False) -> str:
        """The id of what a file holds, which tells changes apart even if it is not kept.

        An only copy is kept whatever the bounds, since its request gives the room back.
        """
        if not seen.stamp:
            return ""
        must_keep = is_only_copy and not (self._store.is_copy or self._exclusions.covers(seen.path))
        wanted, unread = must_keep or self._wants(seen, file), NOT_KEPT + seen.stamp.rstrip("?")
        try:
            if seen.data is None and (seen.size <= LARGE or stat.S_ISLNK(seen.mode)):
                seen = queue.with_data(self._top, seen)
            if seen.data is not None:
                content = contents.id_of(seen.data)
                wanted = wanted and file.content != tables.SHREDDED + content
                return (wanted and self.adder.add(seen.data, must_keep)) or NOT_KEPT + content
            if not wanted:
                return unread
            flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
            with open(os.open(os.path.join(self._top, seen.path), flags), "rb") as source:
                return self.adder.add_file(source, seen.size) or unread
        except (OSError, ValueError):
            return unread

    def add(self, path: str, data: bytes) -> str:
        """Keep something other than what is on disk now. It is as private as the file is."""
        kept = not self._exclusions.covers(path) and self.adder.add(data)
        return kept or NOT_KEPT + contents.id_of(data)
