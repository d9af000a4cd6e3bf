"""`State`: feeds."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from agentstate.api.service import Service, text
from agentstate.base import log
from agentstate.brain import schedule, sources, syncing
from agentstate.brain.sources import SourceStatus
from agentstate.hook import upkeep
from agentstate.settings import Settings
from agentstate.store.connection import Store


class FeedMethods(Service):
    def sync(self, channel: str, entries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Make these the channel's feed, so that agents read only what is new or has changed.

        Each entry has `content` and an `id` or a `title`, and may have `severity`, `priority`,
        `ttl`, `to`, `starts` and `expires`. What an earlier call gave and this one does not is
        withdrawn. Returns what `agentstate brain sync --json` prints.
        """
        name = text(channel, "the channel")
        outcome = syncing.sync_entries(self._store, self._settings, name, entries)
        upkeep.prune(self._store, self._settings, time.time())
        return outcome.as_dict()

    def sync_feeds(self, *, only_if_due: bool = False) -> dict[str, Any] | None:
        """Read the configured feed and signal, and publish what changed. Returns as `sync` does.

        With `only_if_due` it returns None, unless a source has changed or its interval is up.
        """
        settings = Settings(self._settings.home, self._settings.environ, self._settings.cwd)
        store, now = self._store, time.time()
        store.open()  # This makes the home, where the lock is, private to the user.
        if only_if_due and not any(
            schedule.is_due(store, settings, source, now)
            or (source.is_local and schedule.is_stale(store, settings, source, now))
            for source in schedule.configured(settings)
        ):
            return None
        outcome = syncing.sync_all(store, settings)
        upkeep.prune(store, settings, time.time())
        return outcome.as_dict()

    def feeds(self) -> list[SourceStatus]:
        """Every source that a sync has tried, by name."""
        return sources.statuses(self._store)


def sync_for_hook() -> None:
    """Sync in the process that a hook has started for that."""
    settings = Settings.of_process()
    try:
        with Store(settings.home) as store:
            syncing.sync_unless_busy(store, settings)
            upkeep.prune(store, settings, time.time())
    except syncing.BusyError:
        pass
    except Exception as error:  # noqa: BLE001 - nobody reads this process's stderr.
        log.record(settings.home, "brain sync", error)
