"""Publishing and retracting broadcasts, and sending agentstate's own notices."""

from __future__ import annotations

from itertools import takewhile

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.hints import Collection, Sequence
from agentstate.base.text import one_line
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing, deliveries, messages
from agentstate.broadcasts.audience import AddressBook
from agentstate.broadcasts.columns import TOLD
from agentstate.broadcasts.drafts import Draft, Sender
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.wake import wake_sessions
from agentstate.settings import Settings
from agentstate.store.connection import Store

AGENTSTATE = Sender("agentstate", "notice", "agentstate")
_READERS = (
    "SELECT agent FROM deliveries JOIN conversations ON key = agent"
    " WHERE broadcast = ? AND host IS NULL AND (sent_at NOT NULL OR state IN ('claimed', 'seen'))"
)


class Published(Broadcast):
    """A broadcast, and what publishing it did."""

    duplicate: bool = False
    """It was already live, and was extended."""
    recipients: int = 0
    """How many running agents it matches."""
    handed_over: bool = False
    """No relay runs here, so it was sent to the fleet's server. `recipients` omits the fleet."""
    cautions: tuple[str, ...] = ()
    """Where it may not reach whom the publisher thinks."""


def publish(
    store: Store,
    settings: Settings,
    draft: Draft,
    now: float,
    *,
    again: bool = False,
    defaulted: Collection[str] = (),
) -> Published:
    """Store and address a broadcast, or extend its live duplicate.

    `defaulted` names the options that the publisher left out. A duplicate keeps those as they are,
    so that repeating a freeze neither lifts its holds nor shortens its life.
    """
    with store.write():
        book = addressing.address_book(store, settings)
        duplicate = _duplicate(store, draft, now)
        if duplicate:
            broadcast_id = duplicate.id
            _extend(store, duplicate, draft, defaulted, now)
        else:
            broadcast_id = messages.insert(store, draft, now)
        keys = addressing.spread(store, broadcast_id, book, now)
        if again:
            retold = store.value("SELECT retold FROM broadcasts WHERE id = ?", broadcast_id)
            messages.update(store, broadcast_id, retold=retold + 1)
            addressing.tell_again(store, broadcast_id, keys)
        if draft.key:
            _replace_others(store, draft, broadcast_id, now)
        if draft.wake:
            wake_sessions(store, broadcast_id)
        remote = () if draft.local else addressing.expected_elsewhere(store, broadcast_id)
        broadcast = messages.get(store, broadcast_id)
    return Published(
        **broadcast.as_dict(), duplicate=bool(duplicate), recipients=len(keys) + len(remote)
    )


def retract(
    store: Store, broadcast_id: str, sender: Sender, now: float, *, wake: bool = False
) -> bool:
    """End a broadcast. Returns False if it had already ended."""
    with store.write():
        broadcast = messages.get(store, broadcast_id)
        if sender.kind != "operator" and not is_from(store, broadcast.id, sender):
            raise InputError(
                f"{broadcast.id} was sent by {broadcast.speaker}, and an agent may retract only"
                " its own broadcasts: ask the user to retract it from their own terminal"
            )
        if broadcast.withdrawn_at is not None:
            return False
        how = "retracted" if sender.kind == "operator" else "removed"
        messages.withdraw(store, broadcast.id, how, now)
        messages.update(store, broadcast.id, wake=wake)  # A relay passes this flag on.
        if (wake or sender.kind == "operator") and broadcast.is_live(now):
            announce_retraction(store, broadcast, now, wake=wake)
    return broadcast.is_live(now)


def is_from(store: Store, broadcast_id: str, sender: Sender) -> bool:
    """Whether this sender published it, in its present session or before a /clear."""
    owner: str = store.value("SELECT sender FROM broadcasts WHERE id = ?", broadcast_id)
    if owner in (sender.id, f"session:{sender.session_id}"):
        return True
    then, here = (registry.get(store, each.partition(":")[2]) for each in (owner, sender.id))
    if not (then and here and sender.id.startswith("agent:")) or then.agent_id or here.agent_id:
        return False
    return (then.terminal, then.host) == (here.terminal, here.host)


def notify(
    store: Store,
    keys: Sequence[str],
    text: str,
    expires_at: float,
    now: float,
    to: str = "all",
    severity: str = "info",
    *,
    wake: bool = False,
) -> None:
    """Tell agents something in our own voice, provided that they still answer to `to`.

    A notice travels like any broadcast, but is not listed.
    """
    if keys:
        draft = Draft(
            text,
            AGENTSTATE,
            severity,
            to=(to,),
            expires_at=expires_at,
            fixed_at=0,
            priority=1,
            wake=wake,
            local=True,
        )
        with store.write():
            broadcast_id = messages.insert(store, draft, now)
            deliveries.add(store, [(key, broadcast_id) for key in keys])
            if wake:
                wake_sessions(store, broadcast_id)


