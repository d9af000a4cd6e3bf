"""Copilot's log of a session, which its subagents share. It is written up to a second late."""

from __future__ import annotations

import os
import time

from agentstate import events
from agentstate.base.hints import Iterator
from agentstate.clients import fields, logs
from agentstate.events import Event, Line

_LOG_DELAY = 1.2
_HOOK_SECONDS = 5.0
"""A turn may be another agent's, so it proves a drop only if our hook must have ended before it."""


def log_of(sessions: str, session_id: str) -> str:
    return os.path.join(sessions, os.path.basename(session_id), "events.jsonl")


def session_log(event: Event) -> str:
    """The path is made again, since the session of a subagent's subagent is learned late."""
    return log_of(os.path.dirname(os.path.dirname(event.transcript_path or "")), event.session_id)


def path(event: Event) -> str | None:
    """Context from before a call reaches the model, but is never logged."""
    return None if event.name == events.PRE_TOOL else session_log(event)


def lines(path: str, offset: int) -> Iterator[Line]:
    # Context shares its line with a tool's whole result, which may be an image.
    return logs.classified(path, offset, _classify, longest=logs.MAX_SCAN_BYTES)


def _classify(raw: bytes) -> Iterator[Line]:
    entry = logs.entry(raw)
    data = fields.mapping(entry, "data")
    match entry.get("type"):
        case "user.message":
            yield Line("prompt")
            yield Line("context", text=fields.text(data, "transformedContent") or "")
        case "tool.execution_complete":
            yield Line("context", text=fields.text(fields.mapping(data, "result"), "content") or "")
        case "hook.end" if data.get("hookType") == "sessionStart":
            yield Line("context", text=str(data.get("output")))
        case "assistant.message":
            yield Line("assistant", logs.time_of(entry) - _HOOK_SECONDS)


def has_running_subagent(log: str) -> bool:
    ended = set()
    for entry in logs.newest_first(logs.tail(log), b'"type":"subagent.'):
        if entry.get("type") in ("subagent.completed", "subagent.failed"):
            ended.add(str(entry.get("agentId")))
        elif entry.get("type") == "subagent.started" and str(entry.get("agentId")) not in ended:
            return True
    return False


def last_words(log: str) -> str | None:
    """The main agent's final message, which no payload holds. This waits for the log to have it.

    After a quick first turn there is no log yet, only the session's directory.
    """
    deadline = time.monotonic() + _LOG_DELAY * os.path.isdir(os.path.dirname(log))
    while (found := _final_message(log)) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def _final_message(log: str) -> str | None:
    for entry in logs.newest_first(logs.tail(log), b'.message"'):
        data = fields.mapping(entry, "data")
        if entry.get("type") in ("assistant.message", "user.message") and not entry.get("agentId"):
            is_final = entry["type"] == "assistant.message" and not data.get("toolRequests")
            return fields.text(data, "content") if is_final else None
    return None
