"""Turning what has changed here into messages.

The outbox names things, and holds no copy of them. A thing that changes often is queued once, and
is sent as it stands when its turn comes.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import Any

from agentstate.agents import registry
from agentstate.base.record import Record
from agentstate.broadcasts.columns import EXCEPT, lines
from agentstate.git.checkout import origin_of
from agentstate.relay import peers, records, status, versions
from agentstate.relay.records import (
    BroadcastRecord,
    Clearance,
    Ending,
    FleetRecord,
    Heartbeat,
    Presence,
    ReceiptRecord,
)
from agentstate.store.connection import Store

URGENT = ("broadcast", "ending")
REPORTS = ("agent", "clearance", "receipt")
"""Each is sent by a loop of its own, with its kinds in this order."""
_ALL = (*URGENT, *REPORTS)
LONGEST_WRITE = 0.05
"""Seconds after which the relay ends a transaction, and leaves the rest for the next."""
MOST_REPLACED = 10
"""How many of the earlier broadcasts with its key a record names."""
_ORDERS = {
    "broadcast": "(SELECT holds IS NULL FROM broadcasts WHERE id = broadcast), queued_at",
    "receipt": "broadcast, agent",  # There may be too many to sort.
}
_BATCH_ROWS = 100
_BATCH_BYTES = 128 << 10
_FLAGS = ("persistent", "wake", "metered", "question")
_DERIVED = ("machine", "host", "version", "to", "holds", "silent", "replaces")
_COPIED = [each.name for each in fields(BroadcastRecord) if each.name not in _DERIVED]
"""The columns of `broadcasts` that a record holds under the same name."""


def _queueing(kind: str, broadcast: str, agent: str, condition: str) -> str:
    """A statement for a trigger. Its arguments but `kind` are SQL."""
    return (
        f"INSERT INTO relay_outbox SELECT '{kind}', {broadcast}, {agent},"
        f" (julianday() - 2440587.5) * 86400, 1 WHERE {condition}"
        " ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1;"
    )


def _queueing_receipt(row: str, condition: str = "1") -> str:
    return _queueing(
        "receipt",
        f"{row}.broadcast",
        f"{row}.agent",
        f"(SELECT host IS NULL FROM conversations WHERE key = {row}.agent)"
        f" AND (SELECT NOT local AND {condition} FROM broadcasts WHERE id = {row}.broadcast)",
    )


def _facts(row: str) -> str:
    return (
        f"({', '.join(f'{row}.{name}' for name in ('host', 'turn_need', *records.SHARED_FACTS))})"
    )


_AGENT = _queueing("agent", "''", "new.key", "new.host IS NULL")
_BROADCAST = _queueing(
    "broadcast", "new.id", "''", "new.origin IS NULL AND NOT new.local AND new.withdrawn_at IS NULL"
)
_ENDING = _queueing(
    "ending",
    "new.id",
    "''",
    "old.withdrawn_at IS NULL AND new.withdrawn_at NOT NULL"
    " AND EXISTS (SELECT 1 FROM relay_records WHERE name = 'broadcast ' || new.id)",
)
# A large fleet does not report what whoever asks can work out: see `peers.expect_receipts`.
_EVIDENT = (
    "new.state = 'pending' AND audience = 'all' AND channel IS NULL"
    f" AND (SELECT ifnull(receipts != '{records.receipts_subject(None, None)}', 0) FROM relay)"
)
# What is pruned leaves the outbox too, which bounds it however long the relay is off.
_FORGET = "DELETE FROM relay_outbox WHERE"
_TRIGGERS = {
    "AFTER INSERT ON broadcasts": _BROADCAST,
    "AFTER UPDATE ON broadcasts": _BROADCAST + _ENDING,
    "AFTER DELETE ON broadcasts": (
        f"{_FORGET} kind IN ('broadcast', 'receipt', 'clearance') AND broadcast = old.id;"
    ),
    "AFTER INSERT ON conversations": _AGENT,
    "AFTER UPDATE ON conversations": _queueing(
        "agent", "''", "new.key", f"new.host IS NULL AND {_facts('old')} IS NOT {_facts('new')}"
    ),
    "AFTER DELETE ON conversations": (
        f"{_FORGET} kind = 'agent' AND broadcast = '' AND agent = old.key;"
    ),
    "AFTER INSERT ON deliveries": _queueing_receipt("new", f"NOT ({_EVIDENT})"),
    "AFTER UPDATE OF state, acked_at ON deliveries": _queueing_receipt("new"),
    "AFTER DELETE ON deliveries": _queueing_receipt("old"),
}


class Batch(Record):
    messages: list[tuple[str, bytes]]
    """Each subject and payload."""
    rows: list[tuple[Any, ...]]


def start_capturing(store: Store) -> None:
    """Add the triggers that write the outbox inside each writer's own transaction.

    They are not in a migration because every hook parses the whole schema, and most homes never
    run a relay.
    """
    _drop_triggers(store)
    store.execute(f"{_FORGET} kind NOT IN {_ALL}")  # Another release may have left such rows.
    for event, body in _TRIGGERS.items():
        words = event.lower().split()
        store.rows(f"CREATE TRIGGER relay_{words[-1]}_{words[1]} {event} BEGIN {body} END")


def _drop_triggers(store: Store) -> None:
    query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'relay_*'"
    for name in store.column(query):
        store.rows(f"DROP TRIGGER {name}")


def stop_capturing(store: Store) -> None:
    _drop_triggers(store)
    store.execute("DELETE FROM relay_outbox")


def is_empty(store: Store, kinds: Sequence[str] = _ALL) -> bool:
    marks = ", ".join("?" * len(kinds))
    return not store.value(f"SELECT 1 FROM relay_outbox WHERE kind IN ({marks}) LIMIT 1", *kinds)


def take(store: Store, limit: int, now: float, kinds: Sequence[str] = _ALL) -> Batch:
    """The next messages, each within `limit` bytes. They stay queued until `mark_sent`."""
    batch, size = Batch([], []), 0
    with store.write():
        this, deadline = status.this_machine(store), time.monotonic() + LONGEST_WRITE
        for row in islice(_queued(store, kinds), _BATCH_ROWS):
            batch.rows.append(row)
            if record := _describe(store, row[0], row[1], row[2], now):
                found = messages_of(store, record.shifted(this.skew), limit)
                batch.messages.extend(found)
                size += sum(len(payload) for _, payload in found)
            if size > _BATCH_BYTES or time.monotonic() > deadline:
                break
    return batch


def _queued(store: Store, kinds: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    for kind in kinds:
        yield from store.rows(
            "SELECT kind, broadcast, agent, changes FROM relay_outbox WHERE kind = ?"
            f" ORDER BY {_ORDERS.get(kind, 'queued_at')} LIMIT {_BATCH_ROWS}",
            kind,
        )


def mark_sent(store: Store, batch: Batch) -> None:
    """Whatever changed again while the batch was on its way stays queued."""
    store.execute_many(
        "DELETE FROM relay_outbox WHERE kind = ? AND broadcast = ? AND agent = ? AND changes = ?",
        batch.rows,
    )


def heartbeat(store: Store, now: float) -> Heartbeat:
    with store.write():
        return Heartbeat(**sign(store, now), protocol=status.PROTOCOL)


def queue_everything(store: Store, now: float) -> None:
    """Queue all that a machine would need if it knew nothing, since the server may have lost it."""
    live = "live_until > ?1 AND NOT local"
    receipts = (
        "FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
        f" JOIN conversations c ON c.key = agent WHERE {live} AND host IS NULL"
    )
    store.execute(
        "INSERT OR IGNORE INTO relay_outbox (kind, broadcast, agent, queued_at) SELECT *, ?1 FROM ("
        f" SELECT 'broadcast', id, '' FROM broadcasts WHERE {live} AND origin IS NULL"
        " UNION SELECT 'ending', id, '' FROM broadcasts"
        "  JOIN relay_records ON name = 'broadcast ' || id"
        "  WHERE live_until = 0 AND ifnull(expires_at, 1e18) > ?1"
        " UNION SELECT 'agent', '', key FROM conversations"
        f"  WHERE {registry.RUNNING} AND host IS NULL"
        f" UNION SELECT 'agent', '', agent {receipts}"
        f" UNION SELECT 'clearance', id, '' FROM broadcasts WHERE {live} AND holds NOT NULL"
        f" UNION SELECT 'receipt', id, agent {receipts})",
        now,
    )


def queue(store: Store, kind: str, broadcast_id: str, now: float) -> None:
    store.execute(
        "INSERT INTO relay_outbox VALUES (?, ?, '', ?, 1)"
        " ON CONFLICT (kind, broadcast, agent) DO UPDATE SET changes = changes + 1",
        kind,
        broadcast_id,
        now,
    )


def queue_missed_ending(store: Store, broadcast_id: str, now: float) -> None:
    """Tell the fleet of a broadcast's end, if that came while this home was not a member."""
    if store.value("SELECT withdrawn_at NOT NULL FROM broadcasts WHERE id = ?", broadcast_id):
        queue(store, "ending", broadcast_id, now)


