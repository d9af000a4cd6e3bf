"""Who is publishing: the operator, or the agent that ran the command."""

from agentstate.agents import registry
from agentstate.broadcasts.drafts import Sender
from agentstate.events import Agent
from agentstate.store.connection import Store


def of_agent(agent: Agent) -> Sender:
    name = registry.formal_name(agent)
    return Sender(f"agent:{agent.key}", "agent", name, agent.project, agent.session_id)


def of_command(store: Store, session_id: str, suspects: list[str]) -> Sender:
    """The sender of a command that one of these agents ran, or else the session's main agent."""
    session = registry.get(store, session_id) or Agent(session_id)
    if len(suspects) > 1:
        name = f"an agent in session {session_id[:8]}"
        return Sender(f"session:{session_id}", "agent", name, session.project, session_id)
    return of_agent((registry.get(store, suspects[0]) if suspects else None) or session)
