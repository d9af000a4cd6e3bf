"""Claims on files, as stored. `claiming` grants them, and `guards.claims` enforces them."""

from __future__ import annotations

import os

from agentstate.agents import registry
from agentstate.base.record import Record
from agentstate.base.text import one_line
from agentstate.base.times import span
from agentstate.events import Agent
from agentstate.paths import patterns
from agentstate.store.connection import PRUNE_STEP, Store


class Claim(Record):
    """One holder's exclusive right, for a while, to the files that a pattern names."""

    id: str
    base: str
    """The pattern up to its first wildcard: a real, absolute path."""
    glob: str
    """The rest of the pattern. It is empty if `base` is the one file claimed."""
    holder: str | None
    """The key of the agent that holds it, or None for the operator."""
    holder_name: str
    """The holder, as others are told it."""
    reason: str | None
    claimed_at: float
    """In seconds since the epoch, as is `expires_at`."""
    expires_at: float

    @property
    def pattern(self) -> str:
        """The whole pattern, as an absolute path."""
        return os.path.join(self.base, self.glob) if self.glob else self.base

    def shown_from(self, directory: str) -> str:
        """The pattern as someone in a real directory would write it."""
        return self.pattern.removeprefix(os.path.join(directory, ""))

    def describe(self, directory: str, now: float) -> str:
        """One inert line: what is claimed, by whom, for how long and why."""
        why = f' ("{self.reason}")' if self.reason else ""
        return one_line(
            f"{self.shown_from(directory)} is claimed by {self.holder_name}"
            f" for another {span(self.expires_at - now)}{why}",
            1000,
        )


def live(store: Store, now: float) -> list[Claim]:
    """Oldest first. An agent that stops and is resumed does not get its claims back."""
    rows = store.rows(
        f"SELECT {', '.join(Claim._fields)} FROM leases INDEXED BY leases_expiry"
        " LEFT JOIN conversations ON key = holder WHERE expires_at > ? AND NOT released"
        f" AND (holder IS NULL OR {registry.RUNNING} AND running_since <= claimed_at)"
        " ORDER BY claimed_at, base, glob",
        now,
    )
    return [Claim(*row) for row in rows]


def described(store: Store, claim: Claim, directory: str, now: float) -> str:
    """`Claim.describe`, with the holder named as it is now."""
    if holder := registry.get(store, claim.holder or ""):
        claim = claim.replace(holder_name=registry.label(holder))
    return claim.describe(directory, now)


def save(store: Store, claims: list[Claim]) -> None:
    store.execute_many(
        f"INSERT OR REPLACE INTO leases ({', '.join(Claim._fields)})"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [tuple(claim.as_dict().values()) for claim in claims],
    )


def end(store: Store, claims: list[Claim], now: float) -> None:
    store.execute_many(
        "UPDATE leases SET released = 1, expires_at = ? WHERE id = ?",
        [(now, claim.id) for claim in claims],
    )


def lineage(store: Store, agent: Agent) -> set[str]:
    """The keys of the agent and of those it works for, whose claims it shares.

    A subagent works for whoever started it. A teammate is a peer, and works for nobody.
    """
    keys = {agent.key}
    current: Agent | None = agent
    while current and current.kind == "subagent":
        parent = current.parent or current.session_id
        if parent in keys:
            break
        keys.add(parent)
        current = registry.get(store, parent)
    return keys


def matcher(base: str, glob: str) -> patterns.PathPattern:
    """The files that a claimed pattern covers. A plain last name may be a directory's."""
    last = glob.rpartition("/")[2]
    may_be_directory = last and not ("*" in last or "?" in last or os.path.splitext(last)[1])
    return patterns.PathPattern(glob, root=base, contents=bool(may_be_directory))


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM leases WHERE id IN"
        f" (SELECT id FROM leases WHERE expires_at < ? LIMIT {PRUNE_STEP})",
        before,
    )
