"""When a turn began, and what it leaves: its last words, and a need for a reply or a review.

That need lasts until the person attends to it. It shows only while the agent is idle, so a turn
that a wake-up or a background task begins hides it for a while, and cannot make it go away.
"""

from __future__ import annotations

from agentstate.agents import registry, words
from agentstate.events import Agent, Need
from agentstate.store import history
from agentstate.store.connection import Store

_LOGGED_CHARACTERS = 200


def begin(store: Store, terminal: str, now: float) -> None:
    store.execute("INSERT OR REPLACE INTO turns VALUES (?, ?)", terminal, now)


def began_at(store: Store, terminal: str) -> float:
    return store.value("SELECT started_at FROM turns WHERE terminal = ?", terminal) or 0.0


def prune(store: Store) -> None:
    store.execute("DELETE FROM turns WHERE terminal NOT IN (SELECT terminal FROM conversations)")


def finish(
    store: Store, agent: Agent, said: str | None, *, asks: bool, stopped_by: str | None
) -> None:
    """Record the end of a turn. The words of a question stay until it is answered or replaced."""
    now = agent.last_seen_at
    if asks or left(store, agent.key) != "reply":
        registry.update(store, agent.key, said=said)
    if asks:
        leave(store, agent.key, "reply", now)
    registry.update(store, agent.key, stopped_by=stopped_by)
    summary = words.ending(said or "", _LOGGED_CHARACTERS) or "ended its turn"
    prefix = f"stopped at {stopped_by}: " if stopped_by else ""
    history.note(store, "finished", now, agent.key, agent.handle, prefix + summary)


def left(store: Store, key: str) -> Need | None:
    found: Need | None = store.value("SELECT turn_need FROM conversations WHERE key = ?", key)
    return found


def leave(store: Store, key: str, need: Need, now: float) -> None:
    if left(store, key) not in (need, "reply"):
        registry.update(store, key, turn_need=need, turn_need_since=now)


def attended_at(store: Store, key: str) -> float:
    """When the person last prompted the agent, went to it or dismissed it."""
    query = "SELECT ifnull(attended_at, running_since) FROM conversations WHERE key = ?"
    return store.value(query, key) or 0.0


def obstacle(store: Store, agent: Agent, now: float) -> str | None:
    """The lock or the hold that has turned the agent away since its prompt, and still would."""
    since = attended_at(store, agent.key)
    found: str | None = store.value(
        "SELECT 'lock ' || name FROM lock_requests"
        " WHERE agent = ?1 AND state = 'denied' AND since >= ?2"
        " UNION ALL SELECT 'hold ' || b.id FROM verdicts v JOIN broadcasts b"
        " ON holds NOT NULL AND live_until > ?3 AND created_at < decided_at"
        " AND (instr(reason, b.id) OR reason = '')"
        " WHERE decided_at >= ?2 AND v.session_id = ?1 AND verdict = 'deny' AND uses = 0"
        " AND instr(' ' || rules || ' ', ' HOLD ')",
        agent.key,
        since,
        now,
    )
    return found
