"""Recording that an agent started, is still here, needs a person, or has stopped."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import handles, registry, teams, turns
from agentstate.agents.registry import CLEARED
from agentstate.base import processes
from agentstate.events import Agent, AgentStatus, Event, Roster
from agentstate.store import history
from agentstate.store.connection import Store

KILLED = "its client is gone"
WANTS = {
    "permission": "needs approval",
    "question": "has a question",
    "error": "API error",
    "reply": "needs a reply",
    "review": "needs review",
}
"""How each need is put to a person."""


def record(
    store: Store, event: Event, known: Agent | None, agent: Agent, roster: Roster, now: float
) -> Agent:
    """Store the caller, and what its event says about the rest of its session."""
    starts = agent.is_running and not (known and known.is_running)
    if known is None and agent.agent_id is None and agent.terminal not in (None, agent.key):
        event = event.replace(source="clear")  # This stands in for a start that was lost.
    agent = _timed(known, agent, event, now)
    if starts and agent.agent_id is None:
        _end_killed(store, now)
    if starts:
        agent = _in_own_terminal(store, agent, event, now).replace(running_since=now)
    agent = save(store, known, agent, now, _why(event, resumed=known is not None))
    if starts or event.name in (events.SESSION_START, events.PROMPT):
        agent = _locate(
            store, agent, event, roster, with_process=event.name != events.PROMPT or starts
        )
    if known is None:  # It has seen no other branch, so it has no switch to be told of.
        registry.update(store, agent.key, known_worktree=agent.worktree, known_branch=agent.branch)
    if event.name == events.SESSION_END:
        _end_session(store, event.session_id, event.source == "clear", now)
    elif event.name == events.STOP and event.background is not None:
        _stop_unlisted(store, event, roster, now)
    elif starts and event.source == "clear":
        registry.move_survivors(store, agent, roster.pid)
    return agent


def with_status(agent: Agent, status: AgentStatus, now: float) -> Agent:
    """The agent after a change of status that no event of its own reported."""
    if status == agent.status:
        return agent
    doing = agent.doing if status == "working" else None
    changed = agent.replace(status=status, status_since=now, doing=doing, stopped_by=None)
    if status == "ended":
        changed = changed.replace(task=None, said=None)
    return changed.replace(needs=None, needs_since=None)


def save(store: Store, before: Agent | None, agent: Agent, now: float, why: str = "") -> Agent:
    """Store an agent, and log it if it has started, ended or come to need a person."""
    was_running = bool(before and before.is_running)
    if agent.is_running and agent.agent_id is None and not (was_running and agent.handle):
        agent = handles.assign(store, agent)
    registry.save(store, agent, before if was_running else None)
    if agent.is_running and not was_running:
        where = f"{agent.worktree or agent.project}" + (
            f" on {agent.branch}" if agent.branch else ""
        )
        _log(store, "started", agent, now, f"{why or 'started'} in {where}")
    elif was_running and not agent.is_running:
        registry.attend(store, agent.key, now)
        _log(store, "ended", agent, now, "stopped" if agent.status == "stopped" else why or "ended")
    if agent.needs and agent.is_blocked and agent.needs != (before and before.needs):
        _log(store, "waiting", agent, now, WANTS[agent.needs])
    return agent


def forget(store: Store, agent: Agent, now: float) -> list[Agent]:
    """End an agent, and the others in its session if it has one of its own. Returns them all."""
    with store.write():
        ending = [agent, *([] if agent.agent_id else registry.in_session(store, agent.key))]
        for each in ending:
            save(store, each, with_status(each, "ended", now), now, "forgotten by the operator")
    return ending


def prune(store: Store, before: float, still_needed: str) -> None:
    """Forget agents that ended long ago. `still_needed` is a SQL condition on their `key`."""
    registry.prune(store, before, still_needed)
    teams.prune(store, before)
    turns.prune(store)


def _timed(known: Agent | None, agent: Agent, event: Event, now: float) -> Agent:
    is_same = known is not None and known.status == agent.status and event.name != events.PROMPT
    has_same_need = known is not None and known.needs == agent.needs
    return agent.replace(
        last_seen_at=now,
        status_since=agent.status_since if is_same else now,
        needs_since=(agent.needs_since if has_same_need else now) if agent.needs else None,
    )


def _end_killed(store: Store, now: float) -> None:
    """A session that is started again after a kill must find its handle free."""
    for key, pid, process, machine, last_seen_at in store.rows(
        "SELECT key, pid, process, machine, last_seen_at FROM conversations"
        f" WHERE {registry.RUNNING} AND host IS NULL AND agent_id IS NULL AND process NOT NULL"
    ):
        is_dead = processes.is_alive(pid, process, machine, now - last_seen_at) is False
        if is_dead and (agent := registry.get(store, key)):
            save(store, agent, with_status(agent, "ended", now), now, KILLED)


def _in_own_terminal(store: Store, agent: Agent, event: Event, now: float) -> Agent:
    """Keep a terminal to one running session."""
    if agent.agent_id:
        session = registry.get(store, agent.session_id)
        return agent.replace(terminal=session.terminal) if session else agent
    for other in registry.in_terminal(store, agent.terminal or ""):
        if other.agent_id or other.key == agent.key:
            continue
        if event.source != "clear":  # It was resumed while the session after its /clear runs on.
            return agent.replace(terminal=f"{agent.key}.{now:.0f}")
        save(store, other, with_status(other, "ended", now), now, CLEARED)
        _end_session(store, other.session_id, True, now)
    return agent


def _locate(
    store: Store, agent: Agent, event: Event, roster: Roster, *, with_process: bool
) -> Agent:
    """Store where the agent can be found, and follow its session's name."""
    socket, pane = roster.tmux_pane()
    columns: dict[str, object] = {"pane": pane, "tmux_socket": socket}
    if with_process:
        columns |= processes.describe(roster.pid)
    if event.source == "clear" and (earlier := registry.predecessor(store, agent)):
        columns["title"] = store.value("SELECT title FROM conversations WHERE key = ?", earlier.key)
    registry.update(store, agent.key, session_file=roster.session_file(event), **columns)
    if event.title and agent.agent_id is None:
        agent = handles.follow_title(store, agent, event.title)
    return agent.replace(pane=pane)


