"""Keeping inboxes in step with their agents, and addressing broadcasts to them.

A pending delivery gets a row here only when `audience` could not work it out later, or when
another process has to see it. The caller holds the transaction, unless it calls `refresh`.
"""

from __future__ import annotations

import time

from agentstate.agents import registry
from agentstate.base.hints import Collection
from agentstate.broadcasts import audience, deliveries, inbox, messages
from agentstate.broadcasts.audience import AddressBook, Inbox
from agentstate.broadcasts.columns import DUE, MEANING, NAMING, lines
from agentstate.events import Agent
from agentstate.settings import Settings
from agentstate.store.connection import Store

_RUNNING_HERE = f"{registry.RUNNING} AND host IS NULL"
_OPEN = "closed_after IS NULL AND opened_at >= 0"


def refresh(store: Store, host: str) -> None:
    """Update the inboxes of agents that have changed with no hook of their own, as by a checkout.

    It looks at every running agent, so call it before taking the write lock.
    """
    query = f"SELECT agent, addresses, inherited FROM inboxes WHERE {_OPEN}"
    stored = {key: rest for key, *rest in store.rows(query)}
    for agent in registry.select(store, _RUNNING_HERE):
        text, inherited = stored.get(agent.key, (None, None))
        if text and text != deliveries.wrap(inbox.addresses(agent, host, lines(inherited))):
            with store.write():
                readdress(store, registry.get(store, agent.key) or agent, host, time.time())


def open_and_close(store: Store, host: str, now: float) -> None:
    """Open running agents' inboxes and close the rest. Call it before giving out a serial."""
    stopped = store.column(
        f"SELECT agent FROM inboxes WHERE {_OPEN}"
        f" AND NOT (SELECT {_RUNNING_HERE} FROM conversations WHERE key = agent)"
    )
    deliveries.close_inboxes(store, stopped, inbox.last_serial(store))
    has_inbox = f"EXISTS (SELECT 1 FROM inboxes WHERE agent = key AND {_OPEN})"
    for agent in registry.select(store, f"{_RUNNING_HERE} AND NOT {has_inbox}"):
        readdress(store, agent, host, now)


def address_book(store: Store, settings: Settings) -> AddressBook:
    """The running agents' inboxes. Make one for all the broadcasts of a transaction."""
    open_and_close(store, settings.host_name, time.time())
    return audience.read_inboxes(store, _OPEN)


def expected_elsewhere(store: Store, broadcast_id: str) -> list[str]:
    """The keys of other machines' agents that a broadcast is for, as far as this one can tell."""
    query = f"SELECT length, ifnull(fixed_at, 1e18), {NAMING} FROM broadcasts WHERE id = ?"
    length, fixed_at, targets, channel, sender = store.row(query, broadcast_id)
    if not length or channel not in (None, *audience.EVERYONES_CHANNELS):
        return []
    agents = registry.select(store, f"{registry.RUNNING} AND host NOT NULL")
    inboxes = (
        Inbox(each.key, inbox.addresses(each, ""), (), each.running_since) for each in agents
    )
    book = AddressBook(store, inboxes)
    named = book.named_by(targets, channel, sender)
    return sorted(key for key in named if book.inboxes[key].opened_at <= fixed_at)


def last_channels(store: Store, key: str) -> tuple[str, ...]:
    """The channels that an agent's own settings named at its last hook."""
    return lines(store.value("SELECT channels FROM inboxes WHERE agent = ?", key))


def readdress(
    store: Store, agent: Agent, host: str, now: float, channels: tuple[str, ...] | None = None
) -> None:
    """Open an agent's inbox anew, as who it is now. Without `channels` it keeps those it had."""
    key = agent.key
    before = store.row("SELECT channels, inherited, opened_at FROM inboxes WHERE agent = ?", key)
    own, inherited, opened_at = before or ("", "", None)
    if opened_at is not None:
        store_history(store, key, opened_at, now)
        fixed = audience.unstored(store, key, "id", "live_until > ? AND fixed_at NOT NULL", now)
        deliveries.add(store, [(key, broadcast_id) for (broadcast_id,) in fixed])
    names = inbox.addresses(agent, host, lines(inherited))
    channels = lines(own) if channels is None else channels
    deliveries.open_inbox(store, Inbox(key, names, channels, now, inbox.last_serial(store)))
    if before:
        drop_misaddressed(store, "agent = ?", key)


