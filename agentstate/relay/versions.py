"""The `relay_records` table: the latest version of each record, and those that came too early."""

import time

from agentstate.relay import records, status
from agentstate.relay.records import FleetRecord
from agentstate.store.connection import PRUNE_STEP, Store


def is_newer(store: Store, record: FleetRecord) -> bool:
    query = "SELECT 1 FROM relay_records WHERE name = ? AND version >= ?"
    return not store.value(query, record.name, record.version)


def has(store: Store, name: str) -> bool:
    return bool(store.value("SELECT 1 FROM relay_records WHERE name = ?", name))


def note(store: Store, record: FleetRecord, sent_at: float) -> None:
    """Make this the latest record of its name, in place of any that was parked.

    Heartbeats and clearances go into no other table, so their bodies are kept here.
    """
    is_kept = isinstance(record, records.Heartbeat | records.Clearance)
    body = records.encode(record) if is_kept else None
    store.execute(
        "INSERT OR REPLACE INTO relay_records VALUES (?, ?, ?, ?, ?, NULL, ?)",
        record.name,
        record.machine,
        record.host,
        record.version,
        sent_at,
        body,
    )


def kept(store: Store, name: str) -> FleetRecord | None:
    body = store.value("SELECT body FROM relay_records WHERE name = ?", name)
    return records.decode(body) if body else None


def park(store: Store, record: FleetRecord, awaits: str) -> None:
    """Keep a noted record until `release` is called with `awaits`."""
    store.execute(
        "UPDATE relay_records SET awaits = ?, body = ? WHERE name = ?",
        awaits,
        records.encode(record),
        record.name,
    )


def count_parked(store: Store, awaits: str) -> int:
    number: int = store.value("SELECT count(*) FROM relay_records WHERE awaits = ?", awaits)
    return number


def release(store: Store, awaits: str) -> list[FleetRecord]:
    bodies = store.column("SELECT body FROM relay_records WHERE awaits = ?", awaits)
    if bodies:
        store.execute(
            "UPDATE relay_records SET awaits = NULL, body = NULL WHERE awaits = ?", awaits
        )
    return [record for record in map(records.decode, bodies) if record]


def prune(store: Store, before: float, now: float) -> None:
    """Forget old records, but not those of live broadcasts."""
    query = (
        "DELETE FROM relay_records WHERE name IN (SELECT name FROM relay_records"
        " WHERE sent_at < ?1 AND NOT EXISTS (SELECT 1 FROM broadcasts"
        "  WHERE name GLOB 'broadcast *' AND id = substr(name, 11) AND live_until > ?2)"
        f" LIMIT {PRUNE_STEP})"
    )
    while store.execute(query, before, now) == PRUNE_STEP:
        continue


def clear(store: Store) -> None:
    store.execute("DELETE FROM relay_records")


def forget_machine(store: Store, machine: str, host: str) -> None:
    """Mark its heartbeat. The version stays, so that only a later one brings the machine back."""
    store.execute(
        "INSERT INTO relay_records VALUES ('heartbeat ' || ?1, ?1, ?2, 0, ?3, ?4, NULL)"
        " ON CONFLICT (name) DO UPDATE SET awaits = ?4",
        machine,
        host,
        time.time(),
        status.FORGOTTEN,
    )
