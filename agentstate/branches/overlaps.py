"""Running agents that have changed the same file of a repository."""

from itertools import combinations

from agentstate.agents import registry
from agentstate.base.record import Record
from agentstate.branches import tables
from agentstate.events import Agent
from agentstate.git.checkout import current_branch
from agentstate.store.connection import Store

_Editor = tuple[str, str]
"""An agent's key, and a checkout."""


class Overlap(Record):
    """Two running agents, and the files that both have edited. Each pair is in `agents`' order."""

    agents: tuple[Agent, Agent]
    repository: str
    paths: tuple[str, ...]
    """From the top of a checkout."""
    checkouts: tuple[str, str]
    branches: tuple[str | None, str | None]
    edited_at: tuple[float, float]
    """Of each agent's latest edit to these files, in seconds since the epoch."""
    conflict: bool
    """git cannot merge one of these files. That is never so within one checkout."""


def in_repository(store: Store, repository: str) -> list[Overlap]:
    agents = {agent.key: agent for agent in registry.running(store)}
    files: dict[str, dict[_Editor, float]] = {}
    for path, key, checkout, edited_at in store.rows(
        "SELECT path, agent, checkout, edited_at FROM edits WHERE repository = ?"
        " ORDER BY path, agent",
        repository,
    ):
        if key in agents:
            files.setdefault(path, {})[key, checkout] = edited_at
    # Files with the same editors are taken together, so that each pair is made once for them all.
    groups: dict[tuple[_Editor, ...], list[str]] = {}
    for path, editors in files.items():
        groups.setdefault(tuple(editors), []).append(path)
    conflicts: dict[tuple[str, str], set[str]] = {}
    for each in tables.hazards(store, repository):
        if each.kind == tables.CONFLICT:
            conflicts.setdefault((each.worktree, each.other), set()).add(each.path)
    branches = {top: current_branch(top) for top in {top for group in groups for _, top in group}}
    found: dict[tuple[_Editor, _Editor], Overlap] = {}
    for group, names in groups.items():
        latest = {editor: max(files[path][editor] for path in names) for editor in group}
        for pair in combinations(group, 2):
            (first, here), (second, there) = pair
            if first == second:
                continue
            paths, times = tuple(names), (latest[pair[0]], latest[pair[1]])
            if earlier := found.get(pair):
                paths = tuple(sorted(earlier.paths + paths))
                times = (max(times[0], earlier.edited_at[0]), max(times[1], earlier.edited_at[1]))
            found[pair] = Overlap(
                (agents[first], agents[second]),
                repository,
                paths,
                (here, there),
                (branches[here], branches[there]),
                times,
                (here, there) in conflicts and not conflicts[here, there].isdisjoint(paths),
            )
    return list(found.values())
