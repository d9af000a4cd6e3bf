"""Arranging agents for a person to look at."""

from collections import defaultdict
from collections.abc import Sequence

from agentstate.events import Agent


def by_project(agents: Sequence[Agent]) -> dict[str, list[tuple[int, Agent]]]:
    """Each project's agents with their depths, every one after the agent that started it."""
    keys = {agent.key for agent in agents}
    children: dict[str, list[Agent]] = defaultdict(list)
    roots: list[Agent] = []
    for agent in agents:
        parents = [
            key for key in (agent.parent, agent.session_id) if key in keys and key != agent.key
        ]
        (children[parents[0]] if parents else roots).append(agent)
    projects = defaultdict(list)
    placed = set()
    for root in (*roots, *agents):  # Then any that are their own ancestors, by a client's fault.
        heading = (f"{root.host}:" if root.host else "") + (root.project or "(no project)")
        stack = [(0, root)]
        while stack:
            depth, agent = stack.pop()
            if agent.key not in placed:
                placed.add(agent.key)
                projects[heading].append((depth, agent))
                stack += ((depth + 1, child) for child in reversed(children[agent.key]))
    return dict(sorted(projects.items()))


def remark(agent: Agent) -> str:
    """What is worth knowing about an agent that its label leaves out."""
    notes = (
        agent.agent_type if agent.name else None,
        "self-declared" if agent.declared else None,
        agent.client if agent.client != "claude" else None,
    )
    return f" ({', '.join(filter(None, notes))})" if any(notes) else ""
