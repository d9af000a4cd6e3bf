"""The record of each call. This is the only module that writes the table `tool_calls`."""

from __future__ import annotations

from agentstate.base.hints import Any, Final
from agentstate.base.record import Record
from agentstate.store.connection import PRUNE_STEP, Store

JUDGED: Final = "judged"
"""The guards have let it pass. Few clients say when a call starts, so it may be running."""
WAITING: Final = "waiting"
RUNNING: Final = "running"
BACKGROUND: Final = "background"
DONE: Final = "done"
FAILED: Final = "failed"
REFUSED: Final = "refused"
"""It never began."""
INTERRUPTED: Final = "interrupted"
"""It ended with no report, so any part of it may have run."""
PROCESS = "process"
"""The tool of a call that is not on record, and stands for a process. Its id is the pid."""
MOST_KEPT = 200
"""How many of an agent's ended calls stay on record."""


class Call(Record):
    terminal: str
    """It belongs to this terminal, and so outlives /clear."""
    session_id: str
    agent: str
    """The key of the agent that made it."""
    id: str
    tool: str
    cwd: str
    started_at: float
    state: str = JUDGED
    fingerprint: int = 0
    command: str = ""
    """The start of a shell command, with secrets masked."""
    writes: tuple[str, ...] = ()
    """The files that an edit tool names, as absolute paths."""
    summary: str | None = None
    is_shell: bool = False
    may_write: bool = False
    partial: bool = False
    """The record leaves out a command or a file."""
    was_asked: bool = False
    """A guard or the client put it to the person."""
    task: str | None = None
    """The client's id for it in the background."""
    ended_at: float | None = None
    prompt: str | None = None
    """The id of its latest prompt."""
    named: tuple[str, ...] = ()
    """The real paths that it is known to write, by shell or not."""
    places: tuple[str, ...] = ()
    """The checkouts that it may write in."""
    approved_at: float | None = None
    """When it really began, if that is known to be later than its verdict."""
    number: int | None = None
    """Its row, once it is stored."""


_COLUMNS = ", ".join(Call._fields)
_FLAGS = ("is_shell", "may_write", "partial", "was_asked")
_PATHS = ("writes", "named", "places")


def select(store: Store, condition: str, *parameters: object) -> list[Call]:
    """Oldest first."""
    query = f"SELECT {_COLUMNS} FROM tool_calls WHERE {condition} ORDER BY +number"
    return [_from_row(row) for row in store.rows(query, *parameters)]


def _from_row(row: tuple[Any, ...]) -> Call:
    values = dict(zip(Call._fields, row, strict=True))
    values.update({name: bool(values[name]) for name in _FLAGS})
    values.update({name: tuple(filter(None, values[name].split("\0"))) for name in _PATHS})
    return Call(**values)


def unfinished(store: Store, agent: str | None = None) -> list[Call]:
    """As recorded. `observing.in_progress` leaves out those that have ended with no event."""
    if agent is None:
        return select(store, "ended_at IS NULL")
    return select(store, "agent = ? AND ended_at IS NULL", agent)


def ended_since(store: Store, moment: float) -> list[Call]:
    return select(store, "ended_at >= ?", moment)


def recent(store: Store, agent: str, limit: int) -> list[Call]:
    latest = "SELECT number FROM tool_calls WHERE agent = ? ORDER BY number DESC LIMIT ?"
    return select(store, f"number IN ({latest})", agent, limit)


def insert(store: Store, call: Call) -> None:
    paths = {name: "\0".join(getattr(call, name)) for name in _PATHS}
    values = (call.as_dict() | paths | {"command": _kept_command(call)}).values()
    marks = ", ".join("?" * len(values))
    store.execute(f"INSERT INTO tool_calls ({_COLUMNS}) VALUES ({marks})", *values)


def update(store: Store, call: Call) -> None:
    """Store a call's new state. One that has ended stays as it is."""
    store.execute(
        "UPDATE tool_calls SET command = ?, state = ?, summary = ?, was_asked = ?, prompt = ?,"
        " task = ?, approved_at = ?, ended_at = ? WHERE number = ? AND ended_at IS NULL",
        _kept_command(call),
        call.state,
        call.summary,
        call.was_asked,
        call.prompt,
        call.task,
        call.approved_at,
        call.ended_at,
        call.number,
    )


def _kept_command(call: Call) -> str:
    """A call with no summary, as when activity is off, keeps its command only while it runs."""
    return call.command if call.summary or call.ended_at is None else ""


def correct_to_refused(store: Store, call: Call) -> None:
    store.execute("UPDATE tool_calls SET state = ? WHERE number = ?", REFUSED, call.number)


def mark_attributed(store: Store, call: Call) -> None:
    store.execute("UPDATE tool_calls SET attributed = 1 WHERE number = ?", call.number)


def mark_shown(store: Store, call: Call, at: float | None) -> None:
    """Note the one prompt of a terminal that the person has last been shown, if any."""
    store.execute(
        "UPDATE tool_calls SET shown_at = CASE WHEN number = ?1 THEN ?2 END"
        " WHERE number = ?1 OR terminal = ?3 AND shown_at NOT NULL",
        call.number,
        at,
        call.terminal,
    )


def trim(store: Store, agent: str) -> None:
    query = (
        "SELECT ended_at FROM tool_calls WHERE agent = ? AND ended_at NOT NULL"
        f" ORDER BY ended_at DESC LIMIT 1 OFFSET {MOST_KEPT}"
    )
    if (oldest := store.value(query, agent)) is not None:
        store.execute("DELETE FROM tool_calls WHERE agent = ? AND ended_at < ?", agent, oldest)


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM tool_calls WHERE number IN"
        f" (SELECT number FROM tool_calls WHERE ended_at < ? LIMIT {PRUNE_STEP * 10})",
        before,
    )
