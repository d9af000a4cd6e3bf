"""Joining a fleet and leaving it.

Joining adds the triggers that write the outbox inside each writer's own transaction. They are not
in a migration because every hook parses the whole schema, and most homes never run a relay.
"""

from dataclasses import dataclass

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.ids import new_id
from agentstate.relay import checks
from agentstate.store.connection import Store


def _queue(kind: str, broadcast: str, agent: str, condition: str) -> str:
    return (
        f"INSERT INTO relay_outbox SELECT '{kind}', {broadcast}, {agent},"
        f" (julianday() - 2440587.5) * 86400, 1 WHERE {condition}"
        " ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1;"
    )


def _queue_receipt(row: str) -> str:
    return _queue(
        "receipt",
        f"{row}.broadcast",
        f"{row}.agent",
        f"(SELECT host IS NULL FROM conversations WHERE key = {row}.agent)"
        f" AND (SELECT NOT local FROM broadcasts WHERE id = {row}.broadcast)",
    )


_AGENT = _queue("agent", "''", "new.key", "new.host IS NULL")
_BROADCAST = _queue(
    "broadcast", "new.id", "''", "new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL"
)
_ENDING = _queue(
    "ending",
    "new.id",
    "''",
    "old.withdrawn_at IS NULL AND new.withdrawn_at NOT NULL"
    " AND EXISTS (SELECT 1 FROM relay_records WHERE name = 'broadcast ' || new.id)",
)
# What is pruned leaves the outbox too, which bounds it however long the relay is off.
_FORGET = "DELETE FROM relay_outbox WHERE"
_TRIGGERS = {
    "AFTER INSERT ON broadcasts": _BROADCAST,
    "AFTER UPDATE ON broadcasts": _BROADCAST + _ENDING,
    "AFTER DELETE ON broadcasts": (
        f"{_FORGET} kind IN ('broadcast', 'receipt') AND broadcast = old.id;"
    ),
    "AFTER INSERT ON conversations": _AGENT,
    "AFTER UPDATE ON conversations": _AGENT,
    "AFTER DELETE ON conversations": (
        f"{_FORGET} kind = 'agent' AND broadcast = '' AND agent = old.key;"
    ),
    "AFTER INSERT ON deliveries": _queue_receipt("new"),
    "AFTER UPDATE OF state, acked_at ON deliveries": _queue_receipt("new"),
    "AFTER DELETE ON deliveries": _queue_receipt("old"),
}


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


def reset_skipped(store: Store) -> None:
    update(store, skipped=0, last_skipped=None)


def join(store: Store, host: str) -> None:
    """Start capturing changes. Repeating it changes nothing."""
    try:
        checks.host(host)
    except InputError as error:
        raise InputError(f"bad host name {host[:80]!r}: {error}; set AGENTSTATE_HOST") from None
    with store.write():
        if not store.value("SELECT 1 FROM relay"):
            store.execute("INSERT INTO relay (machine, host) VALUES (?, ?)", new_id(), host)
        elif this_machine(store).host != host:  # It may be a copy of a home that still runs.
            update(store, machine=new_id(), host=host)
        _drop_triggers(store)
        for event, body in _TRIGGERS.items():
            words = event.lower().split()
            store.rows(f"CREATE TRIGGER relay_{words[-1]}_{words[1]} {event} BEGIN {body} END")


def leave(store: Store, now: float) -> bool:
    """Stop capturing, and end what came from other machines. False if it had not joined."""
    with store.write():
        _drop_triggers(store)
        store.execute(
            "UPDATE broadcasts SET expires_at = ?1 WHERE live_until > ?1 AND origin NOT NULL", now
        )
        store.execute(
            f"UPDATE conversations SET status = 'ended' WHERE {registry.RUNNING} AND host NOT NULL"
        )
        store.execute("DELETE FROM relay_outbox")
        store.execute("DELETE FROM relay_records")
        return bool(store.execute("DELETE FROM relay"))


def _drop_triggers(store: Store) -> None:
    query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'relay_*'"
    for name in store.column(query):
        store.rows(f"DROP TRIGGER {name}")
