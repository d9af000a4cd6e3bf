"""Turning what has changed here into messages.

The outbox names things, and holds no copy of them. A thing that changes often is queued once, and
is sent as it stands when its turn comes.
"""

from dataclasses import dataclass
from typing import Any, TypedDict

from agentstate.agents import registry
from agentstate.broadcasts import addressing, messages
from agentstate.git.checkout import origin_of
from agentstate.relay import known, membership, parts, records
from agentstate.relay.records import (
    BroadcastRecord,
    Ending,
    FleetRecord,
    Heartbeat,
    Presence,
    ReceiptRecord,
)
from agentstate.store.connection import Store

_BATCH_ROWS = 100
_BATCH_BYTES = 1 << 20
_REPLACED_NAMED = 10


class Signature(TypedDict):
    machine: str
    host: str
    version: int


@dataclass(frozen=True)
class Batch:
    messages: list[tuple[str, bytes]]
    """Each subject and payload."""
    rows: list[tuple[Any, ...]]


def is_empty(store: Store) -> bool:
    return not store.value("SELECT 1 FROM relay_outbox LIMIT 1")


def take(store: Store, limit: int, now: float) -> Batch:
    """The next messages, each within `limit` bytes. They stay queued until `mark_sent`."""
    batch, size = Batch([], []), 0
    with store.write():
        skew = membership.this_machine(store).skew
        # The kinds sort so that nothing is sent before what it refers to.
        for row in store.rows(
            "SELECT kind, broadcast, agent, changes FROM relay_outbox"
            f" ORDER BY kind, queued_at LIMIT {_BATCH_ROWS}"
        ):
            batch.rows.append(row)
            if record := _describe(store, row[0], row[1], row[2], now):
                messages = _messages(record.shifted(skew), limit)
                batch.messages.extend(messages)
                size += sum(len(payload) for _, payload in messages)
            if size > _BATCH_BYTES:
                break
    return batch


def mark_sent(store: Store, batch: Batch) -> None:
    """Whatever changed again while the batch was on its way stays queued."""
    store.execute_many(
        "DELETE FROM relay_outbox WHERE kind = ? AND broadcast = ? AND agent = ? AND changes = ?",
        batch.rows,
    )


def heartbeat(store: Store, now: float) -> Heartbeat:
    with store.write():
        return Heartbeat(**_sign(store, now))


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
        f" UNION SELECT 'receipt', id, agent {receipts})",
        now,
    )


def queue_missed_ending(store: Store, entry_id: str, now: float) -> None:
    """Tell the fleet of an entry's end, if that came while this home was not a member."""
    store.execute(
        "INSERT OR IGNORE INTO relay_outbox (kind, broadcast, agent, queued_at)"
        " SELECT 'ending', id, '', ? FROM broadcasts WHERE id = ? AND withdrawn_at NOT NULL",
        *(now, entry_id),
    )


def unsent_endings(store: Store) -> list[str]:
    return store.column("SELECT broadcast FROM relay_outbox WHERE kind = 'ending'")


def is_queued(store: Store, entry_id: str) -> bool:
    query = "SELECT 1 FROM relay_outbox WHERE kind = 'broadcast' AND broadcast = ?"
    return bool(store.value(query, entry_id))


def unqueue_ending(store: Store, entry_id: str) -> None:
    store.execute("DELETE FROM relay_outbox WHERE kind = 'ending' AND broadcast = ?", entry_id)


def _sign(store: Store, now: float) -> Signature:
    """Versions follow the server's clock, so that they still rise after a restore from backup."""
    this = membership.this_machine(store)
    version = max(this.version + 1, int((now + this.skew) * 1e6))
    membership.update(store, version=version)
    return Signature(machine=this.machine, host=this.host, version=version)


def _messages(record: FleetRecord, limit: int) -> list[tuple[str, bytes]]:
    messages = parts.split(record, limit)
    if isinstance(record, Ending):  # So that whoever catches up never meets the entry as live.
        messages.append((records.subject(f"broadcast {record.id}"), records.encode(record)))
    return messages


def _describe(store: Store, kind: str, entry_id: str, key: str, now: float) -> FleetRecord | None:
    signature = _sign(store, now)
    if kind == "agent":
        agent = registry.get(store, key)
        return Presence.of(agent, **signature) if agent and agent.host is None else None
    if kind == "receipt":
        query = "SELECT state, sent_at, acked_at FROM deliveries WHERE agent = ? AND broadcast = ?"
        state, sent_at, acked_at = store.row(query, key, entry_id) or ("unmeant", None, None)
        return ReceiptRecord(
            **signature, id=entry_id, agent=key, state=state, sent_at=sent_at, acked_at=acked_at
        )
    if kind == "ending":
        query = "SELECT withdrawn_as, withdrawn_at FROM broadcasts WHERE id = ?"
        how, at = store.row(query, entry_id) or ("removed", now)
        known.note(store, ending := Ending(**signature, id=entry_id, how=how, ended_at=at), now)
        return ending
    record = _broadcast(store, entry_id, signature)
    if record:
        known.note(store, record, now)
        _expect_receipts(store, record, now)
    return record


def _broadcast(store: Store, entry_id: str, signature: Signature) -> BroadcastRecord | None:
    found = messages.select(store, "id = ? AND NOT local AND withdrawn_at IS NULL", entry_id)
    if not found:
        return None
    (entry,) = found
    sender, sender_kind, retold, fixed_at, priority, wake, metered, length = store.row(
        "SELECT sender, sender_kind, retold, fixed_at, priority, wake, metered, length"
        " FROM broadcasts WHERE id = ?",
        entry_id,
    )
    replaced = store.column(
        "SELECT id FROM broadcasts JOIN relay_records ON name = 'broadcast ' || id"
        " WHERE sender = ? AND key = ? AND live_until = 0 AND withdrawn_as = 'replaced'"
        f" AND channel IS ? ORDER BY withdrawn_at DESC LIMIT {_REPLACED_NAMED}",
        *(sender, entry.key, entry.channel),
    )
    return BroadcastRecord(
        **signature,
        id=entry.id,
        message=entry.message,
        severity=entry.severity,
        sender=sender,
        sender_kind=sender_kind,
        sender_name=entry.sender,
        to=tuple(target for target in entry.to if _travels(target, entry.to)),
        created_at=entry.created_at,
        retold=retold,
        channel=entry.channel,
        expires_at=entry.expires_at,
        fixed_at=fixed_at,
        persistent=entry.persistent,
        priority=priority,
        key=entry.key,
        source=entry.source,
        holds=entry.holds,
        wake=bool(wake),
        metered=bool(metered),
        silent=not length,
        replaces=tuple(replaced),
    )


def _travels(target: str, targets: tuple[str, ...]) -> bool:
    """A project goes by its remote if it has one: elsewhere its path may hold another project."""
    kind, _, path = target.partition(":")
    return kind != "project" or f"repository:{origin_of(path)}" not in targets


def _expect_receipts(store: Store, record: BroadcastRecord, now: float) -> None:
    """List remote agents as pending at once, so that `receipts --wait` waits for their word."""
    if record.silent or (record.expires_at or float("inf")) <= now:
        return
    columns = ("\n".join(record.to), record.channel, record.sender)
    store.execute_many(
        "INSERT OR IGNORE INTO deliveries (agent, broadcast) VALUES (?, ?)",
        [
            (agent.key, record.id)
            for agent in addressing.elsewhere(store)
            if agent.is_named_by(*columns)
            and agent.running_since <= (record.fixed_at or float("inf"))
            and not known.has(store, f"receipt {record.id} {agent.key}")
        ],
    )
