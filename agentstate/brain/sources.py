"""The `feed_sources` table: how each source's syncs have gone."""

from __future__ import annotations

import time

from agentstate.base.hints import Sequence
from agentstate.base.record import Record
from agentstate.store.connection import Store

_FAULTS_KEPT = 20


class SourceStatus(Record):
    """Times are seconds since the epoch."""

    name: str
    place: str | None
    """The directory, file or URL. None for a publisher that calls `State.sync`."""
    last_success_at: float | None
    last_error: str | None
    """A line for each fault of the last sync. A sync with no fault clears it."""
    last_error_at: float | None
    entries: int
    """How many are live."""
    notices: tuple[str, ...]
    """A line for each item that is cut or reworded."""


def statuses(store: Store, now: float | None = None) -> list[SourceStatus]:
    """Every source that a sync has tried, by name."""
    rows = store.rows(
        "SELECT name, place, last_success_at, last_error, last_error_at,"
        " (SELECT count(*) FROM feed_items i JOIN broadcasts ON id = broadcast"
        "  WHERE i.source = name AND live_until > ?), ifnull(notices, '')"
        " FROM feed_sources ORDER BY name",
        time.time() if now is None else now,
    )
    return [SourceStatus(*row).replace(notices=tuple(row[-1].splitlines())) for row in rows]


def is_enrolled(store: Store, name: str) -> bool:
    return bool(store.value("SELECT 1 FROM feed_sources WHERE name = ?", name))


def enrol(store: Store, name: str) -> None:
    store.execute("INSERT OR IGNORE INTO feed_sources (name) VALUES (?)", name)


def record_start(store: Store, names: Sequence[str], now: float) -> None:
    """Note that a hook is starting a sync, so that no other does."""
    store.execute_many(
        "INSERT INTO feed_sources (name, attempted_at) VALUES (?1, ?2)"
        " ON CONFLICT (name) DO UPDATE SET attempted_at = ?2",
        [(name, now) for name in names],
    )


def record_attempt(
    store: Store, name: str, place: str | None, stamp: str | None, faults: Sequence[str], now: float
) -> None:
    """Note a sync, which counts as failed until `record_success` follows."""
    lines = list(faults[:_FAULTS_KEPT])
    if len(faults) > _FAULTS_KEPT:
        lines.append(f"and {len(faults) - _FAULTS_KEPT} more: run `agentstate brain sync`")
    enrol(store, name)
    store.execute(
        "UPDATE feed_sources SET place = ?, stamp = ?, attempted_at = ?, shortest_ttl = NULL,"
        " last_error = ?, last_error_at = ? WHERE name = ?",
        place,
        stamp,
        now,
        "\n".join(lines) or None,
        now if faults else None,
        name,
    )


def record_success(store: Store, name: str, notices: Sequence[str], now: float) -> None:
    store.execute(
        "UPDATE feed_sources SET last_success_at = ?2, notices = ?3, shortest_ttl ="
        " (SELECT min(ttl) FROM feed_items WHERE source = ?1 AND NOT retracted) WHERE name = ?1",
        name,
        now,
        "\n".join(notices) or None,
    )


def make_due(store: Store) -> None:
    """Have the next hook read every source again."""
    store.execute("UPDATE feed_sources SET stamp = NULL, attempted_at = 0")


def forget(store: Store, name: str) -> None:
    store.execute("DELETE FROM feed_sources WHERE name = ?", name)
