"""`status --line`. A status bar runs it every few seconds, so it loads as little as a hook does."""

import time

from agentstate.agents import liveness, registry
from agentstate.base.text import count
from agentstate.store.connection import Store

_NAMED = 3


def open_questions(store: Store, now: float) -> int:
    """How many questions agents have put to the person, and had no reply to."""
    found: int = store.value(
        "SELECT count(*) FROM broadcasts b WHERE live_until > ? AND question"
        " AND instr(char(10) || audience || char(10), char(10) || 'operator' || char(10))"
        " AND NOT EXISTS (SELECT 1 FROM broadcasts WHERE reply_to = b.id"
        " AND sender_kind = 'operator')",
        now,
    )
    return found


def line(store: Store) -> str:
    """Such as `2 need you: @auth @billing · 3 working · 1 hold`. It only reads."""
    now = time.time()
    current = (liveness.current(store, agent) for agent in registry.running(store))
    agents = [agent for agent in current if agent.is_running]
    waiting = sorted((each for each in agents if each.needs), key=lambda each: each.urgency)
    names = [f"@{each.handle or each.session_handle or 'agent'}" for each in waiting]
    parts = []
    if waiting:
        named = " ".join(list(dict.fromkeys(names))[:_NAMED]) + " …" * (len(set(names)) > _NAMED)
        parts.append(f"{count(len(waiting), 'needs you', 'need you')}: {named}")
    if questions := open_questions(store, now):
        parts.append(f"{count(questions, 'question')} for you")
    for status in ("working", "idle"):
        if number := sum(agent.status == status and not agent.needs for agent in agents):
            parts.append(f"{number} {status}")
    query = "SELECT count(*) FROM broadcasts WHERE holds NOT NULL AND live_until > ?1"
    if holds := store.value(f"{query} AND ifnull(starts_at, 0) <= ?1", now):
        parts.append(count(holds, "hold"))
    return " · ".join(parts) or "no agents"
