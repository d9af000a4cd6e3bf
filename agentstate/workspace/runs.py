"""When each agent's shell calls ran, so that a file's time can tell who changed it.

This is the only module that writes the table `runs`.
"""

from __future__ import annotations

import marshal

from agentstate.agents import registry
from agentstate.base.record import FrozenDict, Record
from agentstate.base.times import MINUTE
from agentstate.store.connection import PRUNE_STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from agentstate.store.connection import Store

    # A file's ctime and inode, or zeros if there is none, and whether the call would revert it.
    Watched = Mapping[str, tuple[int, int, bool]]

NOBODY = ""
MAX_RUNS = 2000
"""Kept for each agent."""
UNSEEN_END = 2 * MINUTE
"""How long a call is taken to have run if it was interrupted, which fires no event."""
BACKGROUND = 30 * MINUTE
"""How long a call in the background is taken to run, unless its client says that it has ended."""
STILL_HELD = (
    "SELECT key FROM conversations WHERE terminal IN"
    f" (SELECT terminal FROM conversations WHERE {registry.RUNNING})"
)
"""The agents whose work may belong to one that is running."""

CLOCK_TICK = 0.01
"""File times come from a clock that lags by up to this much."""


class Run(Record):
    agent: str
    checkout: str
    started_at: float
    stashes: bool
    watched: Watched = FrozenDict({})


def start(store: Store, call_id: str, run: Run) -> None:
    store.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, ?, 1, ?, ?)",
        *(run.agent, call_id, run.checkout, run.started_at, run.started_at + UNSEEN_END),
        *(run.stashes, marshal.dumps(dict(run.watched)) if run.watched else None),
    )


def in_progress(store: Store, agent: str) -> list[str]:
    """The ids of an agent's calls that have not been seen to end."""
    return store.column("SELECT DISTINCT call_id FROM runs WHERE agent = ? AND running = 1", agent)


def stashing(store: Store, but_for: str) -> list[Run]:
    """The calls in progress that mention the stash, newest first."""
    rows = store.rows(
        "SELECT agent, checkout, started_at FROM conversations CROSS JOIN runs ON agent = key"
        f" AND running = 1 WHERE {registry.RUNNING} AND stashes AND call_id != ?"
        " ORDER BY started_at DESC",
        but_for,
    )
    return [Run(agent, checkout, started_at, True) for agent, checkout, started_at in rows]


def finish(store: Store, agent: str, call_id: str, start: float, end: float | None) -> list[Run]:
    """End a call that ran from no earlier than `start`. With no `end`, the estimate stands."""
    where = "WHERE agent = ?1 AND running = 1 AND call_id = ?2"
    rows = store.rows(
        f"SELECT checkout, max(started_at, ?3), stashes, watched FROM runs {where}",
        agent,
        call_id,
        start,
    )
    if rows:
        store.execute(
            "UPDATE runs SET running = 0, watched = NULL, started_at = max(started_at, ?3),"
            f" ended_at = coalesce(?4, ended_at) {where}",
            *(agent, call_id, start, end),
        )
        store.execute(
            "DELETE FROM runs WHERE rowid IN (SELECT rowid FROM runs WHERE agent = ?"
            " AND running = 0 ORDER BY ended_at DESC LIMIT -1 OFFSET ?)",
            *(agent, MAX_RUNS),
        )
    return [
        Run(agent, top, started_at, bool(stashes), marshal.loads(watched) if watched else {})
        for top, started_at, stashes, watched in rows
    ]


def cancel(store: Store, agent: str, call_id: str) -> None:
    """Forget a call that never ran, or not where it was thought to."""
    if call_id in in_progress(store, agent):
        store.execute(
            "DELETE FROM runs WHERE agent = ? AND running = 1 AND call_id = ?", agent, call_id
        )


def continue_as(store: Store, agent: str, call_id: str, task_id: str, now: float) -> None:
    """Record that a call which has returned goes on in the background."""
    store.execute(
        "UPDATE runs SET call_id = ?3, ended_at = ?4 + ?5"
        " WHERE agent = ?1 AND running = 0 AND ended_at >= ?4 AND call_id = ?2",
        *(agent, call_id, task_id, now, BACKGROUND),
    )


def in_background(store: Store, agent: str, now: float) -> list[str]:
    query = "SELECT DISTINCT call_id FROM runs WHERE agent = ? AND running = 0 AND ended_at > ?"
    return store.column(query, agent, now)


def end_by(store: Store, agent: str, call_id: str, now: float) -> None:
    """Cut short the estimate for a call or a background task."""
    store.execute(
        "UPDATE runs SET ended_at = ?3"
        " WHERE agent = ?1 AND running IN (0, 1) AND ended_at > ?3 AND call_id = ?2",
        *(agent, call_id, now),
    )


def release(store: Store, agents: Iterable[str], now: float) -> None:
    store.execute_many(
        "UPDATE runs SET agent = ?1, ended_at = min(ended_at, ?2) WHERE agent = ?3 AND running = 0",
        ((NOBODY, now, agent) for agent in agents),
    )


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM runs WHERE rowid IN (SELECT rowid FROM runs INDEXED BY runs_checkout"
        f" WHERE ended_at < ? AND agent NOT IN ({STILL_HELD}) LIMIT {PRUNE_STEP * 10})",
        before,
    )
