"""One sync: read each source, publish the difference, and record how it went."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock, Timeout

from agentstate.base.errors import AgentStateError, InputError
from agentstate.base.text import printable
from agentstate.brain import diff, files, items, offers, schedule, sources
from agentstate.brain.items import Reading
from agentstate.brain.offers import Offer
from agentstate.brain.schedule import AMYGDALA, BRAIN, Source
from agentstate.broadcasts.drafts import check_channel
from agentstate.settings import Settings
from agentstate.store.connection import Store

_LOCK_WAIT = 30.0


class BusyError(AgentStateError):
    """Another process is syncing."""


class OutOfTimeError(AgentStateError):
    """A sync reached its time limit, and the source that it was on is as it was."""


@dataclass
class SyncOutcome:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        names = ("added", "kept", "removed", "retracted")
        counts = {name: self.counts[name] for name in names}
        return {**counts, "errors": self.errors, "notices": self.notices}


def sync_all(store: Store, settings: Settings) -> SyncOutcome:
    """The sync that the operator asks for. It also withdraws what a source now off had said."""
    outcome = SyncOutcome()
    with _only_sync(settings, _LOCK_WAIT):
        wanted = schedule.configured(settings, expected=sources.is_enrolled(store, BRAIN))
        for name in {BRAIN, AMYGDALA} - {source.name for source in wanted}:
            if sources.is_enrolled(store, name):
                with store.write():
                    outcome.counts += diff.publish(store, settings, name, (), time.time())
                    sources.forget(store, name)
        for source in wanted:
            _sync(store, settings, source, outcome)
    if not wanted and not outcome.counts:
        outcome.errors.append(_why_no_feed(settings))
    return outcome


def sync_unless_busy(store: Store, settings: Settings) -> None:
    """The sync that a hook starts in the background."""
    with _only_sync(settings, 0):
        for source in schedule.configured(settings):
            _sync(store, settings, source, SyncOutcome())


def sync_within(store: Store, settings: Settings, stale: list[Source], seconds: float) -> None:
    """The sync that a hook does itself. It waits for any sync under way, to deliver that news."""
    deadline = time.monotonic() + seconds

    def check_time() -> None:
        if time.monotonic() >= deadline:
            raise OutOfTimeError(f"the sync took more than {seconds:g} s")

    with _only_sync(settings, seconds):
        for source in stale:
            if schedule.is_stale(store, settings, source, time.time()):
                _sync(store, settings, source, SyncOutcome(), check_time)


def sync_entries(
    store: Store, settings: Settings, channel: str, entries: Iterable[Mapping[str, Any]]
) -> SyncOutcome:
    """See `State.sync`."""
    name = check_channel(channel)
    if name is None:
        raise InputError("the channel name is blank: give a name")
    source, reading = f"sync:{name}", items.from_mappings(entries)
    offered = _offers(store, settings, source, name, reading, lambda: None)
    if reading.faults:
        raise InputError(reading.faults[0])
    with store.write():
        now = time.time()
        sources.record_attempt(store, source, None, None, (), now)
        counts = diff.publish(store, settings, source, offered, now)
        sources.record_success(store, source, reading.notices, now)
    return SyncOutcome(counts, notices=reading.notices)


@contextmanager
def _only_sync(settings: Settings, wait: float) -> Iterator[None]:
    """One sync runs at a time, from reading to commit, so no older reading undoes a newer."""
    try:
        with FileLock(settings.path("brain.lock")).acquire(wait, poll_interval=0.01):
            yield
    except Timeout:
        raise BusyError("another sync is still running: try again") from None


def _sync(
    store: Store,
    settings: Settings,
    source: Source,
    outcome: SyncOutcome,
    check_time: Callable[[], None] = lambda: None,
) -> None:
    # The stamp is taken first, so that a file which changes during the reading is read again.
    stamp = schedule.stamp(settings, source) if source.is_local else None
    offered: list[Offer] | None = None
    try:
        channel = AMYGDALA if source.name == AMYGDALA else check_channel(settings.brain_channel)
        reading = _read(source, settings, check_time)
        offered = _offers(store, settings, source.name, channel, reading, check_time)
    except InputError as error:
        reading = Reading(faults=[str(error)])
    faults = _as_lines(reading.faults)
    with store.write():
        now = time.time()
        sources.record_attempt(store, source.name, _place(source), stamp, faults, now)
        if offered is not None:
            outcome.counts += diff.publish(
                store, settings, source.name, offered, now, reading.unreadable, check_time
            )
            sources.record_success(store, source.name, reading.notices, now)
    outcome.errors += faults
    outcome.notices += reading.notices


def _offers(
    store: Store,
    settings: Settings,
    source: str,
    channel: str | None,
    reading: Reading,
    check_time: Callable[[], None],
) -> list[Offer]:
    """What to publish of a reading, to which this adds the faults and notices that it meets."""
    offered, now = [], time.time()
    for item in reading.items:
        check_time()
        if item.expires_at is not None and item.expires_at <= now:
            continue
        try:
            offered.append(offers.offer(store, settings, source, channel, item))
        except InputError as error:
            reading.refuse(item.part, f"{item.where}: {error}")
    reading.notices += (notice for each in offered for notice in each.notices)
    reading.notices = _as_lines(reading.notices)
    return offered


def _as_lines(texts: list[str]) -> list[str]:
    return [printable(text).replace("\n", " ") for text in texts]


def _read(source: Source, settings: Settings, check_time: Callable[[], None]) -> Reading:
    if not source.is_local:
        from agentstate.brain import server  # A hook that reads files need not load TLS.

        return server.read(source, settings)
    if source.name == AMYGDALA:
        return files.read_signal(source.place)
    return files.read_feed(source.place, check_time)


def _place(source: Source) -> str | None:
    if source.is_local:
        return printable(source.place)
    from agentstate.brain import server

    return server.place_of(source)


def _why_no_feed(settings: Settings) -> str:
    if not settings.brain_enabled:
        return "the feed is switched off: unset AGENTSTATE_BRAIN_ENABLED"
    return (
        f"there is no feed: put Markdown files in {schedule.default_directory(settings)},"
        f" or set AGENTSTATE_BRAIN_SOURCE_PATH or AGENTSTATE_BRAIN_URL in {settings.path('.env')}"
    )