def _why(event: Event, *, resumed: bool) -> str:
    if event.name == events.SESSION_END:
        return CLEARED if event.source == "clear" else "ended"
    if event.source == "clear":
        return "started again after /clear"
    return "resumed" if resumed else "started"


def _log(store: Store, kind: str, agent: Agent, now: float, what: str) -> None:
    summary = f"{registry.short_label(agent)} {what}" if agent.agent_id else what
    history.note(store, kind, now, agent.key, agent.handle or agent.session_handle, summary)


def _end_session(store: Store, session_id: str, is_cleared: bool, now: float) -> None:
    """A session's agents end with it, but teammates and background subagents outlive /clear.

    A subagent with no call in progress is ended all the same, since Esc may have stopped it. If it
    lives, its next event brings it back.
    """
    for agent in registry.in_session(store, session_id):
        if not (is_cleared and (agent.kind == "teammate" or registry.calls_of(store, agent.key))):
            save(store, agent, with_status(agent, "ended", now), now, "ended with its session")


def _stop_unlisted(store: Store, event: Event, roster: Roster, now: float) -> None:
    """Mark as stopped the subagents whose SubagentStop never came.

    When the main agent stops, its only running subagents are the background tasks that it lists,
    the agents of the workflows that it lists, and whatever those or its teammates have started.
    """
    others = registry.in_session(store, event.session_id)
    alive = set(event.background or ())
    alive.update(
        agent.key
        for agent in others
        if agent.kind == "teammate" or roster.is_in_workflow(event, agent)
    )
    parents = {agent.key: agent.parent for agent in others}
    if alive & parents.keys():
        alive.update(key for key, parent in parents.items() if parent is None)
    while children := {key for key, parent in parents.items() if parent in alive} - alive:
        alive |= children
    for agent in others:
        if agent.key not in alive:
            save(store, agent, with_status(agent, "stopped", now), now)
