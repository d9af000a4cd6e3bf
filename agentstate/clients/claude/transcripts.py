"""Claude Code's transcript format, read for proof of delivery."""

from __future__ import annotations

from agentstate.clients import fields, logs
from agentstate.clients.claude.sessions import subagent_file
from agentstate.events import Event, Line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def path(event: Event) -> str | None:
    if event.agent_id:
        return subagent_file(event, event.agent_id, ".jsonl")
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    return filter(None, map(_classify, logs.lines_from(path, offset)))


def _classify(raw: bytes) -> Line | None:
    """Searching the raw text would mislead: the output of dropped hooks is logged too."""
    entry = logs.entry(raw)
    kind, attachment = entry.get("type"), fields.mapping(entry, "attachment")
    if attachment.get("type") == "hook_additional_context":
        return Line("context", text=str(attachment.get("content")))
    is_typed = kind == "user" and "toolUseResult" not in entry and not entry.get("isMeta")
    if is_typed or attachment.get("type") == "queued_command":
        return Line("prompt")
    if kind == "assistant" or (kind == "system" and entry.get("preventContinuation")):
        return Line("assistant" if kind == "assistant" else "blocked", logs.time_of(entry))
    return None
