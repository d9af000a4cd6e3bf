"""Working out who an event is from. Nothing here writes, and it all works with no database."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import registry
from agentstate.events import Agent
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import AgentStatus, Event, Roster

STOPS = (events.STOP, events.STOP_FAILURE, events.SUBAGENT_STOP, events.SESSION_END)


def identify(store: Store | None, event: Event, known: Agent | None, roster: Roster) -> Agent:
    """The caller as it stands after this event. `known` is its stored record, if it has one."""
    agent = known or _newcomer(store, event, roster)
    if event.agent_id:
        agent = _inside_session(agent, event, roster)
    else:
        agent = _with_own_session(store, agent, event, roster, starting=known is None)
    status = _status(agent, event)
    return agent if status == agent.status else agent.replace(status=status)


def is_recipient(store: Store, event: Event, roster: Roster) -> bool:
    """Whether an event from an unknown caller makes a new agent.

    A stop does not. Nor does the agent that the client runs for a compaction: it has no start, no
    type of its own and no record among the client's files.
    """
    if event.name in STOPS:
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
    session = registry.get(store, event.session_id) if store and event.agent_id else None
    if session:
        project, repository = session.project, session.repository
    else:
        from agentstate.git.checkout import origin_of, project_of

        just_started = event.name == events.SESSION_START and event.source != "compact"
        start = event.cwd if just_started else roster.start_directory() or event.cwd
        project, repository = project_of(start), origin_of(start)
    return Agent(
        event.session_id,
        event.agent_id,
        "subagent" if event.agent_id else "main",
        project=project,
        repository=repository,
        client=event.client,
        status="ended",
    )


def _inside_session(agent: Agent, event: Event, roster: Roster) -> Agent:
    """A subagent or an in-process teammate.

    The client writes its record of one late, so that is looked for until the parent is known.
    """
    if agent.session_id != event.session_id:  # It has outlived its lead's /clear.
        parent = event.session_id if agent.parent == agent.session_id else agent.parent
        agent = agent.replace(session_id=event.session_id, parent=parent)
    if agent.parent is None and (origin := roster.origin(event)):
        if origin.name:
            return agent.replace(kind="teammate", **origin.as_dict())
        agent = agent.replace(
            parent=origin.parent, agent_type=agent.agent_type or origin.agent_type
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

    if store and starting and event.source == "clear":
        agent = teams.inherit(store, agent, roster.pid())
    if asks_client:
        agent = teams.recognise(agent, event, roster)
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
    if event.name in (events.FILE_CHANGED, events.CWD_CHANGED):
        return agent.status if agent.is_running else "idle"
    return "working"
