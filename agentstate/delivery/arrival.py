"""What happens to an inbox when its agent appears, changes or compacts."""

from __future__ import annotations

from agentstate.base.text import safe_name
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing, deliveries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Agent, Roster
    from agentstate.store.connection import Store

_PEERS_NAMED = 20


def address(
    store: Store, agent: Agent, channels: tuple[str, ...], host: str, roster: Roster, now: float
) -> None:
    """Give the agent whatever is live for it and, if it is new to a team, a greeting."""
    signature = deliveries.signature(agent, channels, host)
    with store.write():
        before = deliveries.addressed_as(store, agent.key) or ""
        deliveries.save_inbox(store, agent.key, signature, channels)
        addressing.catch_up(store, agent, channels, host, now)
        if signature.partition("\n")[0] not in ("", before.partition("\n")[0]):
            _greet(store, agent, roster, now)


def compacted(store: Store, agent: Agent, host: str, now: float) -> None:
    """A summary may have lost what still applies, so persistent and feed broadcasts are unseen."""
    key = agent.key
    with store.write():
        deliveries.start_over(
            store,
            "agent = ? AND broadcast IN (SELECT id FROM broadcasts"
            " WHERE live_until > ? AND (persistent OR sender_kind = 'feed'))",
            *(key, now),
        )
        addressing.readdress(store, agent, host, now)
        deliveries.set_feed_use(store, key, 0, told=False)


def _greet(store: Store, agent: Agent, roster: Roster, now: float) -> None:
    from agentstate.agents import liveness, teams
    from agentstate.broadcasts import publishing

    liveness.reap(store, roster, now)
    peers = teams.welcome(store, agent, roster, now)
    named = ", ".join(peers[:_PEERS_NAMED]) or "none"
    if len(peers) > _PEERS_NAMED:
        named += f" and {len(peers) - _PEERS_NAMED} more"
    team = safe_name(agent.team or "")
    text = f"You are {agent.name} in team {team}. Live peers: {named}."
    publishing.notify(store, [agent.key], text, now + DAY, now, f"{agent.name}@{agent.team}")
