"""Who is publishing: the operator, or the agent that ran the command."""

from agentstate.agents import registry
from agentstate.broadcasts.drafts import Sender
from agentstate.events import Agent
from agentstate.store.connection import Store


def of_agent(agent: Agent) -> Sender:
    name = registry.formal_name(agent)
    return Sender(f"agent:{agent.key}", "agent", name, agent.project, agent.session_id)


def of_session(session: Agent) -> Sender:
    """The sender to record when it cannot be told which of a session's agents it was."""
    key = session.session_id
    return Sender(f"session:{key}", "agent", f"an agent in session {key[:8]}", session.project, key)


def of_command(store: Store, session_id: str, suspects: list[str]) -> Sender:
    """The sender of a command that one of these agents ran, or else the session's main agent."""
    session = registry.get(store, session_id) or Agent(session_id)
    if len(suspects) > 1:
        return of_session(session)
    return of_agent((registry.get(store, suspects[0]) if suspects else None) or session)