def address_relayed(
    store: Store, book: AddressBook, broadcast_id: str, retold: int, now: float
) -> None:
    """Address what a relay has stored or updated. `retold` is its sender's count of --again."""
    query = "SELECT retold < ?, wake, live_until > ? FROM broadcasts WHERE id = ?"
    was_retold, wakes, is_live = store.row(query, retold, now, broadcast_id)
    if was_retold:
        messages.update(store, broadcast_id, retold=retold)
    if is_live:
        matched = addressing.spread(store, broadcast_id, book, now)
        if was_retold:
            addressing.tell_again(store, broadcast_id, matched)
        if wakes:
            wake_sessions(store, broadcast_id)


def _duplicate(store: Store, draft: Draft, now: float) -> Broadcast | None:
    if draft.question or draft.reply_to or draft.source == TOLD:
        return None
    found = messages.select(
        store,
        "content_hash = ? AND sender = ? AND live_until > ? AND audience = ? AND origin IS ?"
        " AND max(ifnull(starts_at, 0), ?) = ? AND NOT question AND reply_to IS NULL",
        draft.content_hash,
        draft.sender.id,
        now,
        draft.audience,
        draft.origin,
        now,
        draft.starts_at or now,
    )
    # Under two keys, the same words are two broadcasts: replacing one must leave the other.
    same_key = (each for each in found if draft.key is None or each.key in (None, draft.key))
    return next(same_key, None)


def _extend(
    store: Store, broadcast: Broadcast, draft: Draft, defaulted: Collection[str], now: float
) -> None:
    changes = {
        name: value for name, value in messages.options(draft).items() if name not in defaulted
    }
    if "expires_at" in defaulted and broadcast.expires_at is not None:
        changes["expires_at"] = draft.expires_at and max(draft.expires_at, broadcast.expires_at)
        if draft.grace and draft.expires_at is None:  # It waits for its readers again.
            changes["grace"] = max(draft.grace, broadcast.expires_at - now)
    messages.update(store, broadcast.id, **changes)


def _replace_others(store: Store, draft: Draft, broadcast_id: str, now: float) -> None:
    for earlier in store.column(
        "SELECT id FROM broadcasts"
        " WHERE sender = ? AND key = ? AND live_until > 0 AND channel IS ? AND id != ?",
        draft.sender.id,
        draft.key,
        draft.channel,
        broadcast_id,
    ):
        if draft.starts_at is None or messages.get(store, earlier).is_scheduled(now):
            messages.withdraw(store, earlier, "replaced", now)
        else:
            messages.expire(store, [earlier], draft.starts_at)


def announce_retraction(
    store: Store, broadcast: Broadcast, now: float, *, wake: bool = False
) -> None:
    """Tell its readers, and those who missed a replacement and so believe an earlier version."""
    dealt_with: set[str] = set()
    for duplicate in messages.duplicates_of(store, broadcast.id, now):
        # Readers of a live duplicate are not told, because its words still apply to them.
        dealt_with.update(addressing.meant_by(store, duplicate), store.column(_READERS, duplicate))
    for version in (broadcast.id, *_forerunners(store, broadcast.id)):
        if readers := set(store.column(_READERS, version)) - dealt_with:
            _tell(store, sorted(readers), messages.get(store, version), now, wake)
            dealt_with |= readers


def _forerunners(store: Store, broadcast_id: str) -> list[str]:
    """The unbroken line of replaced broadcasts that led to this one, latest first."""
    earlier = store.rows(
        "SELECT old.id, old.withdrawn_as FROM broadcasts b JOIN broadcasts old USING (sender, key)"
        " WHERE b.id = ? AND old.key NOT NULL AND old.channel IS b.channel AND old.rowid < b.rowid"
        " ORDER BY old.rowid DESC",
        broadcast_id,
    )
    return [old for old, _ in takewhile(lambda row: row[1] == "replaced", earlier)]


def _tell(store: Store, readers: list[str], broadcast: Broadcast, now: float, wake: bool) -> None:
    if not (wake or broadcast.persistent or broadcast.holds) or (broadcast.expires_at or now) < now:
        return
    how = store.value("SELECT withdrawn_as FROM broadcasts WHERE id = ?", broadcast.id)
    who = "Its sender" if how == "removed" else "The operator"
    text = (
        f"{who} retracted {broadcast.severity} broadcast {broadcast.id}, so it no longer"
        f' applies: "{one_line(broadcast.message, 120)}"'
    )
    if wake:
        text += "\nIf you stopped because of it, carry on."
    # An idle agent may come back believing the broadcast for as long as it would have lasted.
    expires_at = max(broadcast.expires_at or now + 30 * DAY, now + DAY)
    # The notice has the broadcast's severity, so it is read before any republication.
    notify(store, readers, text, expires_at, now, severity=broadcast.severity, wake=wake)
