"""Telling which agent ran an agentstate command.

A command can learn its session but not its agent. PreToolUse knows, and leaves a note.
"""

from agentstate import events
from agentstate.agents import registry
from agentstate.base.text import encodable
from agentstate.events import Agent, Event
from agentstate.store.connection import Store

_LIFETIME = 900.0
_COMMAND_CHARACTERS = 8192


def track(store: Store, event: Event, caller: Agent, mid_turn: str, now: float) -> None:
    """Note a call that may reach agentstate, and drop the notes once the agent has moved on."""
    call = event.tool
    if event.name == events.PRE_TOOL and call and "agentstate" in (call.command or call.name):
        command = encodable((call.command or "")[:_COMMAND_CHARACTERS])
        store.execute(
            "INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?, 0)",
            *(caller.key, call.id or "", event.session_id, command, now),
        )
    elif event.name in (mid_turn, events.STOP, events.SUBAGENT_STOP) and store.value(
        "SELECT 1 FROM calls WHERE agent = ?", caller.key
    ):
        store.execute("DELETE FROM calls WHERE agent = ?", caller.key)


def by_id(store: Store, tool_use_id: str) -> Agent | None:
    """The agent behind an MCP call, which carries its id."""
    key = store.value("SELECT agent FROM calls WHERE tool_use_id = ?", tool_use_id)
    return registry.get(store, key) if key else None


def suspects(store: Store, session_id: str, argument: str, now: float) -> list[str]:
    """The keys of the agents that may be running a command with this argument."""
    notes = store.rows(
        "SELECT agent, tool_use_id, command, used FROM calls"
        " WHERE session_id = ? AND noted_at > ? AND command != ''",
        *(session_id, now - _LIFETIME),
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
