"""Arranging and describing agents for a person to look at."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

from agentstate.agents import words
from agentstate.agents.presence import WANTS
from agentstate.base.times import iso
from agentstate.events import Agent


def waiting(agents: Sequence[Agent]) -> list[Agent]:
    """Those who need a person, the most urgent first."""
    return sorted((agent for agent in agents if agent.needs), key=lambda agent: agent.urgency)


def by_project(agents: Sequence[Agent]) -> dict[str, list[tuple[int, Agent]]]:
    """Each project's agents with their depths, every one after the agent that started it.

    Whatever needs a person comes first, the most urgent at the top.
    """
    waits: dict[str, int] = {}
    for place, agent in reversed(list(enumerate(waiting(agents)))):
        waits |= dict.fromkeys((agent.key, agent.session_id, agent.parent or ""), place)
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
    if agent.needs:
        return WANTS[agent.needs]
    return f"at a {agent.stopped_by.partition(' ')[0]}" if agent.stopped_by else agent.status


def since(agent: Agent) -> float:
    """When it came to be in that state."""
    return agent.needs_since or agent.status_since or agent.last_seen_at


def activity(agent: Agent) -> str:
    """The call in progress, what its turn left for the person, or else its task in quotes."""
    if agent.said and agent.needs and not agent.is_blocked:
        text = words.gist(agent.said)
    else:
        text = agent.doing or (f'"{agent.task}"' if agent.task else "")
    return f"[{agent.stopped_by}] {text}".rstrip() if agent.stopped_by else text


def as_json(agent: Agent) -> dict[str, object]:
    """What `agents --json` prints and the notify command reads."""
    names = (
        "session_id agent_id agent_type kind name team status parent"
        " project client host handle worktree branch task doing said stopped_by needs"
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


def when_read(agent: Agent, can_wake: bool) -> str:
    """When it will read what it has just been told, in words that follow its name."""
    if agent.is_at_prompt:
        return "whose prompt is still open: it reads this once that is answered"
    if agent.status == "working":
        return "who reads it at its next step"
    return "who is being woken" if can_wake else "who is idle, and reads it with its next prompt"
