"""The record of who changed which file. This is the only module that writes its two tables.

Nothing here runs git, so a row may be for a change that has since been committed or undone.
`attribution` tells which rows still hold.
"""

from __future__ import annotations

import os

from agentstate.base.record import Record
from agentstate.base.text import encodable
from agentstate.base.times import HOUR
from agentstate.git.checkout import place_of, project_of
from agentstate.store.connection import PRUNE_STEP
from agentstate.workspace import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from agentstate.store.connection import Store

EDIT, COMMAND, OVERLAP = "edit", "command", "overlap"
"""An edit tool changed it; a command of the agent's did; or one of several agents' commands did."""
MAX_EDITS = 5000
"""Kept for each agent, for telling agents of overlaps."""
_AT_OR_BELOW = (
    "checkout = ?1 AND path >= ?2 AND path < ?2 || '0' AND (path = ?2 OR path > ?2 || '/')"
)


class Mark(Record):
    """A row of `authorship`. Its path may be that of a directory that was deleted or moved."""

    path: str
    agent: str
    evidence: str
    changed_ns: int
    deleted: bool = False


def stat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None


def marks(store: Store, checkout: str) -> list[Mark]:
    rows = store.rows(
        f"SELECT {', '.join(Mark._fields)} FROM authorship WHERE checkout = ?", checkout
    )
    return [Mark(*row) for row in rows]


def agents_in(store: Store, checkout: str) -> list[str]:
    """The keys of all who may have changed something there."""
    return store.column(
        "SELECT agent FROM authorship WHERE checkout = ?1"
        " UNION SELECT DISTINCT agent FROM runs WHERE checkout = ?1",
        checkout,
    )


def checkouts(store: Store) -> list[tuple[str, str]]:
    """Each checkout with the key of each agent that may have changed something there."""
    return store.rows(
        "SELECT checkout, agent FROM authorship UNION SELECT checkout, agent FROM runs"
    )


def add(store: Store, checkout: str, new: Iterable[Mark]) -> None:
    rows = [
        (checkout, *mark.as_dict().values()) for mark in new if encodable(mark.path) == mark.path
    ]
    if rows:
        store.execute_many(
            "INSERT INTO authorship VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (checkout, path, agent, evidence) DO UPDATE"
            " SET changed_ns = excluded.changed_ns, deleted = excluded.deleted"
            " WHERE excluded.changed_ns >= changed_ns OR deleted",
            rows,
        )


def remove(store: Store, checkout: str, old: Iterable[Mark]) -> None:
    """A row that has been renewed since it was read stays."""
    if rows := [(checkout, mark.path, mark.agent, mark.evidence, mark.changed_ns) for mark in old]:
        store.execute_many(
            "DELETE FROM authorship WHERE checkout = ? AND path = ? AND agent = ?"
            " AND evidence = ? AND changed_ns = ?",
            rows,
        )


def record_edit(store: Store, agent: str, path: str, now: float) -> None:
    """An edit tool has changed or deleted the file at this real path."""
    if found := place_of(path, {}):
        top, name = found
        add(store, top, [_mark(name, agent, EDIT, stat(path), now)])
        store.execute(
            "INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?, ?)",
            project_of(top),
            name,
            top,
            agent,
            now,
        )


def _mark(name: str, agent: str, evidence: str, status: os.stat_result | None, now: float) -> Mark:
    """An event that is recorded late must not take credit for what has happened since."""
    latest = int(now * 1e9)
    return Mark(
        name, agent, evidence, min(status.st_ctime_ns, latest) if status else latest, not status
    )


