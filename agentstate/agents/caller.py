"""Working out who an event is from. Nothing here writes, and it all works with no database."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents import calls, registry
from agentstate.base.text import encodable, one_line
from agentstate.events import Agent
from agentstate.git import checkout
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import AgentKind, AgentStatus, Event, Need, Roster

STOPS = (events.STOP, events.STOP_FAILURE, events.SUBAGENT_STOP, events.SESSION_END)
_PASSIVE = (events.FILE_CHANGED, events.CWD_CHANGED)
_WORK = (
    events.SUBAGENT_START,
    events.PROMPT,
    events.PRE_TOOL,
    events.PERMISSION,
    events.POST_TOOL,
    events.TOOL_FAILURE,
    events.TOOL_BATCH,
)
_KEPT = (
    *("kind", "name", "team", "declared", "parent", "project", "repository"),
    *("handle", "terminal", "model"),
)
"""What a terminal keeps through /clear."""


def identify(
    store: Store | None,
    event: Event,
    known: Agent | None,
    roster: Roster,
    *,
    with_task: bool = True,
) -> Agent:
    """The caller as it stands after this event. `known` is its stored record, if it has one."""
    agent = known or _newcomer(store, event, roster)
    if event.agent_id:
        agent = _inside_session(agent, event, roster)
    else:
        agent = _with_own_session(store, agent, event, roster, starting=known is None)
    status, model = _status(agent, event), event.payload.get("model")
    task = (calls.brief(event.prompt) if event.prompt else agent.task) if with_task else None
    return agent.replace(
        status=status,
        needs=_needs(store, agent, event, roster) if status in ("working", "idle") else None,
        task=task,
        model=one_line(model, 100) if model and isinstance(model, str) else agent.model,
        **_whereabouts(event.agent_cwd or event.cwd, agent.project),
    )


def is_recipient(store: Store, event: Event, roster: Roster) -> bool:
    """Whether an event from an unknown caller makes a new agent.

    A stop does not, nor a change of file or directory, whose hook can overtake the start after
    /clear. Nor does the agent that the client runs for a compaction: it has no start, no type of
    its own and no record among the client's files.
    """
    if event.name in (*STOPS, *_PASSIVE):
        return False
    if not event.agent_id or event.name == events.SUBAGENT_START:
        return True
    session = registry.get(store, event.session_id)
    has_own_type = event.agent_type not in (None, session and session.agent_type)
    return has_own_type or roster.origin(event) is not None


def behind_call(store: Store, event: Event, roster: Roster) -> Agent | None:
    """The subagent that made a tool call which an older client sent with no `agent_id`."""
    if event.agent_id or not (event.tool and event.tool.id):
        return None
    candidates = {agent.key: agent for agent in registry.in_session(store, event.session_id)}
    if not candidates or store.value(
        "SELECT 1 FROM conversations WHERE session_id = ? AND made_calls LIMIT 1", event.session_id
    ):
        return None
    return candidates.get(roster.owner_of_call(event, list(candidates)) or "")


def _newcomer(store: Store | None, event: Event, roster: Roster) -> Agent:
    kind: AgentKind = "subagent" if event.agent_id else "main"
    agent = Agent(event.session_id, event.agent_id, kind, client=event.client, status="ended")
    if session := registry.get(store, event.session_id) if store and event.agent_id else None:
        return agent.replace(
            project=session.project,
            repository=session.repository,
            terminal=session.terminal,
            session_handle=session.handle,
        )
    from agentstate.agents import handles

    just_started = event.name == events.SESSION_START and event.source != "compact"
    start = event.cwd if just_started else roster.start_directory() or event.agent_cwd or event.cwd
    project = checkout.project_of(start)
    directory = os.path.basename(_whereabouts(start, project)["worktree"] or project)
    handle = handles.from_name(event.title or "") or handles.from_name(directory) or None
    return agent.replace(
        project=project,
        repository=checkout.origin_of(start, roster.environ),
        terminal=event.session_id,
        handle=None if event.agent_id else handle,
    )


def _whereabouts(directory: str, project: str | None) -> dict[str, str | None]:
    if found := checkout.git_directory(directory):
        branch = checkout.current_branch(found[0])
        return {"worktree": encodable(found[0]), "branch": branch and encodable(branch)}
    is_inside = project and f"{os.path.realpath(directory)}{os.sep}".startswith(project + os.sep)
    return {"worktree": project if is_inside else None, "branch": None}


def _after_clear(store: Store, agent: Agent, roster: Roster) -> Agent:
    """A new session in the place of the one that its process had. No payload names that one."""
    from agentstate.agents import processes

    found = processes.describe(roster.pid())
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
    return (
        agent.replace(**{name: getattr(earlier[0], name) for name in _KEPT}) if earlier else agent
    )


def _inside_session(agent: Agent, event: Event, roster: Roster) -> Agent:
    """A subagent or an in-process teammate.

    The client writes its record of one late, so that is looked for until the parent is known.
    """
    if agent.session_id != event.session_id:  # It has outlived its lead's /clear.
        parent = event.session_id if agent.parent == agent.session_id else agent.parent
        agent = agent.replace(session_id=event.session_id, parent=parent)
    if agent.parent is None and (origin := roster.origin(event)):
        origin = origin.replace(task=calls.brief(origin.task or "") or agent.task)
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
    from agentstate.agents import teams

    if asks_client:
        agent = teams.recognise(agent, event, roster)
    if starting and agent.kind == "teammate" and not event.title:
        from agentstate.agents import handles

        agent = agent.replace(handle=handles.from_name(agent.name or "") or agent.handle)
    if store and starting and event.source == "clear":
        agent = _after_clear(store, agent, roster)
    return teams.apply_declaration(store, agent, roster) if store else agent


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
    if agent.is_running or event.name in _PASSIVE:
        return agent.status
    return "working" if agent.kind == "subagent" else "idle"


def _needs(store: Store | None, agent: Agent, event: Event, roster: Roster) -> Need | None:
    """No event says that a person has answered, but the agent's next step shows it."""
    if event.needs or not agent.needs:
        return event.needs
    if event.name == events.SESSION_START:
        return agent.needs if event.source == "compact" else None
    if event.name not in (*_WORK, *STOPS):
        return agent.needs
    if event.tool and agent.needs != "error":  # Its other calls may run beside the prompt.
        from agentstate.agents import session_file

        if event.name == events.PRE_TOOL:
            hint = session_file.read(roster.session_file(event), event.session_id)
            return agent.needs if hint.needs else None
        if store and calls.is_other_call_at_prompt(store, event, agent.key):
            return agent.needs
    return None
