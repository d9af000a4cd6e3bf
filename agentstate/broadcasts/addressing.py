"""Giving each agent a `deliveries` row for each entry that is meant for it.

Addressing happens here, when an entry is published or an agent appears. What is left for every
other hook is one index lookup, however much is live.
"""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.broadcasts import audience
from agentstate.broadcasts.messages import lines
from agentstate.delivery import injections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.broadcasts.audience import Addresses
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


def elsewhere(store: Store) -> list[Addresses]:
    """The agents running on other machines, with only the channels that everyone has."""
    channels = frozenset(audience.EVERYONES_CHANNELS)
    return [
        audience.Addresses(agent.key, audience.addresses(agent, ""), channels, agent.running_since)
        for agent in registry.select(store, f"{registry.RUNNING} AND host NOT NULL")
    ]


def last_channels(store: Store, key: str) -> tuple[str, ...]:
    """The channels that an agent's own settings named at its last hook."""
    return lines(store.value("SELECT channels FROM inboxes WHERE agent = ?", key))


def spread(store: Store, entry_id: str, recipients: Iterable[Addresses], now: float) -> list[str]:
    """Address an entry to those it names, and return their keys. Repeating it changes nothing."""
    # `--now` means whoever is running, but an entry from another machine may have been on its way.
    length, started_by, *columns = store.row(
        f"SELECT length, CASE WHEN origin NOT NULL THEN fixed_at END, {audience.COLUMNS}"
        " FROM broadcasts WHERE id = ?",
        entry_id,
    )
    keys = [
        recipient.key
        for recipient in recipients
        if length
        and recipient.is_named_by(*columns)
        # A start that lies in the future was stamped before the clock was set back.
        and (started_by is None or not started_by < recipient.running_since <= now)
    ]
    add(store, [(key, entry_id) for key in keys], now)
    return keys


def tell_again(store: Store, entry_id: str, matched: list[str]) -> None:
    """Make an entry unseen on this machine, except by running agents that it no longer matches."""
    absent = store.column(
        "SELECT agent FROM deliveries JOIN conversations ON key = agent"
        f" WHERE broadcast = ? AND host IS NULL AND NOT ({registry.RUNNING})",
        entry_id,
    )
    for key in (*matched, *absent):
        injections.start_over(store, "agent = ? AND broadcast = ?", key, entry_id)


def catch_up(store: Store, agent: Agent, channels: Iterable[str], host: str, now: float) -> None:
    """Bring an agent's deliveries in line with who it is now."""
    (recipient,) = audience.recipients(store, [(agent, channels)], host)
    due, misaddressed = [], []
    for entry_id, state, is_open, *columns in store.rows(
        f"SELECT id, state, fixed_at IS NULL, {audience.COLUMNS} FROM broadcasts b"
        " LEFT JOIN deliveries ON agent = ? AND broadcast = id WHERE live_until > ? AND length",
        *(agent.key, now),
    ):
        if state in (None, "expired") and is_open and recipient.is_named_by(*columns):
            due.append((agent.key, entry_id))
        elif state == "pending" and not recipient.is_named_by(*columns):
            misaddressed.append((agent.key, entry_id))
    add(store, due, now)
    store.execute_many(
        "DELETE FROM deliveries WHERE agent = ? AND broadcast = ? AND sent_at IS NULL", misaddressed
    )


def readdress(store: Store, agent: Agent, host: str, now: float) -> None:
    """`catch_up` for whoever cannot read the agent's own settings."""
    catch_up(store, agent, last_channels(store, agent.key), host, now)


def add(store: Store, pairs: list[tuple[str, str]], now: float) -> None:
    """Make each (agent, entry) pending, unless that agent has had it already."""
    fresh = [
        pair
        for pair in pairs
        if store.execute(
            "INSERT INTO deliveries (agent, broadcast) VALUES (?, ?) ON CONFLICT (agent, broadcast)"
            " DO UPDATE SET state = 'pending' WHERE state = 'expired'",
            *pair,
        )
    ]
    twins: dict[str, list[str]] = {}
    for key, entry_id in fresh:
        if entry_id not in twins:
            twins[entry_id] = twins_of(store, entry_id, now)
        for twin in twins[entry_id]:
            _take_over(store, key, entry_id, twin)


def twins_of(store: Store, entry_id: str, now: float) -> list[str]:
    """The other live entries in which the same sender says the same thing."""
    return store.column(
        "SELECT twin.id FROM broadcasts b JOIN broadcasts twin USING (content_hash, sender)"
        " WHERE b.id = ? AND twin.live_until > ? AND twin.id != b.id",
        *(entry_id, now),
    )


def _take_over(store: Store, key: str, entry_id: str, twin: str) -> None:
    """Count what an agent was sent of one entry toward its twin, so that it reads them once."""
    earlier = store.row(
        "SELECT state, allowance, sent_at, shown_at, acked_at FROM deliveries"
        " WHERE agent = ? AND broadcast = ? AND shown_at NOT NULL AND state != 'lost'",
        *(key, twin),
    )
    if earlier:
        store.execute(
            "UPDATE deliveries SET state = ?, allowance = ?, sent_at = ?, shown_at = ?,"
            " acked_at = ? WHERE agent = ? AND broadcast = ?",
            *(*earlier, key, entry_id),
        )
        store.execute(
            "INSERT OR IGNORE INTO pieces SELECT agent, ?, token, start, stop FROM pieces"
            " WHERE agent = ? AND broadcast = ?",
            *(entry_id, key, twin),
        )
