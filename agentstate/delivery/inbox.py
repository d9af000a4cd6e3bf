"""The questions that every hook asks about its caller's mail. Each is one indexed read."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Agent
    from agentstate.store.connection import Store

DUE = "state = 'pending' AND allowance IS NOT 'over'"
REMINDABLE = (
    "broadcasts b CROSS JOIN deliveries ON agent = ? AND broadcast = id"
    " WHERE persistent AND sender_kind != 'feed' AND live_until > ?"
    " AND state IN ('sent', 'seen') AND abs(? - shown_at) >= ?"
)
"""Takes an agent, the time twice, and an interval."""


def signature(agent: Agent, channels: tuple[str, ...], host: str) -> str:
    """Everything about an agent that decides what it gets. A change calls for addressing anew."""
    place = f"{agent.name}@{agent.team}" if agent.kind == "teammate" and agent.team else ""
    facts = (agent.session_id, agent.agent_type, agent.team, agent.running_since, channels, host)
    return f"{place}\n{agent.kind} {facts}"


def addressed_as(store: Store, key: str) -> str | None:
    found: str | None = store.value("SELECT addressed_as FROM inboxes WHERE agent = ?", key)
    return found


def has_open_injections(store: Store, key: str) -> bool:
    return bool(store.value("SELECT 1 FROM injections WHERE agent = ? AND open = 1 LIMIT 1", key))


def has_unseen(store: Store, key: str) -> bool:
    query = f"SELECT 1 FROM deliveries INDEXED BY deliveries_due WHERE agent = ? AND {DUE} LIMIT 1"
    return bool(store.value(query, key))


def has_reminders(store: Store, key: str, interval: float, now: float) -> bool:
    return bool(store.value(f"SELECT 1 FROM {REMINDABLE} LIMIT 1", key, now, now, interval))
