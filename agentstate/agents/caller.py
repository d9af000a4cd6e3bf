"""Working out who an event is from. Nothing here writes, and it all works with no database."""

from __future__ import annotations

import os

from agentstate import clients, events
from agentstate.agents import newcomers, registry, teams, words
from agentstate.base.masking import mask
from agentstate.base.text import encodable, one_line
from agentstate.events import PASSIVE, STOPS, Agent, AgentStatus, Event, Need, Roster
from agentstate.git import checkout
from agentstate.store.connection import Store

SUMMARY_BYTES = 120
_WORK = (
    events.SUBAGENT_START,
    events.PROMPT,
    events.PRE_TOOL,
    events.PERMISSION,
    events.MCP_QUESTION,
    events.ANSWERED,
    events.BEFORE_RUN,
    events.POST_TOOL,
    events.TOOL_FAILURE,
    events.TOOL_BATCH,
)
_HEARTBEAT = 30.0
_ALWAYS_NEWS = (events.SESSION_START, events.SESSION_END, events.PROMPT, events.STOP)


def identify(
    store: Store | None,
    event: Event,
    known: Agent | None,
    roster: Roster,
    *,
    with_task: bool = True,
) -> Agent:
    """The caller as it stands after this event. `known` is its stored record, if it has one."""
    if (agent := known) is None:
        agent = newcomers.first_record(store, event, roster)
    if event.agent_id:
        agent = _inside_session(agent, event, roster)
    else:
        agent = _with_own_session(store, agent, event, roster, starting=known is None)
    status, model = _status(agent, event), event.model
    keeps_text = with_task and status != "ended"
    return agent.replace(
        status=status,
        needs=_needs(store, agent, event, roster) if status in ("working", "idle") else None,
        task=_task(agent, event) if keeps_text else None,
        said=agent.said if keeps_text else None,
        stopped_by=agent.stopped_by if status == "idle" else None,
        model=one_line(model, 100) if model else agent.model,
        **whereabouts(event.agent_cwd or event.cwd, agent.project),
    )


def brief(text: str) -> str | None:
    """The start of a prompt or a description, on one line and with secrets masked."""
    return one_line(mask(text.lstrip()[: SUMMARY_BYTES * 8]), SUMMARY_BYTES) or None


def in_its_session(store: Store, event: Event, roster: Roster) -> Event:
    """The event with the id under which we know its session, which the client's may not be."""
    query = "SELECT session_id, pid FROM conversations WHERE key = ?"
    # A subagent's subagent may know only its parent, and give that as its session.
    session_id, pid = store.row(query, event.session_id) or (event.session_id, None)
    if (own := roster.pid) and pid not in (None, own):
        session_id = newcomers.session_in_process(store, session_id, own, event)
    return event if session_id == event.session_id else event.replace(session_id=session_id)


def is_news(event: Event, known: Agent | None, agent: Agent, now: float) -> bool:
    """Whether the agent's record must be written."""
    if known is None or known != agent or abs(now - known.last_seen_at) > _HEARTBEAT:
        return True
    lacks_handle = agent.is_running and not (agent.agent_id or agent.handle)
    return event.name in _ALWAYS_NEWS or lacks_handle


def whereabouts(directory: str, project: str | None) -> dict[str, str | None]:
    if found := checkout.git_directory(directory):
        branch = checkout.branch_in(found[1])
        return {"worktree": encodable(found[0]), "branch": branch and encodable(branch)}
    is_inside = project and f"{os.path.realpath(directory)}{os.sep}".startswith(project + os.sep)
    return {"worktree": project if is_inside else None, "branch": None}


def _inside_session(agent: Agent, event: Event, roster: Roster) -> Agent:
    """A subagent or an in-process teammate.

    The client writes its record of one late, so that is looked for until the parent is known.
    """
    if agent.session_id != event.session_id:  # It has outlived its lead's /clear.
        parent = event.session_id if agent.parent == agent.session_id else agent.parent
        agent = agent.replace(session_id=event.session_id, parent=parent)
    if agent.parent is None and (origin := roster.origin(event)):
        origin = origin.replace(task=brief(origin.task or "") or agent.task)
        if origin.name:
            return agent.replace(kind="teammate", **origin.as_dict())
        agent = agent.replace(
            parent=origin.parent, agent_type=agent.agent_type or origin.agent_type, task=origin.task
        )
    if agent.kind == "subagent" and event.agent_type not in (None, agent.agent_type):
        return agent.replace(agent_type=event.agent_type)
    return agent


def _with_own_session(
    store: Store | None, agent: Agent, event: Event, roster: Roster, *, starting: bool
) -> Agent:
    """A main agent, or a teammate in its own process."""
    if event.agent_type not in (None, agent.agent_type):
        agent = agent.replace(agent_type=event.agent_type)
    asks_client = starting or event.name in (events.SESSION_START, events.TEAMMATE_IDLE)
    self_named = agent.acts_as_main and (
        agent.declared or (store and registry.is_registered(store, agent.session_id))
    )
    if not (asks_client or self_named):
        return agent

    if asks_client:
        agent = teams.recognise(agent, event, roster)
    if starting:
        agent = newcomers.with_earlier_identity(store, agent, event, roster)
    return teams.apply_declaration(store, agent, roster) if store else agent


def _task(agent: Agent, event: Event) -> str | None:
    if not event.prompt:
        return agent.task
    is_new = not agent.task or words.has_substance(event.prompt, is_answer=agent.needs == "reply")
    return brief(event.prompt) if is_new else agent.task


def _status(agent: Agent, event: Event) -> AgentStatus:
    if event.name == events.SESSION_END:
        return "ended"
    if event.name in STOPS:
        if not agent.is_running:
            return agent.status
        return "stopped" if agent.kind == "subagent" else "idle"
    if event.name == events.SESSION_START and event.source == "compact":
        return agent.status if agent.is_running else "working"
    if event.name in (events.SESSION_START, events.TEAMMATE_IDLE):
        return "idle"
    if event.name in _WORK:
        return "working"
    if agent.is_running or event.name in PASSIVE:
        return agent.status
    return "working" if agent.kind == "subagent" else "idle"


def _needs(store: Store | None, agent: Agent, event: Event, roster: Roster) -> Need | None:
    """Few clients say that a person has answered, but the agent's next step shows it."""
    if event.needs or not agent.needs:
        return event.needs
    if event.name == events.SESSION_START:
        return agent.needs if event.source == "compact" else None
    if event.name not in (*_WORK, *STOPS):
        return agent.needs
    if event.tool and agent.is_at_prompt:  # Its other calls may run beside the prompt.
        if roster.reports_every_end:
            return agent.needs
        if event.name == events.PRE_TOOL:
            hint = clients.hint_of(event.client, roster.session_file(event), event.session_id)
            may_yet_show = hint.status == "busy" and hint.since <= (agent.needs_since or 0)
            return agent.needs if hint.needs or may_yet_show else None
        waiting = [id for id, _ in registry.prompts_of(store, agent.key)] if store else []
        if any(id != event.tool.key for id in waiting):
            return agent.needs
    return None
