"""The `relay` table, and how the relay is doing. This works without the `relay` extra."""

import os
from dataclasses import dataclass

from filelock import FileLock, Timeout

from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.store.connection import Store

HEARTBEAT = 5.0
"""Seconds between a relay's signs of life."""
SILENCE = 60.0
"""A machine that has given none for this long is taken to be away."""
_LATE = 4 * HEARTBEAT


class Peer(Record):
    host: str
    last_heard: float
    away: bool


class RelayStatus(Record):
    """Times are seconds since the epoch."""

    running: bool
    connected: bool
    host: str
    server: str | None
    """Its URL, less any secret."""
    outbox: int
    """How many changes wait to be sent."""
    lag: float
    """Seconds by which this machine is behind, in sending or in reading."""
    last_contact: float | None
    last_error: str | None
    """Why it is not connected. A connection clears it."""
    skipped: int
    """How many bad records were left out."""
    last_skipped: str | None
    """What was wrong with the latest of them."""
    skew: float
    """Seconds by which the server's clock is ahead of ours. The relay corrects for it."""
    peers: tuple[Peer, ...]


@dataclass(frozen=True)
class ThisMachine:
    """This machine, as the `relay` table has it."""

    machine: str
    host: str
    version: int
    skew: float
    stream: str | None
    read_to: float | None


def this_machine(store: Store) -> ThisMachine:
    return ThisMachine(
        *store.row("SELECT machine, host, version, skew, stream, read_to FROM relay")
    )


def update(store: Store, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE relay SET {assignments}", *columns.values())


def count_skipped(store: Store, faults: list[str]) -> None:
    store.execute(
        "UPDATE relay SET skipped = skipped + ?, last_skipped = ?", len(faults), faults[-1]
    )


def read(store: Store, now: float) -> RelayStatus | None:
    """None if no relay has run in this home."""
    row = store.row(
        "SELECT machine, host, server, skew, read_to, contact_at, error, skipped, last_skipped"
        " FROM relay"
    )
    if row is None:
        return None
    machine, host, server, skew, read_to, contact_at, error, skipped, last_skipped = row
    outbox, oldest = store.row("SELECT count(*), min(queued_at) FROM relay_outbox")
    running = _is_running(store.home)
    connected = running and error is None and contact_at is not None and now - contact_at < _LATE
    unread = 0.0 if read_to is None else now + skew - read_to
    if connected and unread < _LATE:  # In a quiet fleet there is nothing to read between beats.
        unread = 0.0
    return RelayStatus(
        running=running,
        connected=connected,
        host=host,
        server=server,
        outbox=outbox,
        lag=max(unread, now - (oldest or now), 0.0),
        last_contact=contact_at,
        last_error=error,
        skipped=skipped,
        last_skipped=last_skipped,
        skew=skew,
        peers=peers(store, machine, now),
    )


def peers(store: Store, this_machine: str, now: float) -> tuple[Peer, ...]:
    rows = store.rows(
        "SELECT host, sent_at FROM relay_records"
        " WHERE name GLOB 'heartbeat *' AND machine != ? ORDER BY host, sent_at",
        this_machine,
    )
    return tuple(Peer(host, sent_at, now - sent_at > SILENCE) for host, sent_at in rows)


def lock(home: str) -> FileLock:
    """Held by the home's one relay for as long as it runs."""
    return FileLock(os.path.join(home, "relay.lock"))


def _is_running(home: str) -> bool:
    try:
        with lock(home).acquire(timeout=0):
            return False
    except Timeout:
        return True


def enrol(store: Store, host: str) -> None:
    """Give this machine its row. Under a new name it may be a copy of a home that still runs."""
    if not store.value("SELECT 1 FROM relay"):
        store.execute("INSERT INTO relay (machine, host) VALUES (?, ?)", new_id(), host)
    elif this_machine(store).host != host:
        update(store, machine=new_id(), host=host)


def clear(store: Store) -> bool:
    return bool(store.execute("DELETE FROM relay"))
