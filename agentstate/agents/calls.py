"""The tool calls in progress. Only this module writes `calls` and `background_calls`.

They say what each agent is doing. They also tell which agent ran an agentstate command, since a
command can learn its session but not its agent.
"""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents import registry
from agentstate.base.record import Record
from agentstate.base.text import encodable, one_line
from agentstate.events import Agent, Event, ToolCall
from agentstate.store.connection import Store

SUMMARY_BYTES = 120
_ATTRIBUTION_SECONDS = 900.0
_COMMAND_CHARACTERS = 8192
_MOST_PATHS = 64
_MOST_CALLS = 64
"""For one agent. Some clients never report the end of a call that was refused."""
_SUBJECTS = ("pattern", "query", "url", "description", "skill")
_COLUMNS = "agent, tool_use_id, tool, command, paths, cwd, noted_at, at_prompt, summary, partial"
_SHELL_SYNTAX = ";&|>(`\n"


class Call(Record):
    agent: str
    """The key of the agent that is making it."""
    id: str
    tool: str
    command: str = ""
    """The start of a shell command, with secrets masked."""
    paths: tuple[str, ...] = ()
    """The files that it writes, or else those that it reads."""
    cwd: str = ""
    started_at: float = 0.0
    at_prompt: bool = False
    summary: str | None = None
    partial: bool = False
    """Cutting or masking may have hidden a command or a file."""


def id_of(call: ToolCall) -> str:
    """Its id or, in a client that gives calls none, one that the same call always gets."""
    if call.id:
        return call.id
    text = (call.command or "\0".join(call.writes or call.reads))[:_COMMAND_CHARACTERS]
    return f"{call.name}-{int.from_bytes(text.encode('utf-8', 'replace')) % 1_000_000_007}"


def in_progress(store: Store, agent_key: str | None = None) -> list[Call]:
    """As recorded, oldest first. `liveness.running_calls` leaves out those that Esc has ended."""
    if agent_key is None:
        return _select(store, "1")
    return _select(store, "agent = ?", agent_key)


def begin(store: Store, event: Event, now: float, *, with_text: bool) -> None:
    """Record a call. Without `with_text`, nothing of its input is kept."""
    assert event.tool and event.caller
    key, call = event.caller.key, event.tool
    command = _masked(call.command or "", _COMMAND_CHARACTERS)
    if not with_text and "agentstate" not in command:
        command = ""
    paths = (call.writes or call.reads)[:_MOST_PATHS] if with_text else ()
    is_partial = len(call.writes) > _MOST_PATHS or _hides_commands(command, call.command or "")
    store.execute(
        f"INSERT OR REPLACE INTO calls (session_id, {_COLUMNS})"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)",
        *(event.session_id, key, id_of(call), call.name, command),
        encodable("\0".join(os.path.join(event.cwd, path[:4096]) for path in paths)),
        *(event.cwd, now, _summary(call, command, event.caller) if with_text else None),
        is_partial,
    )
    store.execute(
        "DELETE FROM calls WHERE agent = ?1 AND tool_use_id IN (SELECT tool_use_id FROM calls"
        f" WHERE agent = ?1 ORDER BY noted_at DESC LIMIT -1 OFFSET {_MOST_CALLS})",
        key,
    )


def mark_prompt(store: Store, event: Event, now: float, *, with_text: bool) -> None:
    """Record that a person is being asked about a call. No client says which one by its id."""
    assert event.caller
    key = event.caller.key
    call = _matching(store, event) or (_latest(store, key) if event.tool is None else None)
    if call is None and event.tool:
        begin(store, event, now, with_text=with_text)
        call = _matching(store, event)
    if call:
        query = "UPDATE calls SET at_prompt = 1 WHERE agent = ? AND tool_use_id = ?"
        store.execute(query, key, call.id)


def clear_prompts(store: Store, agent_key: str) -> None:
    store.execute("UPDATE calls SET at_prompt = 0 WHERE agent = ? AND at_prompt", agent_key)


def hide(store: Store, agent_key: str) -> None:
    """Keep an agent's calls on record, but stop showing them as what it is doing."""
    store.execute("UPDATE calls SET summary = NULL WHERE agent = ?", agent_key)


def is_other_call_at_prompt(store: Store, event: Event, agent_key: str) -> bool:
    """Whether the agent is asking about a call besides this event's."""
    waiting = [call for call in in_progress(store, agent_key) if call.at_prompt]
    return bool(waiting) and _matching(store, event) not in waiting


def end_one(store: Store, event: Event) -> list[Call]:
    """End the call that this event is about."""
    call = _matching(store, event)
    return _take(store, "agent = ? AND tool_use_id = ?", call.agent, call.id) if call else []


def end_all(store: Store, agent_key: str) -> list[Call]:
    return _take(store, "agent = ?", agent_key)


def end_abandoned(store: Store, session_id: str | None = None) -> list[Call]:
    """End the calls of agents that are no longer working, in one session or in all."""
    status = "(SELECT status FROM conversations WHERE key = calls.agent)"
    return _take(
        store, f"session_id = ifnull(?, session_id) AND {status} IS NOT 'working'", session_id
    )


def in_background(store: Store) -> list[Call]:
    """As recorded, oldest first. Their sessions may have ended since."""
    return _select(store, "1", table="background_calls")


def move_to_background(store: Store, session_id: str, task_id: str, call: Call) -> None:
    """Keep a call that has returned on record, until its task ends."""
    store.execute(
        f"INSERT OR REPLACE INTO background_calls (session_id, task_id, {_COLUMNS})"
        " VALUES (?, ?, ?, ?, ?, ?, '', ?, ?, 0, ?, ?)",
        *(session_id, task_id, call.agent, call.id, call.tool, call.command, call.cwd),
        *(call.started_at, call.summary, call.partial),
    )


