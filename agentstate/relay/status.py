"""The `relay` table, and how the relay is doing. This works without the `relay` extra."""

import os
from typing import TYPE_CHECKING

from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from filelock import FileLock

PROTOCOL = 1
"""Raise this when records change so that an older relay would misread or miss some."""
HEARTBEAT = 5.0
"""Seconds between a relay's signs of life."""
SILENCE = 60.0
"""A machine that has given none for this long is taken to be away."""
FORGOTTEN = "forgotten"
"""In `awaits`, marks the last heartbeat of a machine that the operator has given up on."""
HEARTBEATS = "name GLOB 'heartbeat *' AND awaits IS NULL"
_LATE = 4 * HEARTBEAT


class Peer(Record):
    host: str
    last_heard: float
    away: bool
    outdated: bool
    """It runs an older release, so each of the two machines may miss what the other sends."""
    machine: str
    """Its id, which tells two machines of one name apart."""


class ThisMachine(Record):
    """The row of the `relay` table. Times are seconds since the epoch."""

    machine: str
    host: str
    server: str | None
    """Its URL, less any secret."""
    version: int
    skew: float
    """Seconds by which the server's clock is ahead of ours. The relay corrects for it."""
    stream: str | None
    read_to: float | None
    contact_at: float | None
    error: str | None
    """Why it is not connected. A connection clears it."""
    skipped: int
    """How many bad records were left out."""
    last_skipped: str | None
    """What was wrong with the latest of them."""
    receipts: str | None
    receipts_read_to: float | None
    warning: str | None
    """Why the stream would not survive the loss of one of a cluster's servers."""


class RelayStatus(ThisMachine):
    running: bool
    connected: bool
    outbox: int
    """How many changes wait to be sent."""
    lag: float
    """Seconds by which this machine is behind, in sending or in reading."""
    peers: tuple[Peer, ...]


def this_machine(store: Store) -> ThisMachine:
    return ThisMachine(*store.row(f"SELECT {', '.join(ThisMachine._fields)} FROM relay"))


def is_member(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM relay"))


def update(store: Store, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE relay SET {assignments}", *columns.values())


def start_over(store: Store, **columns: object) -> None:
    """Set these columns, and have the whole stream read again."""
    update(store, read_to=None, receipts_read_to=None, **columns)


def read(store: Store, now: float) -> RelayStatus | None:
    """None if no relay has run in this home."""
    if not is_member(store):
        return None
    this, running = this_machine(store), is_running(store.home)
    outbox, oldest = store.row("SELECT count(*), min(queued_at) FROM relay_outbox")
    connected = running and this.error is None and now - (this.contact_at or 0) < _LATE
    unread = 0.0 if this.read_to is None else now + this.skew - this.read_to
    if connected and unread < _LATE:  # In a quiet fleet there is nothing to read between beats.
        unread = 0.0
    lag, others = max(unread, now - (oldest or now), 0.0), peers(store, this.machine, now)
    return RelayStatus(
        **this.as_dict(), running=running, connected=connected, outbox=outbox, lag=lag, peers=others
    )


def peers(store: Store, this_machine: str, now: float) -> tuple[Peer, ...]:
    rows = store.rows(
        "SELECT host, machine, sent_at,"
        " body NOT NULL AND ifnull(json_extract(CAST(body AS TEXT), '$.protocol'), 0) < ?"
        f" FROM relay_records WHERE {HEARTBEATS} AND machine != ? ORDER BY host, sent_at",
        PROTOCOL,
        this_machine,
    )
    return tuple(
        Peer(host, at, now - at > SILENCE, bool(older), machine)
        for host, machine, at, older in rows
    )


def lock(home: str) -> "FileLock":
    """Held by the home's one relay for as long as it runs."""
    from filelock import FileLock  # It is slow to import, and most homes have no relay.

    return FileLock(os.path.join(home, "relay.lock"))


def is_running(home: str) -> bool:
    try:
        with lock(home).acquire(timeout=0):
            return False
    except TimeoutError:
        return True


def enrol(store: Store, host: str) -> None:
    """Give this machine its row. Under a new name it may be a copy of a home that still runs."""
    if not is_member(store):
        store.execute("INSERT INTO relay (machine, host) VALUES (?, ?)", new_id(), host)
    elif this_machine(store).host != host:
        update(store, machine=new_id(), host=host)


def clear(store: Store) -> bool:
    return bool(store.execute("DELETE FROM relay"))
