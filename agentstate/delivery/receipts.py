"""Who has read what."""

from __future__ import annotations

from agentstate.agents import presence, registry
from agentstate.base import startup
from agentstate.base.record import Record
from agentstate.broadcasts import messages
from agentstate.broadcasts.deliveries import DUE
from agentstate.delivery import injections
from agentstate.events import Agent

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from agentstate.events import ReceiptState
if TYPE_CHECKING:
    from agentstate.broadcasts.messages import Broadcast
    from agentstate.store.connection import Store

READ = ("seen", "acked")


class Receipt(Record):
    """How far one broadcast has got with one agent."""

    agent: Agent
    state: ReceiptState
    sent_at: float | None
    acked_at: float | None

    @property
    def session_id(self) -> str:
        return self.agent.session_id

    @property
    def agent_id(self) -> str | None:
        return self.agent.agent_id


def of_entry(store: Store, broadcast: Broadcast, now: float) -> list[Receipt]:
    """The same states as the `receipts` view, at a time that is passed in."""
    rows = store.rows(
        "SELECT agent, state, sent_at, acked_at FROM deliveries WHERE broadcast = ?", broadcast.id
    )
    progress = {key: rest for key, *rest in rows}
    agents = registry.select(
        store,
        "key IN (SELECT agent FROM deliveries WHERE broadcast = ?) ORDER BY running_since",
        broadcast.id,
    )
    ends_at = broadcast.withdrawn_at or broadcast.expires_at or float("inf")
    found = []
    for agent in agents:
        if agent.key not in progress:  # It joined between the two reads.
            continue
        state, sent_at, acked_at = progress[agent.key]
        if state in ("pending", "expired"):
            if not agent.is_running and agent.last_seen_at < ends_at:
                state = "gone"
            elif not broadcast.is_live(now):
                state = "expired"
        found.append(Receipt(agent, state, sent_at, acked_at))
    return found


def unconfirmed(store: Store, broadcast_id: str | None = None) -> list[tuple[str, str]]:
    """The key and client of each agent with an open injection of this broadcast, or of any."""
    carrying = "broadcast = ?" if broadcast_id else f"?1 IS NULL AND {registry.RUNNING}"
    source = "deliveries JOIN conversations ON key = agent" if broadcast_id else "conversations"
    return store.rows(
        f"SELECT key, client FROM {source} WHERE {carrying}"
        " AND EXISTS (SELECT 1 FROM injections i WHERE i.agent = key AND open = 1)",
        broadcast_id,
    )


def unread(store: Store, now: float) -> dict[str, int]:
    """How many live broadcasts each agent has yet to be sent, by key."""
    return dict(
        store.rows(
            "SELECT agent, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
            f" WHERE live_until > ? AND {DUE} GROUP BY agent",
            now,
        )
    )


def prune(store: Store, before: float) -> None:
    """One step of retention. A live broadcast is kept, with its receipts and their agents."""
    messages.prune(store, before)
    injections.prune(store, before)
    presence.prune(store, before, "EXISTS (SELECT 1 FROM deliveries WHERE agent = key)")
