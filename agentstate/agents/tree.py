"""Arranging and describing agents for a person to look at."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

from agentstate.agents.presence import WANTS
from agentstate.base.times import iso
from agentstate.events import Agent


def by_project(agents: Sequence[Agent]) -> dict[str, list[tuple[int, Agent]]]:
    """Each project's agents with their depths, every one after the agent that started it.

    Whatever needs a person comes first, the longest wait at the top.
    """
    waits: dict[str, float] = {}
    for agent in sorted(agents, key=since, reverse=True):
        if agent.needs:
            waits |= dict.fromkeys((agent.key, agent.session_id, agent.parent or ""), since(agent))
    agents = sorted(agents, key=lambda agent: waits.get(agent.key, inf))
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
    first = {name: waits.get(members[0][1].key, inf) for name, members in projects.items()}
    return {name: projects[name] for name in sorted(projects, key=lambda n: (first[n], n))}


def state(agent: Agent) -> str:
    """What it needs of a person, or else its status."""
    return WANTS[agent.needs] if agent.needs else agent.status


def since(agent: Agent) -> float:
    """When it came to be in that state."""
    return agent.needs_since or agent.status_since or agent.last_seen_at


def activity(agent: Agent) -> str:
    """The call in progress, or else its task in quotes."""
    return agent.doing or (f'"{agent.task}"' if agent.task else "")


def as_json(agent: Agent) -> dict[str, object]:
    """What `agents --json` prints and the notify command reads."""
    names = (
        "session_id agent_id agent_type kind name team status parent"
        " project client host handle worktree branch task doing needs"
    )
    return {
        **{name: getattr(agent, name) for name in names.split()},
        "needs_since": None if agent.needs_since is None else iso(agent.needs_since),
        "model": agent.model,
        "unguarded": agent.unguarded,
        "last_seen_at": iso(agent.last_seen_at),
    }


def remark(agent: Agent) -> str:
    """What is worth knowing about an agent that its label leaves out."""
    notes = (
        agent.agent_type if agent.name else None,
        "self-declared" if agent.declared else None,
        "unguarded" if agent.unguarded else None,
        agent.client if agent.client != "claude" else None,
    )
    return f" ({', '.join(filter(None, notes))})" if any(notes) else ""
