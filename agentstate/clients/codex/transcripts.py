"""Codex's session logs, read for what its payloads leave out. This is an `events.Transcripts`."""

from __future__ import annotations

from agentstate.clients import fields, logs
from agentstate.events import Line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.events import Event

_TURN_ENDS = ("task_complete", "turn_aborted")


def path(event: Event) -> str | None:
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    """Only a turn's end proves a drop: hooks run while the model's output is still being logged."""
    for entry in map(logs.entry, logs.lines_from(path, offset)):
        item = fields.mapping(entry, "payload")
        if item.get("role") == "developer":
            yield Line("context", text=str(item.get("content")))
        elif item.get("role") == "user":
            yield Line("prompt")
        elif item.get("type") in _TURN_ENDS:
            yield Line("assistant", logs.time_of(entry))


def workdir(path: str, call_id: str | None, command: str) -> str | None:
    """The directory that the model chose for a shell command, which no payload holds."""
    recent = logs.tail(path)
    for entry in logs.newest_first(recent, f'"call_id":"{call_id}"'.encode()):
        if arguments := fields.text(fields.mapping(entry, "payload"), "arguments"):
            return fields.word(logs.entry(arguments.encode("utf-8", "replace")), "workdir")
    # In code mode the log has no such call, only the script that is making it.
    calls = logs.newest_first(recent, b'"type":"custom_tool_call"')
    script = fields.text(fields.mapping(next(calls, {}), "payload"), "input") or ""
    if "workdir" not in script:
        return None
    from agentstate.clients.codex import scripts

    return scripts.workdir(script, command)
