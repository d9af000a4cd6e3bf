"""Claude Code's transcript format, read for proof of delivery."""

from __future__ import annotations

from agentstate.base.startup import load_json
from agentstate.base.times import parse_iso
from agentstate.clients import fields, logs
from agentstate.clients.claude.sessions import subagent_file
from agentstate.events import Line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.events import Event


def path(event: Event) -> str | None:
    if event.agent_id:
        return subagent_file(event, event.agent_id, ".jsonl")
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    return filter(None, map(_classify, logs.lines_from(path, offset)))


def _classify(raw: bytes) -> Line | None:
    """Searching the raw text would mislead: the output of dropped hooks is logged too."""
    try:
        entry = load_json(raw.decode("utf-8", "replace"))
        kind, attachment = entry.get("type"), fields.mapping(entry, "attachment")
        if attachment.get("type") == "hook_additional_context":
            return Line("context", text=str(attachment.get("content")))
        if attachment.get("type") == "queued_command":
            return Line("prompt")
        if kind == "user" and "toolUseResult" not in entry and not entry.get("isMeta"):
            return Line("prompt")
        if kind == "assistant":
            return Line("assistant", parse_iso(entry["timestamp"]))
        if kind == "system" and entry.get("preventContinuation"):
            return Line("blocked", parse_iso(entry["timestamp"]))
    except (ValueError, KeyError, AttributeError, TypeError):
        pass  # The end of a line that began before the offset, or a shape that is new to us.
    return None
