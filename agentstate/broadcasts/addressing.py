"""Giving each agent a `deliveries` row for each broadcast that is meant for it.

Addressing happens here, when a broadcast is published or an agent appears. What is left for every
other hook is one index lookup, however much is live.
"""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.broadcasts import audience, deliveries
from agentstate.broadcasts.audience import Addresses
from agentstate.broadcasts.messages import lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.events import Agent
    from agentstate.settings import Settings
    from agentstate.store.connection import Store


def running(store: Store, settings: Settings) -> list[Addresses]:
    """The agents running on this machine, with the channels they had at their last hook."""
    agents = registry.select(store, f"{registry.RUNNING} AND host IS NULL")
    channels = dict(
        store.rows(
            "SELECT agent, channels FROM conversations JOIN inboxes ON agent = key"
            f" WHERE {registry.RUNNING}"
        )
    )
    pairs = ((agent, lines(channels.get(agent.key))) for agent in agents)
    return audience.recipients(store, pairs, settings.host_name)


address_book = running


def expected_elsewhere(store: Store, broadcast_id: str) -> list[str]:
    """The keys of other machines' agents that a broadcast is for, as far as this one can tell."""
    fixed_at, *columns = store.row(
        f"SELECT fixed_at, {audience.COLUMNS} FROM broadcasts WHERE id = ?", broadcast_id
    )
    channels = frozenset(audience.EVERYONES_CHANNELS)
    return [
        agent.key
        for agent in registry.select(store, f"{registry.RUNNING} AND host NOT NULL")
        if Addresses(agent.key, audience.addresses(agent, ""), channels).is_named_by(*columns)
        and agent.running_since <= (fixed_at or float("inf"))
    ]


def last_channels(store: Store, key: str) -> tuple[str, ...]:
    """The channels that an agent's own settings named at its last hook."""
    return lines(store.value("SELECT channels FROM inboxes WHERE agent = ?", key))


def spread(
    store: Store, broadcast_id: str, recipients: Iterable[Addresses], now: float
) -> list[str]:
    """Address a broadcast to those it names, and return their keys. It is safe to repeat."""
    # `--now` means whoever is running, but a relayed broadcast may have been a while on its way.
    length, started_by, *columns = store.row(
        f"SELECT length, CASE WHEN origin NOT NULL THEN fixed_at END, {audience.COLUMNS}"
        " FROM broadcasts WHERE id = ?",
        broadcast_id,
    )
    keys = [
        recipient.key
        for recipient in recipients
        if length
        and recipient.is_named_by(*columns)
        # A start that lies in the future was stamped before the clock was set back.
        and (started_by is None or not started_by < recipient.running_since <= now)
    ]
    add(store, [(key, broadcast_id) for key in keys], now)
    return keys


def tell_again(store: Store, broadcast_id: str, matched: list[str]) -> None:
    """Make a broadcast unseen here, except by running agents that it no longer matches."""
    absent = store.column(
        "SELECT agent FROM deliveries JOIN conversations ON key = agent"
        f" WHERE broadcast = ? AND host IS NULL AND NOT ({registry.RUNNING})",
        broadcast_id,
    )
    for key in (*matched, *absent):
        deliveries.start_over(store, "agent = ? AND broadcast = ?", key, broadcast_id)


def catch_up(store: Store, agent: Agent, channels: Iterable[str], host: str, now: float) -> None:
    """Bring an agent's deliveries in line with who it is now."""
    (recipient,) = audience.recipients(store, [(agent, channels)], host)
    due, misaddressed = [], []
    for broadcast_id, state, sent_at, is_open, *columns in store.rows(
        f"SELECT id, state, sent_at, fixed_at IS NULL, {audience.COLUMNS} FROM broadcasts b"
        " LEFT JOIN deliveries ON agent = ? AND broadcast = id WHERE live_until > ? AND length",
        *(agent.key, now),
    ):
        if state in (None, "expired") and is_open and recipient.is_named_by(*columns):
            due.append((agent.key, broadcast_id))
        elif state == "pending" and sent_at is None and not recipient.is_named_by(*columns):
            misaddressed.append((agent.key, broadcast_id))
    add(store, due, now)
    deliveries.remove(store, misaddressed)


def readdress(store: Store, agent: Agent, host: str, now: float) -> None:
    """`catch_up` for whoever cannot read the agent's own settings."""
    catch_up(store, agent, last_channels(store, agent.key), host, now)


def add(store: Store, pairs: list[tuple[str, str]], now: float) -> None:
    """Make each (agent, broadcast) pending, unless that agent has had it already."""
    fresh = [pair for pair in pairs if deliveries.add(store, [pair])]
    duplicates: dict[str, list[str]] = {}
    for key, broadcast_id in fresh:
        if broadcast_id not in duplicates:
            duplicates[broadcast_id] = duplicates_of(store, broadcast_id, now)
        for duplicate in duplicates[broadcast_id]:
            deliveries.copy_progress(store, (key, broadcast_id), duplicate)


def duplicates_of(store: Store, broadcast_id: str, now: float) -> list[str]:
    """The other live broadcasts in which the same sender says the same thing."""
    return store.column(
        "SELECT other.id FROM broadcasts b JOIN broadcasts other USING (content_hash, sender)"
        " WHERE b.id = ? AND other.live_until > ? AND other.id != b.id",
        *(broadcast_id, now),
    )
