"""Publishing and retracting."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.text import one_line
from agentstate.base.times import DAY
from agentstate.broadcasts import audience, entries, fanout, ledger, wake, writing
from agentstate.broadcasts.entries import Entry
from agentstate.identity import conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from agentstate.broadcasts.drafts import Draft, Sender
    from agentstate.settings import Settings
    from agentstate.store.connection import Store


class Published(Entry):
    """An entry, and what publishing it did."""

    duplicate: bool
    """It was already live, and was extended."""
    recipients: int
    """How many running agents it matches."""


def publish(
    store: Store,
    settings: Settings,
    draft: Draft,
    now: float,
    *,
    again: bool = False,
    defaulted: Collection[str] = (),
) -> Published:
    """Store and address an entry, or extend its live duplicate.

    `defaulted` names the options that the publisher left out. A duplicate keeps those as they are,
    so that repeating a freeze neither lifts its holds nor shortens its life.
    """
    with store.write():
        duplicate = _duplicate(store, draft, now)
        if duplicate:
            entry_id = duplicate.id
            _extend(store, duplicate, draft, defaulted)
        else:
            entry_id = writing.insert(store, draft, now)
        keys = fanout.spread(store, entry_id, fanout.running(store, settings), now)
        if again:
            _retell(store, entry_id, keys)
        if draft.key:
            _replace_others(store, draft, entry_id, now)
        if draft.wake:
            wake.ring(store, entry_id)
        matched = len(keys) + _matched_elsewhere(store, draft)
        entry = entries.get(store, entry_id)
    return Published(**entry.as_dict(), duplicate=bool(duplicate), recipients=matched)


def retract(store: Store, entry_id: str, sender: Sender, now: float) -> bool:
    """End an entry. Returns False if it had already ended."""
    with store.write():
        entry = entries.get(store, entry_id)
        owner = store.value("SELECT sender FROM broadcasts WHERE id = ?", entry.id)
        if sender.kind != "operator" and owner not in (sender.id, f"session:{sender.session_id}"):
            raise InputError(
                f"{entry.id} was sent by {entry.sender}, and an agent may retract only its own"
                " entries: ask the user to retract it from their own terminal"
            )
        if not entry.is_live(now):
            return False
        writing.withdraw(
            store, entry.id, "retracted" if sender.kind == "operator" else "removed", now
        )
        if sender.kind == "operator":
            announce_retraction(store, entry, now)
    return True


def announce_retraction(store: Store, entry: Entry, now: float) -> None:
    """Tell those on this machine who read a persistent entry, unless a twin still says it."""
    if not entry.persistent:
        return
    query = (
        "SELECT agent FROM deliveries JOIN conversations ON key = agent"
        " WHERE broadcast = ? AND host IS NULL"
    )
    readers = set(
        store.column(f"{query} AND (sent_at NOT NULL OR state IN ('claimed', 'seen'))", entry.id)
    )
    for twin in fanout.twins_of(store, entry.id, now):
        readers.difference_update(store.column(query, twin))
    text = (
        f"The operator retracted {entry.severity} entry {entry.id}, so it no longer applies:"
        f' "{one_line(entry.message, 120)}"'
    )
    # An idle agent may come back believing the entry for as long as it would have lasted.
    expires_at = max(entry.expires_at or now + 30 * DAY, now + DAY)
    # At the entry's severity it is read before the same words published anew, not after them.
    writing.notify(store, sorted(readers), text, expires_at, now, severity=entry.severity)


def _duplicate(store: Store, draft: Draft, now: float) -> Entry | None:
    found = entries.select(
        store,
        "content_hash = ? AND sender = ? AND live_until > ? AND audience = ? AND origin IS ?",
        *(draft.content_hash, draft.sender.id, now, "\n".join(draft.to), draft.origin),
    )
    # Under two keys, the same words are two entries: replacing one must leave the other.
    same_key = (entry for entry in found if draft.key is None or entry.key in (None, draft.key))
    return next(same_key, None)


def _extend(store: Store, entry: Entry, draft: Draft, defaulted: Collection[str]) -> None:
    changes = {
        name: value for name, value in writing.options(draft).items() if name not in defaulted
    }
    if "expires_at" in defaulted and entry.expires_at is not None:
        changes["expires_at"] = draft.expires_at and max(draft.expires_at, entry.expires_at)
    writing.update(store, entry.id, **changes)


def _retell(store: Store, entry_id: str, matched: list[str]) -> None:
    """Make an entry unseen, except by those running here whom it no longer matches."""
    store.execute("UPDATE broadcasts SET retold = retold + 1 WHERE id = ?", entry_id)
    absent = store.column(
        "SELECT agent FROM deliveries JOIN conversations ON key = agent"
        f" WHERE broadcast = ? AND NOT ({conversations.RUNNING} AND host IS NULL)",
        entry_id,
    )
    for key in (*matched, *absent):
        ledger.start_over(store, "agent = ? AND broadcast = ?", key, entry_id)


def _replace_others(store: Store, draft: Draft, entry_id: str, now: float) -> None:
    for earlier in store.column(
        "SELECT id FROM broadcasts"
        " WHERE sender = ? AND key = ? AND live_until > ? AND channel IS ? AND id != ?",
        *(draft.sender.id, draft.key, now, draft.channel, entry_id),
    ):
        writing.withdraw(store, earlier, "replaced", now)


def _matched_elsewhere(store: Store, draft: Draft) -> int:
    """Running agents on other machines. Their subscriptions are not known here."""
    if draft.local or draft.silent or draft.channel not in (None, *audience.EVERYONES_CHANNELS):
        return 0
    remote = conversations.select(store, f"{conversations.RUNNING} AND host NOT NULL")
    return sum(not audience.addresses(agent, "").isdisjoint(draft.to) for agent in remote)
