"""Storing another machine's entry, and ending one. Callers hold the transaction."""

from agentstate.base.errors import InputError
from agentstate.base.text import one_line
from agentstate.broadcasts import addressing, messages, retractions, wake, writing
from agentstate.broadcasts.audience import Addresses
from agentstate.broadcasts.drafts import MAX_LABEL, OPERATOR, Draft, Sender
from agentstate.relay import outbox
from agentstate.relay.records import BroadcastRecord, Ending
from agentstate.store.connection import Store

_SENDERS = {"operator": ("operator",), "agent": ("agent", "session"), "feed": ("feed",)}


def save(store: Store, record: BroadcastRecord, *, is_own: bool) -> bool:
    """Insert an entry or bring it up to date. False if this machine has the say over it.

    A record of our own is one that a restore from backup made us forget. If the whole entry was
    forgotten it still gets an origin, since any peer can claim to be us.
    """
    draft = _draft(record)
    stored = store.row(
        "SELECT origin, local, content_hash, sender FROM broadcasts WHERE id = ?", record.id
    )
    if stored is None:
        writing.insert(store, draft, record.created_at, record.id)
        return True
    origin, is_local, content_hash, sender = stored
    if origin is None and (is_local or not is_own or outbox.is_queued(store, record.id)):
        return False
    if (content_hash, sender) != (draft.content_hash, draft.sender.id):
        raise InputError(f"entry {record.id} is already known, with other words")
    changes = writing.options(draft)
    if origin is None:
        del changes["audience"]  # Ours has the paths that do not travel.
    else:
        changes["origin"] = record.host
    writing.update(store, record.id, **changes)
    return True


def address(store: Store, record: BroadcastRecord, recipients: list[Addresses], now: float) -> None:
    is_retold = store.execute(
        "UPDATE broadcasts SET retold = ?1 WHERE id = ?2 AND retold < ?1", record.retold, record.id
    )
    if _is_live(store, record.id, now):
        matched = addressing.spread(store, record.id, recipients, now)
        if is_retold:
            addressing.tell_again(store, record.id, matched)
        if record.wake:
            wake.ring(store, record.id)


def end(store: Store, record: Ending, now: float) -> bool:
    """Withdraw an entry. False if it has yet to arrive."""
    stored = store.row("SELECT local, withdrawn_at FROM broadcasts WHERE id = ?", record.id)
    if stored and not stored[0] and stored[1] is None:
        entry = messages.get(store, record.id)
        writing.withdraw(store, entry.id, record.how, record.ended_at)
        outbox.unqueue_ending(store, entry.id)  # The fleet has it already.
        if record.how == "retracted" and entry.is_live(now):
            retractions.announce(store, entry, now)
    return stored is not None


def settle_key(store: Store, record: BroadcastRecord, now: float) -> None:
    """Of two entries that took one key without knowing of each other, the later one stays.

    Only their publishers decide, and the rest of the fleet hears of it as any other ending.
    A feed is left out, since its machine would only publish the loser again.
    """
    if record.key is None or record.sender_kind == "feed" or not _is_live(store, record.id, now):
        return
    for own_id, created_at in store.rows(
        "SELECT id, created_at FROM broadcasts WHERE sender = ? AND key = ? AND live_until > ?"
        " AND channel IS ? AND origin IS NULL AND NOT local AND id != ?",
        *(record.sender, record.key, now, record.channel, record.id),
    ):
        _, earlier = min((round(created_at, 3), own_id), (round(record.created_at, 3), record.id))
        if _is_live(store, earlier, now):
            writing.withdraw(store, earlier, "replaced", now)


def _is_live(store: Store, entry_id: str, now: float) -> bool:
    return bool(store.value("SELECT live_until > ? FROM broadcasts WHERE id = ?", now, entry_id))


def _draft(record: BroadcastRecord) -> Draft:
    if record.sender.partition(":")[0] not in _SENDERS[record.sender_kind]:
        raise InputError(f"the sender of entry {record.id} is no {record.sender_kind}")
    sender = Sender(record.sender, record.sender_kind, one_line(record.sender_name, MAX_LABEL))
    return Draft(
        record.message,
        sender=OPERATOR if record.sender_kind == "operator" else sender,
        severity=record.severity,
        channel=record.channel,
        to=record.to,
        expires_at=record.expires_at,
        fixed_at=record.fixed_at,
        persistent=record.persistent,
        priority=record.priority,
        key=record.key,
        source=record.source,
        holds=record.holds,
        wake=record.wake,
        metered=record.metered,
        silent=record.silent,
        origin=record.host,
    )