def unsent_endings(store: Store) -> list[str]:
    return store.column("SELECT broadcast FROM relay_outbox WHERE kind = 'ending'")


def unqueue_ending(store: Store, broadcast_id: str) -> None:
    store.execute("DELETE FROM relay_outbox WHERE kind = 'ending' AND broadcast = ?", broadcast_id)


def sign(store: Store, now: float) -> dict[str, Any]:
    """Versions follow the server's clock, so that they still rise after a restore from backup."""
    this = status.this_machine(store)
    version = max(this.version + 1, int((now + this.skew) * 1e6))
    status.update(store, version=version)
    return {"machine": this.machine, "host": this.host, "version": version}


def messages_of(store: Store, record: FleetRecord, limit: int) -> list[tuple[str, bytes]]:
    if isinstance(record, ReceiptRecord | Clearance):
        about = record.agent if isinstance(record, ReceiptRecord) else record.machine
        origin = store.value("SELECT origin FROM broadcasts WHERE id = ?", record.id)
        subject = records.receipts_subject(origin or record.host, record.id, about)
        return records.split(record, limit, subject)
    found = records.split(record, limit)
    if isinstance(record, Ending):  # So that whoever catches up never meets the broadcast as live.
        found.append((records.subject(f"broadcast {record.id}"), records.encode(record)))
    return found