def end_tasks(store: Store, event: Event) -> list[Call]:
    """End the background calls that this event reports as over, or that a stop does not list."""
    is_new_process = event.name == events.SESSION_START and event.source != "compact"
    if is_new_process or event.name == events.SESSION_END:
        running: tuple[str, ...] | None = ()
    else:
        running = event.background if event.name == events.STOP else None
    if running is None and not event.ended_tasks:
        return []
    query = "SELECT task_id FROM background_calls WHERE session_id = ?"
    return [
        call
        for task_id in store.column(query, event.session_id)
        if task_id in event.ended_tasks or (running is not None and task_id not in running)
        for call in _take(
            store,
            "session_id = ? AND task_id = ?",
            *(event.session_id, task_id),
            table="background_calls",
        )
    ]


def by_id(store: Store, tool_use_id: str) -> Agent | None:
    """The agent behind an MCP call, which carries its id."""
    key = store.value("SELECT agent FROM calls WHERE tool_use_id = ?", tool_use_id)
    return registry.get(store, key) if key else None


def suspects(store: Store, session_id: str, argument: str, now: float) -> list[str]:
    """The keys of the agents that may be running an agentstate command with this argument."""
    argument = _masked(argument, _COMMAND_CHARACTERS)
    notes = store.rows(
        "SELECT agent, tool_use_id, command, used FROM calls"
        " WHERE session_id = ? AND noted_at > ? AND instr(command, 'agentstate')",
        *(session_id, now - _ATTRIBUTION_SECONDS),
    )
    if quoting := [note for note in notes if argument and argument in note[2]]:
        notes = [note for note in quoting if not note[3]] or quoting
    keys = sorted({note[0] for note in notes})
    if len(notes) == 1:
        store.execute(
            "UPDATE calls SET used = 1 WHERE agent = ? AND tool_use_id = ?", *notes[0][:2]
        )
    return keys


def prune(store: Store, before: float) -> None:
    store.execute("DELETE FROM calls WHERE noted_at < ?", before)
    store.execute("DELETE FROM background_calls WHERE noted_at < ?", before)


def brief(text: str) -> str | None:
    """The start of a prompt or a description, on one line and with secrets masked."""
    return one_line(_masked(text.lstrip(), SUMMARY_BYTES * 8), SUMMARY_BYTES) or None


def _select(store: Store, condition: str, *parameters: object, table: str = "calls") -> list[Call]:
    query = f"SELECT {_COLUMNS} FROM {table} WHERE {condition} ORDER BY noted_at"
    found = []
    for key, call_id, tool, command, joined, cwd, at, asks, summary, partial in store.rows(
        query, *parameters
    ):
        paths = tuple(filter(None, joined.split("\0")))
        found.append(
            Call(key, call_id, tool, command, paths, cwd, at, bool(asks), summary, bool(partial))
        )
    return found


def _take(store: Store, condition: str, *parameters: object, table: str = "calls") -> list[Call]:
    if ended := _select(store, condition, *parameters, table=table):
        store.execute(f"DELETE FROM {table} WHERE {condition}", *parameters)
    return ended


def _latest(store: Store, agent_key: str) -> Call | None:
    return next(reversed(in_progress(store, agent_key)), None)


def _matching(store: Store, event: Event) -> Call | None:
    """The event's call: by its id, or else the latest with the same input or the same tool."""
    if (call := event.tool) is None:
        return None
    recorded = in_progress(store, event.agent_id or event.session_id)[::-1]
    wanted = id_of(call)
    found = [each for each in recorded if each.id == wanted]
    if not (found or call.id):
        command = _masked(call.command or "", _COMMAND_CHARACTERS)
        paths = tuple(os.path.join(event.cwd, path) for path in call.writes or call.reads)
        same_tool = [each for each in recorded if each.tool == call.name]
        same_input = [each for each in same_tool if (each.command, each.paths) == (command, paths)]
        found = same_input or same_tool
    return found[0] if found else None


def _masked(text: str, limit: int) -> str:
    if not text:
        return ""
    from agentstate.base.masking import mask

    return encodable(mask(text[:limit]))


def _hides_commands(kept: str, whole: str) -> bool:
    """A mask can run on to the next quote, as it does in `git commit -m "token:" && git push`."""
    return kept != whole and (
        len(whole) > _COMMAND_CHARACTERS
        or any(kept.count(mark) != whole.count(mark) for mark in _SHELL_SYNTAX)
    )


def _summary(call: ToolCall, command: str, agent: Agent) -> str | None:
    """`Bash: make migrate`, or the question itself for a tool that asks one."""
    questions = call.input.get("questions")
    first = questions[0] if questions and isinstance(questions, (list, tuple)) else None
    if first and hasattr(first, "get") and isinstance(question := first.get("question"), str):
        return brief(question)
    asked = call.input.get("question") or call.input.get("message")
    if call.name == "AskUserQuestion" and isinstance(asked, str):
        return brief(asked)
    words = (call.input.get(key) for key in _SUBJECTS)
    subject = command or brief(next((word for word in words if isinstance(word, str)), ""))
    if not subject and (paths := call.writes or call.reads):
        subject = paths[0].removeprefix(f"{agent.worktree}{os.sep}")
    return one_line(f"{call.name}: {subject}" if subject else call.name, SUMMARY_BYTES)