def store_history(store: Store, key: str, since: float, now: float) -> None:
    """Before an inbox changes, keep the receipts of what ended unread while it was open."""
    for ended in ("live_until BETWEEN ? AND ?", "live_until = 0 AND withdrawn_at BETWEEN ? AND ?"):
        rows = audience.unstored(store, key, "id", f"{ended} AND sender_kind != 'feed'", since, now)
        deliveries.add(store, [(key, broadcast_id) for (broadcast_id,) in rows])


def drop_misaddressed(store: Store, condition: str, *parameters: object) -> None:
    """Of these stored deliveries, remove the unsent ones whose agent no longer matches."""
    books: dict[str, AddressBook] = {}
    wrong = []
    for key, broadcast_id, *naming in store.rows(
        f"SELECT agent, id, {NAMING} FROM deliveries CROSS JOIN broadcasts ON id = broadcast"
        f" WHERE {condition} AND {DUE} AND sent_at IS NULL AND live_until > ?",
        *parameters,
        time.time(),
    ):
        if key not in books:
            books[key] = audience.read_inboxes(store, "agent = ?", key)
        if books[key].inboxes and not books[key].named_by(*naming):
            wrong.append((key, broadcast_id))
    deliveries.remove(store, wrong)


def spread(store: Store, broadcast_id: str, book: AddressBook, now: float) -> Collection[str]:
    """Address a broadcast to those it names, and return their keys. It is safe to repeat."""
    length, serial, is_fed, is_stored, relayed_at, *naming = store.row(
        "SELECT length, serial, sender_kind = 'feed',"
        # A relay reports stored deliveries to other machines, and a wake-up is noted on one.
        " wake OR NOT local AND sender_kind != 'feed' AND EXISTS (SELECT 1 FROM relay),"
        f" CASE WHEN origin NOT NULL THEN fixed_at END, {NAMING} FROM broadcasts WHERE id = ?",
        broadcast_id,
    )
    if not length:
        return ()
    keys: Collection[str] = book.named_by(*naming)
    if relayed_at is None:
        if serial and not is_fed:
            # A new serial would hide the broadcast from the recipients that have stopped since.
            absent = meant_by(store, broadcast_id, "closed_after NOT NULL")
            deliveries.add(store, [(key, broadcast_id) for key in absent])
        messages.renumber(store, [broadcast_id], now)
    else:
        # `--now` means whoever was running when it left its machine. A start that lies in the
        # future was stamped before the clock was set back.
        query = f"SELECT key FROM conversations WHERE {registry.RUNNING} AND running_since > ?"
        late = store.column(f"{query} AND running_since <= ?", relayed_at, now)
        keys = frozenset(keys).difference(late)
    deliveries.revive(store, broadcast_id)
    if is_stored or relayed_at is not None:
        deliveries.add(store, [(key, broadcast_id) for key in keys])
    for duplicate_id in messages.duplicates_of(store, broadcast_id, now):
        query = "SELECT agent FROM deliveries WHERE broadcast = ? AND shown_at NOT NULL"
        for key in store.column(query, duplicate_id):
            if key in keys:
                deliveries.copy_progress(store, (key, broadcast_id), (key, duplicate_id))
    return keys


def meant_by(
    store: Store, broadcast_id: str, condition: str = "1", *, as_of: float = audience.NO_END
) -> frozenset[str]:
    """The agents here that a broadcast is meant for, by those inboxes that meet a condition."""
    length, *meaning = store.row(
        f"SELECT length, {MEANING} FROM broadcasts WHERE id = ?", broadcast_id
    )
    overlapping = f"{condition} AND ifnull(closed_after >= ?, 1)" if length else "0 AND ?"
    return audience.read_inboxes(store, overlapping, meaning[0], as_of=as_of).meant_by(*meaning)


def tell_again(store: Store, broadcast_id: str, matched: Collection[str]) -> None:
    """Make a broadcast unseen, except by agents running here that it no longer matches."""
    rows = store.rows(
        f"SELECT agent, {_RUNNING_HERE} FROM deliveries JOIN conversations ON key = agent"
        " WHERE broadcast = ? AND (host NOT NULL OR shown_at NOT NULL OR state != 'pending')",
        broadcast_id,
    )
    keys = [key for key, is_here in rows if key in matched or not is_here]
    deliveries.start_over(store, [(key, broadcast_id) for key in keys])
