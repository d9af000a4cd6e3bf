"""Working out who an agent is at its first event. Nothing here writes."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents import handles, registry
from agentstate.agents.registry import CLEARED
from agentstate.base import processes
from agentstate.base.text import encodable
from agentstate.events import PASSIVE, STOPS, Agent, AgentKind, Event, Roster
from agentstate.git import checkout
from agentstate.store.connection import Store

_KEPT = ("kind", "name", "team", "declared", "parent", "project", "repository", "handle",
    "terminal", "model")  # fmt: skip
"""What a terminal keeps through /clear."""


def is_recipient(store: Store, event: Event, roster: Roster) -> bool:
    """Whether an event from an unknown caller makes a new agent.

    A stop does not, nor a change of file or directory, whose hook can overtake the start after
    /clear. Nor does the agent that the client runs for a compaction: it has no start, no type of
    its own and no record among the client's files.
    """
    if event.name in (*STOPS, *PASSIVE):
        return False
    if not event.agent_id or event.name == events.SUBAGENT_START:
        return True
    session = registry.get(store, event.session_id)
    has_own_type = event.agent_type not in (None, session and session.agent_type)
    return has_own_type or roster.origin(event) is not None


def session_in_process(store: Store, session_id: str, pid: int, event: Event | None = None) -> str:
    """Our id for a session that is on record in another process than this one.

    `claude --continue` beside an open session gives the same id to a second agent. That one gets
    an id of its own, so that its turns and its end say nothing about the first.
    """
    second = events.second_session_id(session_id, pid)
    if (known := registry.get(store, second)) and known.is_running:
        return second
    if event is None or not (event.source == "resume" or event.name == events.SESSION_END):
        return session_id
    first = store.row(
        f"SELECT pid, process, machine FROM conversations WHERE key = ? AND {registry.RUNNING}"
        " AND process NOT NULL",
        session_id,
    )
    return second if first and processes.is_alive(first[0], first[1], first[2], 0) else session_id


def first_record(store: Store | None, event: Event, roster: Roster) -> Agent:
    kind: AgentKind = "subagent" if event.agent_id else "main"
    agent = Agent(event.session_id, event.agent_id, kind, client=event.client, status="ended")
    if session := registry.get(store, event.session_id) if store and event.agent_id else None:
        return agent.replace(
            project=session.project,
            repository=session.repository,
            terminal=session.terminal,
            session_handle=session.handle,
        )

    just_started = event.name == events.SESSION_START and event.source != "compact"
    start = event.cwd if just_started else roster.start_directory or event.agent_cwd or event.cwd
    project = checkout.project_of(start)
    directory = os.path.basename(encodable(checkout.top_of(start) or project))
    handle = handles.from_name(event.title or "") or handles.from_name(directory) or None
    return agent.replace(
        project=project,
        repository=checkout.origin_of(start, roster.environ),
        terminal=event.session_id,
        handle=None if event.agent_id else handle,
    )


def with_earlier_identity(store: Store | None, agent: Agent, event: Event, roster: Roster) -> Agent:
    """A new session under the name that its team gave it, or that it had before /clear."""
    if agent.kind == "teammate" and not event.title:
        agent = agent.replace(handle=handles.from_name(agent.name or "") or agent.handle)
    if not store or (event.source != "clear" and event.name == events.SESSION_START):
        return agent
    is_known = event.source == "clear"
    earlier = _last_session(store, agent, roster) if is_known or roster.has_own_process() else None
    # Without its start, only the end of the session before it tells that there was a /clear.
    if earlier and (is_known or _was_cleared(store, earlier)):
        return agent.replace(**{name: getattr(earlier, name) for name in _KEPT})
    return agent


def _was_cleared(store: Store, agent: Agent) -> bool:
    query = "SELECT 1 FROM history WHERE at >= ? AND agent = ? AND kind = 'ended' AND summary = ?"
    return not agent.is_running and bool(store.value(query, agent.status_since, agent.key, CLEARED))


def _last_session(store: Store, agent: Agent, roster: Roster) -> Agent | None:
    """The one that a new session's process had before. No payload names it."""
    found = processes.describe(roster.pid)
    condition = "pid IS ? AND process IS ? AND agent_id IS NULL AND host IS NULL AND client = ?"
    values = [found["pid"], found["process"], agent.client]
    if not roster.has_own_process():
        condition += (
            " AND status = 'ended' AND project IS ? AND NOT EXISTS (SELECT 1 FROM conversations o"
            " WHERE o.terminal = conversations.terminal AND o.agent_id IS NULL"
            " AND o.last_seen_at > conversations.last_seen_at)"
        )
        values.append(agent.project)
    earlier = registry.select(store, f"{condition} ORDER BY last_seen_at DESC LIMIT 1", *values)
    return next(iter(earlier), None)
