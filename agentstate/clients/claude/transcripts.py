"""Claude Code's transcript format, read for proof of delivery."""

from __future__ import annotations

from agentstate.base.hints import Iterator
from agentstate.clients import fields, logs
from agentstate.clients.claude.sessions import find_subagent_file, subagent_file
from agentstate.events import Event, Line


def path(event: Event) -> str | None:
    if event.agent_id:
        return subagent_file(event, event.agent_id, ".jsonl")
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    return logs.classified(find_subagent_file(path), offset, _classify)


def _classify(raw: bytes) -> Iterator[Line]:
    """Searching the raw text would mislead: the output of dropped hooks is logged too."""
    entry = logs.entry(raw)
    kind, attachment = entry.get("type"), fields.mapping(entry, "attachment")
    is_typed = kind == "user" and "toolUseResult" not in entry and not entry.get("isMeta")
    if attachment.get("type") == "hook_additional_context":
        yield Line("context", text=str(attachment.get("content")))
    elif is_typed or attachment.get("type") == "queued_command":
        yield Line("prompt")
    elif kind == "assistant" or (kind == "system" and entry.get("preventContinuation")):
        yield Line("assistant" if kind == "assistant" else "blocked", logs.time_of(entry))