def _describe(
    store: Store, kind: str, broadcast_id: str, key: str, now: float
) -> FleetRecord | None:
    signature = sign(store, now)
    if kind == "agent":
        agent = registry.get(store, key)
        return Presence.of(agent, **signature) if agent and agent.host is None else None
    if kind == "clearance":
        noted = versions.kept(store, f"{kind} {broadcast_id} {signature['machine']}")
        return noted and replace(noted, **signature)
    if kind == "receipt":
        query = "SELECT state, sent_at, acked_at FROM deliveries WHERE agent = ? AND broadcast = ?"
        row: Any = store.row(query, key, broadcast_id) or ("unmeant", None, None)
        state, sent_at, acked_at = row
        return ReceiptRecord(
            **signature, id=broadcast_id, agent=key, state=state, sent_at=sent_at, acked_at=acked_at
        )
    if kind == "ending":
        query = "SELECT withdrawn_as, withdrawn_at, wake FROM broadcasts WHERE id = ?"
        row = store.row(query, broadcast_id) or ("removed", now, False)
        how, at, wake = row
        wakes = bool(wake) and how != "replaced"
        ending = Ending(**signature, id=broadcast_id, how=how, ended_at=at, wake=wakes)
        versions.note(store, ending, now)
        return ending
    if record := broadcast_record(store, broadcast_id, signature):
        versions.note(store, record, now)
        peers.expect_receipts(store, record.id, now)
    return record


def broadcast_record(
    store: Store, broadcast_id: str, signature: dict[str, Any]
) -> BroadcastRecord | None:
    """None if it is local, or has been withdrawn."""
    row = store.row(
        f"SELECT audience, holds, length, {', '.join(_COPIED)} FROM broadcasts"
        " WHERE id = ? AND NOT local AND withdrawn_at IS NULL",
        broadcast_id,
    )
    if row is None:
        return None
    audience, holds, length, *copied = row
    facts, to = dict(zip(_COPIED, copied, strict=True)), lines(audience)
    facts.update({name: bool(facts[name]) for name in _FLAGS})
    replaced = store.column(
        "SELECT id FROM broadcasts JOIN relay_records ON name = 'broadcast ' || id"
        " WHERE sender = ? AND key = ? AND live_until = 0 AND withdrawn_as = 'replaced'"
        f" AND channel IS ? ORDER BY withdrawn_at DESC LIMIT {MOST_REPLACED}",
        facts["sender"],
        facts["key"],
        facts["channel"],
    )
    return BroadcastRecord(
        **signature,
        **facts,
        to=tuple(target for target in to if _travels(target, to)),
        holds=lines(holds),
        silent=not length,
        replaces=tuple(replaced),
    )


def _travels(target: str, targets: tuple[str, ...]) -> bool:
    """A project goes by its remote if it has one: elsewhere its path may hold another project."""
    prefix = EXCEPT if target.startswith(EXCEPT) else ""
    kind, _, path = target.removeprefix(prefix).partition(":")
    return kind != "project" or f"{prefix}repository:{origin_of(path)}" not in targets
