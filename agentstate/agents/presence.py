"""Recording that an agent started, is still here, or has stopped."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import calls, registry
from agentstate.events import Agent, Event, Roster
from agentstate.store.connection import Store

_HEARTBEAT = 30.0


def is_news(store: Store, event: Event, known: Agent | None, agent: Agent, now: float) -> bool:
    """Whether there is anything to record. Usually not, and then no write lock is taken."""
    if known is None or known != agent or abs(now - known.last_seen_at) > _HEARTBEAT:
        return True
    if event.name in (events.SESSION_START, events.SESSION_END, events.STOP):
        return True
    return _names_caller(event) and not store.value(
        "SELECT made_calls FROM conversations WHERE key = ?", agent.key
    )


def record(
    store: Store, event: Event, known: Agent | None, agent: Agent, roster: Roster, now: float
) -> Agent:
    """Store the caller, and what its event says about the rest of its session."""
    starts = agent.is_running and not (known and known.is_running)
    agent = agent.replace(last_seen_at=now, running_since=now if starts else agent.running_since)
    registry.save(store, agent)
    if starts or event.name == events.SESSION_START:
        from agentstate.agents import liveness

        liveness.attach(store, agent.key, roster.pid())
    if _names_caller(event):
        registry.update(store, agent.key, made_calls=True)
    if event.name == events.SESSION_END:
        _end_session(store, event)
    elif event.name == events.STOP and event.background is not None:
        _stop_unlisted(store, event.session_id, set(event.background))
    elif event.name == events.SESSION_START and event.source == "clear":
        registry.move_teammates(store, agent.key, roster.pid())
    return agent


def prune(store: Store, before: float, still_needed: str) -> None:
    """Forget agents that ended long ago. `still_needed` is a SQL condition on their `key`."""
    from agentstate.agents import teams

    registry.prune(store, before, still_needed)
    teams.prune(store, before)
    calls.prune(store, before)


def _names_caller(event: Event) -> bool:
    return bool(event.agent_id) and (event.tool is not None or event.name == events.TOOL_BATCH)


def _end_session(store: Store, event: Event) -> None:
    """A session's agents end with it, except teammates, which live through /clear."""
    ending = [
        agent.key
        for agent in registry.in_session(store, event.session_id)
        if agent.kind != "teammate" or event.source != "clear"
    ]
    registry.set_status(store, ending, "ended")


def _stop_unlisted(store: Store, session_id: str, alive: set[str]) -> None:
    """Mark as stopped the subagents whose SubagentStop never came.

    When the main agent stops, its only running subagents are the background tasks it lists, and
    whatever those or its teammates have started.
    """
    others = registry.in_session(store, session_id)
    alive.update(agent.key for agent in others if agent.kind == "teammate")
    parents = {agent.key: agent.parent for agent in others}
    if alive & parents.keys():
        alive.update(key for key, parent in parents.items() if parent is None)
    while children := {key for key, parent in parents.items() if parent in alive} - alive:
        alive |= children
    registry.set_status(store, parents.keys() - alive, "stopped")
