"""The board as it is stored. Reading it runs no git."""

import json
from typing import TypedDict

from agentstate.agents import registry, tree
from agentstate.base.record import Record
from agentstate.branches import tables
from agentstate.branches.order import landing_order
from agentstate.branches.tables import (
    CONFLICT,
    MIGRATION,
    NAME,
    TRUNK,
    UNKNOWN,
    BoardRow,
    Hazard,
    some,
)
from agentstate.events import Agent
from agentstate.store.connection import Store

Conflict = TypedDict("Conflict", {"with": str, "paths": list[str]})
Break = TypedDict("Break", {"with": str, "kind": str, "what": str, "paths": list[str]})


class Branch(Record):
    """One worktree's branch, with its uncommitted work."""

    branch: str | None
    """None on a detached head."""
    worktree: str
    repository: str
    default_branch: str | None
    agents: tuple[str, ...]
    """The handles of the running sessions that have an agent in it."""
    state: str
    """What its agents need or are doing. With none: `merged`, or else `-`."""
    ahead: int
    """In commits, against the default branch here and on its remote, as is `behind`."""
    behind: int
    uncommitted: int
    """In files."""
    pushed: bool
    merged: bool
    """The default branch has all of its commits or, after a squash or a rebase, their changes."""
    removable: bool
    ignored: tuple[str, ...]
    """If it is merged and clean: up to 20 ignored files of which it has the only copy."""
    conflicts: tuple[Conflict, ...]
    breaks: tuple[Break, ...]
    """Merges that git makes cleanly but that break, by a `name` or by a `migration`."""
    operation: str | None
    """A `merge` or the like that has stopped halfway. The other fields are from before it."""
    error: str | None
    """Why git could not try one of its merges."""
    changed_at: float

    @property
    def name(self) -> str:
        return tables.name_of(self.worktree, self.branch)

    @property
    def merges(self) -> str:
        """How it would merge, in a few words."""
        if self.operation:
            return f"in the middle of a {self.operation}"
        broken: dict[str, list[str]] = {}
        for each in self.breaks:
            what = each["what"] if each["kind"] == NAME else f"migration {each['what']}"
            broken.setdefault(each["with"], []).append(what)
        parts = [f"conflicts with {each['with']}: {some(each['paths'])}" for each in self.conflicts]
        parts += (f"breaks with {name}: {some(what)}" for name, what in broken.items())
        if self.error:
            parts.append(f"not known: {self.error}")
        if parts:
            return some(parts, "; ")
        if self.ignored and not self.agents:
            return f"removal would lose {some(self.ignored)}"
        return "safe to remove" if self.removable else "cleanly"


class Landing(Record):
    """A branch's place in the order of landing."""

    branch: Branch
    resolves: tuple[str, ...]
    """What it must first be reconciled with: the default branch, and those that land before it."""


def checkouts_in_use(store: Store) -> list[str]:
    """Those that a running agent is in, or has changed."""
    running = f"conversations WHERE {registry.RUNNING} AND host IS NULL"
    return store.column(
        f"SELECT worktree FROM {running}"
        f" UNION SELECT checkout FROM edits WHERE agent IN (SELECT key FROM {running})"
    )


def _agents_by_worktree(store: Store) -> dict[str | None, list[Agent]]:
    found: dict[str | None, list[Agent]] = {}
    for agent in registry.running(store):
        if agent.host is None:
            found.setdefault(agent.worktree, []).append(agent)
    return found


def read(store: Store, repository: str) -> list[Branch]:
    """The default branch first, and the rest by name."""
    rows, agents = tables.rows(store, repository), _agents_by_worktree(store)
    found: dict[str, list[Hazard]] = {top: [] for top in rows}
    for each in tables.hazards(store, repository):
        if each.kind != CONFLICT:
            found.setdefault(each.worktree, []).append(each)
    query = "SELECT worktree, agents, removable, conflicts FROM branches WHERE repository = ?"
    branches = [
        _branch(rows[top], agents.get(top, []), found[top], *derived)
        for top, *derived in store.rows(query, repository)
        if top in rows
    ]
    return sorted(branches, key=lambda each: (each.branch != each.default_branch, each.name))


def _branch(
    row: BoardRow,
    agents: list[Agent],
    found: list[Hazard],
    handles: str,
    removable: int,
    conflicts: str,
) -> Branch:
    state = "merged" if row.merged and not row.uncommitted else "-"
    if agents:
        state = tree.state(min(agents, key=lambda each: (not each.needs, each.status != "working")))
    breaks: list[Break] = [
        {
            "with": each.other_name,
            "kind": each.kind,
            "what": each.what,
            "paths": list(dict.fromkeys((each.path, each.other_path))),
        }
        for each in found
        if each.kind in (NAME, MIGRATION)
    ]
    return Branch(
        branch=row.branch,
        worktree=row.worktree,
        repository=row.repository,
        default_branch=row.trunk,
        agents=tuple(filter(None, json.loads(handles))),
        state=state,
        ahead=row.ahead,
        behind=row.behind,
        uncommitted=row.uncommitted,
        pushed=bool(row.pushed),
        merged=bool(row.merged),
        removable=bool(removable),
        ignored=tuple(row.ignored.splitlines()),
        conflicts=tuple(json.loads(conflicts)),
        breaks=tuple(breaks),
        operation=row.operation,
        error=next((each.what for each in found if each.kind == UNKNOWN), None),
        changed_at=row.changed_at,
    )


def in_landing_order(store: Store, repository: str) -> list[Landing]:
    """Those with work to land. Finished work goes first, and a branch before one built on it."""
    branches = {
        each.worktree: each
        for each in read(store, repository)
        if (each.uncommitted or not each.merged) and each.branch != each.default_branch
    }
    rivals: dict[str, set[str]] = {top: set() for top in branches}
    blocked: dict[str, str] = {}
    for each in tables.hazards(store, repository):
        if each.worktree in branches and each.kind != UNKNOWN:
            if each.other == TRUNK:
                blocked.setdefault(each.worktree, each.other_name)
            elif each.other in branches:
                rivals[each.worktree].add(each.other)
    ranked = sorted(branches, key=lambda top: (branches[top].uncommitted > 0, branches[top].ahead))
    rows = tables.rows(store, repository)
    order: dict[str, None] = {}
    for top in landing_order(ranked, rivals, set(blocked)):
        below = [other for other in ranked if rows[other].head in rows[top].commits.split()[1:]]
        order |= dict.fromkeys((*below, top))
    landings = []
    for place, top in enumerate(tops := list(order)):
        earlier = [branches[other].name for other in tops[:place] if other in rivals[top]]
        landings.append(Landing(branches[top], (*filter(None, [blocked.get(top)]), *earlier)))
    return landings
