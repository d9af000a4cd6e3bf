"""What happens to an inbox when its agent appears, changes or compacts."""

from __future__ import annotations

from agentstate.base.text import safe_name
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing
from agentstate.delivery import inbox, injections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Agent, Roster
    from agentstate.store.connection import Store

_PEERS_NAMED = 20


def address(
    store: Store, agent: Agent, channels: tuple[str, ...], host: str, roster: Roster, now: float
) -> None:
    """Give the agent whatever is live for it and, if it is new to a team, a greeting."""
    signature = inbox.signature(agent, channels, host)
    with store.write():
        before = inbox.addressed_as(store, agent.key) or ""
        store.execute(
            "INSERT INTO inboxes (agent, addressed_as, channels) VALUES (?1, ?2, ?3)"
            " ON CONFLICT (agent) DO UPDATE SET addressed_as = ?2, channels = ?3",
            *(agent.key, signature, "\n".join(channels)),
        )
        addressing.catch_up(store, agent, channels, host, now)
        if signature.partition("\n")[0] not in ("", before.partition("\n")[0]):
            _greet(store, agent, roster, now)


def compacted(store: Store, agent: Agent, host: str, now: float) -> None:
    """A summary may have lost what still applies, so persistent and feed entries are unseen."""
    key = agent.key
    with store.write():
        injections.start_over(
            store,
            "agent = ? AND broadcast IN (SELECT id FROM broadcasts"
            " WHERE live_until > ? AND (persistent OR sender_kind = 'feed'))",
            *(key, now),
        )
        addressing.readdress(store, agent, host, now)
        store.execute("UPDATE inboxes SET feed_bytes = 0, feed_cut = 0 WHERE agent = ?", key)


def _greet(store: Store, agent: Agent, roster: Roster, now: float) -> None:
    from agentstate.agents import liveness, teams
    from agentstate.broadcasts import writing

    liveness.reap(store, roster, now)
    peers = teams.welcome(store, agent, roster, now)
    named = ", ".join(peers[:_PEERS_NAMED]) or "none"
    if len(peers) > _PEERS_NAMED:
        named += f" and {len(peers) - _PEERS_NAMED} more"
    team = safe_name(agent.team or "")
    text = f"You are {agent.name} in team {team}. Live peers: {named}."
    writing.notify(store, [agent.key], text, now + DAY, now, f"{agent.name}@{agent.team}")
