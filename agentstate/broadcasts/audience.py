"""Which agents a broadcast is meant for. The `_derived` view says the same in SQL.

An agent answers to a set of addresses, and a broadcast names a set of targets. Pending deliveries
are worked out from the two, and not stored, so that publishing costs the same for any number of
agents. Whether an agent was running at the time is told by serials, since the clock can jump.
"""

from __future__ import annotations

from agentstate.base.hints import Any, Iterable, Sequence
from agentstate.base.record import Record
from agentstate.broadcasts.columns import EXCEPT, MEANING, lines
from agentstate.store.connection import Store

EVERYONES_CHANNELS = ("brain", "amygdala")
NO_END = float("inf")


class Inbox(Record):
    """What one agent answers to, and since when."""

    key: str
    addresses: tuple[str, ...]
    channels: tuple[str, ...] = ()
    """The channels that the agent's own settings name."""
    opened_at: float = 0.0
    opened_after: int = 0
    closed_after: int | None = None


class AddressBook:
    """Inboxes by address. Answers are remembered, so make one for each piece of work."""

    def __init__(self, store: Store, inboxes: Iterable[Inbox], as_of: float = NO_END) -> None:
        """Subscriptions made after `as_of` do not count."""
        self._store, self._as_of = store, as_of
        self.inboxes = {inbox.key: inbox for inbox in inboxes}
        self._by_address: dict[str, set[str]] = {}
        for inbox in self.inboxes.values():
            for address in inbox.addresses:
                self._by_address.setdefault(address, set()).add(inbox.key)
        self._named: dict[tuple[str, str | None, str], frozenset[str]] = {}
        self._subscribers: dict[str, set[str]] = {}
        everyone = self.inboxes.values()
        self._last_opened_at = max((each.opened_at for each in everyone), default=0.0)
        self._last_opened_after = max((each.opened_after for each in everyone), default=0)
        self._closed = [each for each in everyone if each.closed_after is not None]

    def named_by(self, audience: str, channel: str | None, sender: str) -> frozenset[str]:
        """The keys of the agents that match, whenever they ran."""
        if (found := self._named.get((audience, channel, sender))) is None:
            wanted: set[str] = set()
            unwanted = {sender[6:]} if sender.startswith("agent:") else set()
            for target in lines(audience):
                if target.startswith(EXCEPT):
                    unwanted |= self._answering(target) | self._answering(target[len(EXCEPT) :])
                else:
                    wanted |= self._answering(target)
            if channel is not None:
                wanted &= self.subscribers(channel)
            found = self._named[audience, channel, sender] = frozenset(wanted - unwanted)
        return found

    def meant_by(
        self, serial: int, joinable_until: float, audience: str, channel: str | None, sender: str
    ) -> frozenset[str]:
        """The matching agents that were running when it was published, or that joined in time."""
        keys = self.named_by(audience, channel, sender)
        if keys and serial <= self._last_opened_after and joinable_until <= self._last_opened_at:
            keys = frozenset(
                key
                for key in keys
                if serial > self.inboxes[key].opened_after
                or self.inboxes[key].opened_at < joinable_until
            )
        gone = [each.key for each in self._closed if (each.closed_after or 0) < serial]
        return keys.difference(gone) if gone else keys

    def subscribers(self, channel: str) -> set[str]:
        if channel in EVERYONES_CHANNELS:
            return set(self.inboxes)
        if channel not in self._subscribers:
            found = self._subscribers[channel] = {
                inbox.key
                for inbox in self.inboxes.values()
                if channel in inbox.channels or "*" in inbox.channels
            }
            query = "SELECT target FROM subscriptions WHERE channel IN (?, '*')"
            query += " AND ifnull(made_at, 0) < ?"
            found.update(*map(self._answering, self._store.column(query, channel, self._as_of)))
        return self._subscribers[channel]

    def _answering(self, target: str) -> set[str]:
        if not target.startswith("branch:") or set(target).isdisjoint("*?["):
            return self._by_address.get(target, set())
        return {
            key
            for address, keys in self._by_address.items()
            if address.startswith("branch:")
            and self._store.value("SELECT ? GLOB ?", address, target)
            for key in keys
        }


def read_inboxes(
    store: Store, condition: str, *parameters: object, as_of: float = NO_END
) -> AddressBook:
    rows = store.rows(
        "SELECT agent, addresses, channels, opened_at, opened_after, closed_after FROM inboxes"
        f" WHERE addresses NOT NULL AND {condition}",
        *parameters,
    )
    inboxes = (Inbox(key, lines(text[1:-1]), lines(own), *rest) for key, text, own, *rest in rows)
    return AddressBook(store, inboxes, as_of)


def unstored(
    store: Store, key: str, columns: str, condition: str, *parameters: object
) -> list[Sequence[Any]]:
    """These columns of each broadcast `b` that is meant for an agent and has no row for it yet."""
    rows = store.rows(
        f"SELECT {MEANING}, {columns} FROM broadcasts b INDEXED BY broadcasts_live"
        f" WHERE {condition} AND length"
        " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE agent = ? AND broadcast = b.id)",
        *parameters,
        key,
    )
    if not rows:
        return []
    book = read_inboxes(store, "agent = ?", key)
    return [row[5:] for row in rows if book.meant_by(*row[:5])]
