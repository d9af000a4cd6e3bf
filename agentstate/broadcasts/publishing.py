"""Publishing and retracting."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.broadcasts import addressing, messages, retractions, wake, writing
from agentstate.broadcasts.messages import Broadcast
from agentstate.delivery import injections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from agentstate.broadcasts.drafts import Draft, Sender
    from agentstate.settings import Settings
    from agentstate.store.connection import Store


class Published(Broadcast):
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
        keys = addressing.spread(store, entry_id, addressing.running(store, settings), now)
        if again:
            _retell(store, entry_id, keys)
        if draft.key:
            _replace_others(store, draft, entry_id, now)
        if draft.wake:
            wake.ring(store, entry_id)
        matched = len(keys) + _matched_elsewhere(store, draft)
        entry = messages.get(store, entry_id)
    return Published(**entry.as_dict(), duplicate=bool(duplicate), recipients=matched)


def retract(store: Store, entry_id: str, sender: Sender, now: float) -> bool:
    """End an entry. Returns False if it had already ended."""
    with store.write():
        entry = messages.get(store, entry_id)
        owner = store.value("SELECT sender FROM broadcasts WHERE id = ?", entry.id)
        if sender.kind != "operator" and owner not in (sender.id, f"session:{sender.session_id}"):
            raise InputError(
                f"{entry.id} was sent by {entry.sender}, and an agent may retract only its own"
                " entries: ask the user to retract it from their own terminal"
            )
        if entry.withdrawn_at is not None:
            return False
        writing.withdraw(
            store, entry.id, "retracted" if sender.kind == "operator" else "removed", now
        )
        if sender.kind == "operator" and entry.is_live(now):
            retractions.announce(store, entry, now)
    return entry.is_live(now)


def _duplicate(store: Store, draft: Draft, now: float) -> Broadcast | None:
    found = messages.select(
        store,
        "content_hash = ? AND sender = ? AND live_until > ? AND audience = ? AND origin IS ?",
        *(draft.content_hash, draft.sender.id, now, "\n".join(draft.to), draft.origin),
    )
    # Under two keys, the same words are two entries: replacing one must leave the other.
    same_key = (entry for entry in found if draft.key is None or entry.key in (None, draft.key))
    return next(same_key, None)


def _extend(store: Store, entry: Broadcast, draft: Draft, defaulted: Collection[str]) -> None:
    changes = {
        name: value for name, value in writing.options(draft).items() if name not in defaulted
    }
    if "expires_at" in defaulted and entry.expires_at is not None:
        changes["expires_at"] = draft.expires_at and max(draft.expires_at, entry.expires_at)
    writing.update(store, entry.id, **changes)


def _retell(store: Store, entry_id: str, matched: list[str]) -> None:
    store.execute("UPDATE broadcasts SET retold = retold + 1 WHERE id = ?", entry_id)
    addressing.tell_again(store, entry_id, matched)
    elsewhere = "agent IN (SELECT key FROM conversations WHERE host NOT NULL)"
    injections.start_over(store, f"broadcast = ? AND {elsewhere}", entry_id)


def _replace_others(store: Store, draft: Draft, entry_id: str, now: float) -> None:
    for earlier in store.column(
        "SELECT id FROM broadcasts"
        " WHERE sender = ? AND key = ? AND live_until > 0 AND channel IS ? AND id != ?",
        *(draft.sender.id, draft.key, draft.channel, entry_id),
    ):
        writing.withdraw(store, earlier, "replaced", now)


def _matched_elsewhere(store: Store, draft: Draft) -> int:
    if draft.local or draft.silent:
        return 0
    columns = ("\n".join(draft.to), draft.channel, draft.sender.id)
    return sum(recipient.is_named_by(*columns) for recipient in addressing.elsewhere(store))