def before_change(store: Store, agent: str, checkout: str, names: Sequence[str]) -> None:
    """Keep what the files' times say about their authors, since a change is about to erase it."""
    times: dict[str, int] = {}
    for name in names:
        status = stat(os.path.join(checkout, name))
        known = store.column(
            "SELECT changed_ns FROM authorship WHERE checkout = ? AND path = ?", checkout, name
        )
        if status and status.st_ctime_ns not in known and not _is_directory(status):
            times[name] = status.st_ctime_ns
        elif known and not status:
            store.execute(f"DELETE FROM authorship WHERE {_AT_OR_BELOW}", checkout, name)
    # A call in progress may have outlasted its estimate.
    query = "SELECT 1 FROM runs WHERE checkout = ? AND agent != ? AND ended_at >= ?"
    if times and store.value(f"{query} LIMIT 1", checkout, agent, min(times.values()) / 1e9 - HOUR):
        from agentstate.workspace.timeline import Timeline

        timeline = Timeline(store, checkout, min(times.values()), max(times.values()))
        suspects = {name: timeline.agents_at(time) for name, time in times.items()}
        found = (
            inferred(name, keys, times[name]) for name, keys in suspects.items() if keys - {agent}
        )
        add(store, checkout, (mark for each in found for mark in each))


def inferred(name: str, agents: set[str], changed_ns: int, deleted: bool = False) -> list[Mark]:
    """The marks for a change that one of these agents' commands made."""
    evidence = COMMAND if len(agents) == 1 else OVERLAP
    return [Mark(name, agent, evidence, changed_ns, deleted) for agent in sorted(agents)]


def _is_directory(status: os.stat_result) -> bool:
    return status.st_mode & 0o170000 == 0o040000


def after_command(store: Store, run: runs.Run, now: float) -> None:
    """Credit a command with those of the files that it names that are now different."""
    top = run.checkout
    after = {name: stat(os.path.join(top, name)) for name in run.watched}
    vanished = {inode: name for name, (_, inode, _) in run.watched.items() if not after[name]}
    changed = {
        name: status
        for name, status in after.items()
        if (status.st_ctime_ns if status else 0) != run.watched[name][0]
        and not (status and _is_directory(status) and run.watched[name][0])
    }
    for name, status in changed.items():
        if status and status.st_ino in vanished:  # It was moved here, with its authors' work in it.
            store.execute(
                "UPDATE OR REPLACE authorship SET path = ?3 || substr(path, length(?2) + 1)"
                f" WHERE {_AT_OR_BELOW}",
                *(top, vanished[status.st_ino], name),
            )
    for name, status in changed.items():
        if not status or run.watched[name][2]:
            store.execute(f"DELETE FROM authorship WHERE {_AT_OR_BELOW}", top, name)
    add(store, top, (_mark(name, run.agent, COMMAND, each, now) for name, each in changed.items()))


def release(store: Store, agents: Iterable[str]) -> None:
    """Their changes become nobody's. The rows stay, so that no one else is blamed instead."""
    store.execute_many(
        "UPDATE OR REPLACE authorship SET agent = ? WHERE agent = ?",
        ((runs.NOBODY, agent) for agent in agents),
    )


def trim(store: Store, agent: str) -> None:
    if store.value("SELECT 1 FROM edits WHERE agent = ? LIMIT 1 OFFSET ?", agent, MAX_EDITS):
        store.execute(
            "DELETE FROM edits WHERE agent = ?1 AND edited_at <= (SELECT edited_at FROM edits"
            " WHERE agent = ?1 ORDER BY edited_at DESC LIMIT 1 OFFSET ?2)",
            *(agent, MAX_EDITS),
        )


def prune(store: Store, before: float) -> None:
    """Forget old changes, unless their author's terminal is still in use."""
    from agentstate.workspace import stashes

    for table, key, is_old in (
        ("edits", "repository, path, checkout, agent", "edited_at < ?"),
        ("authorship", "checkout, path, agent, evidence", "changed_ns < ? * 1e9"),
    ):
        store.execute(
            f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table}"
            f" WHERE {is_old} AND agent NOT IN ({runs.STILL_HELD}) LIMIT {PRUNE_STEP})",
            before,
        )
    runs.prune(store, before)
    stashes.prune(store, before)
