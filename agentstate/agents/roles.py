"""The roles by which a rule or a handler names the agents that it is for."""

from __future__ import annotations

from agentstate.base.hints import Iterable
from agentstate.base.text import matches_name
from agentstate.events import Agent


def has_role(agent: Agent, roles: Iterable[str]) -> bool:
    """Roles are those that guards see, so a name that an agent gave itself changes nothing."""
    names = ["all", "main" if agent.acts_as_main else "subagents", f"type:{agent.agent_type}"]
    if agent.kind == "teammate" and not agent.declared:
        names.append("teammates")
    return any(matches_name(role, name) for role in roles for name in names)
