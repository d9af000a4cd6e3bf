"""Which agents a broadcast is meant for. The `_derived` view says the same in SQL.

An agent answers to a set of addresses, and a broadcast names a set of targets. Pending deliveries
are worked out from the two, and not stored, so that publishing costs the same for any number of
agents. Whether an agent was running at the time is told by serials, since the clock can jump.
"""

from __future__ import annotations

from agentstate import config
from agentstate.base.record import Record
from agentstate.broadcasts.deliveries import DUE
from agentstate.broadcasts.messages import EXCEPT, STARTED, lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from agentstate.events import Agent
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

EVERYONES_CHANNELS = ("brain", "amygdala")
NAMING = "audience, channel, sender"
"""The columns of `broadcasts` that `AddressBook.named_by` takes."""
MEANING = (
    "serial, CASE WHEN fixed_at IS NULL THEN ifnull(withdrawn_at, live_until)"
    f" ELSE ifnull(starts_at, 0) END, {NAMING}"
)
"""The five that `AddressBook.meant_by` takes."""
STORED_DUE = (
    "deliveries INDEXED BY deliveries_due CROSS JOIN broadcasts b ON id = broadcast"
    f" WHERE agent = ? AND {DUE} AND {STARTED}"
)
"""Takes an agent and the time."""
_MAX_PASSED_OVER = 16
"""How many of other agents' broadcasts a hook reads past before it takes the lock to note that."""


class Inbox(Record):
    """What one agent answers to, and since when."""

    key: str
    addresses: tuple[str, ...]
    channels: tuple[str, ...] = ()
    """Those of its own settings."""
    opened_at: float = 0.0
    opened_after: int = 0
    closed_after: int | None = None


class AddressBook:
    """Inboxes by address. Answers are remembered, so make one for each piece of work."""

    def __init__(self, store: Store, inboxes: Iterable[Inbox]) -> None:
        self._store = store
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
        """Those of them that were running when it was published, or joined in time."""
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
            found.update(*map(self._answering, self._store.column(query, channel)))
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


def read_inboxes(store: Store, condition: str, *parameters: object) -> AddressBook:
    rows = store.rows(
        "SELECT agent, addresses, channels, opened_at, opened_after, closed_after FROM inboxes"
        f" WHERE addresses NOT NULL AND {condition}",
        *parameters,
    )
    inboxes = (Inbox(key, lines(text[1:-1]), lines(own), *rest) for key, text, own, *rest in rows)
    return AddressBook(store, inboxes)


def unstored(
    store: Store, key: str, columns: str, condition: str, *parameters: object
) -> list[Sequence[Any]]:
    """These columns of each broadcast `b` that is meant for an agent and has no row for it yet."""
    rows = store.rows(
        f"SELECT {MEANING}, {columns} FROM broadcasts b INDEXED BY broadcasts_live"
        f" WHERE {condition} AND length"
        " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE agent = ? AND broadcast = b.id)",
        *(*parameters, key),
    )
    if not rows:
        return []
    book = read_inboxes(store, "agent = ?", key)
    return [row[5:] for row in rows if book.meant_by(*row[:5])]


def names_everyone(audience: str, channel: str | None, sender: str) -> bool:
    return audience == "all" and channel is None and not sender.startswith("agent:")


def addresses(agent: Agent, this_host: str, inherited: Iterable[str] = ()) -> tuple[str, ...]:
    """Every target that names the agent. The branch comes last, where a glob cannot overrun it."""
    found = ["all", "main" if agent.kind == "main" else "subagents", *inherited]
    if agent.kind == "teammate":
        found.append("teammates")
    if agent.name and agent.team:
        found.append(f"{agent.name}@{agent.team}")
    qualified = {
        "agent": agent.key,
        "session": agent.session_id,
        "type": agent.agent_type,
        "team": agent.team,
        "project": agent.project,
        "repository": agent.repository,
        "host": agent.host or this_host,
        # A message to a terminal is for its own agent, but leaving one out leaves out its helpers.
        f"{EXCEPT}terminal" if agent.agent_id else "terminal": agent.terminal,
        "worktree": agent.worktree,
        "branch": agent.branch,
    }
    found += (f"{kind}:{value}" for kind, value in qualified.items() if value)
    return tuple(address for address in found if "\n" not in address)


def configured_channels(settings: Settings, agent: Agent) -> tuple[str, ...]:
    """The channels that the agent's environment, the user's file and its project's file name."""
    named = {*settings.channels, settings.brain_channel, *config.channels(settings, agent.project)}
    return tuple(sorted(name for name in named if name.isprintable()))


def signature(agent: Agent) -> str:
    """Its place in a team, if any, and which run of the agent this is."""
    place = f"{agent.name}@{agent.team}" if agent.kind == "teammate" and agent.team else ""
    return f"{place}\n{agent.running_since}"


def is_current(store: Store, agent: Agent, channels: tuple[str, ...], host: str) -> bool:
    """Whether the agent's inbox is open, and describes it as it is now."""
    row = store.row(
        "SELECT addressed_as, channels, addresses, inherited FROM inboxes"
        " WHERE agent = ? AND closed_after IS NULL AND addresses NOT NULL",
        agent.key,
    )
    return bool(row) and (row[0], lines(row[1]), lines(row[2][1:-1])) == (
        signature(agent),
        channels,
        addresses(agent, host, lines(row[3])),
    )


def has_news(store: Store, key: str, now: float) -> bool:
    """Whether an agent has anything to be sent, or an inbox that is worth bringing up to date.

    Every hook asks this, and with nothing new it costs two index searches.
    """
    if store.value(f"SELECT 1 FROM {STORED_DUE} LIMIT 1", key, now):
        return True
    checked, recheck, new = store.row(
        "SELECT checked, recheck_at <= ?1, (SELECT count(*) FROM broadcasts"
        "  INDEXED BY broadcasts_live WHERE live_until > ?1 AND serial > checked)"
        " FROM inboxes WHERE agent = ?2",
        *(now, key),
    ) or (0, False, 0)
    if recheck or new > _MAX_PASSED_OVER:
        return True
    condition = f"live_until > ? AND serial > ? AND {STARTED}"
    return bool(new and unstored(store, key, "id", condition, now, checked, now))
