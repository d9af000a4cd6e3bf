"""Gemini's transcript format, read for proof of delivery and for what its payloads leave out."""

from __future__ import annotations

import os

from agentstate.base.hints import Any, Iterator, Mapping
from agentstate.base.record import freeze
from agentstate.clients import fields, logs
from agentstate.events import Event, Line

_SUFFIX = ".jsonl"
_FINISHED = ("success", "error", "cancelled")
_MAX_SUBAGENTS = 32


def path(event: Event) -> str | None:
    if event.agent_id:
        return os.path.join(_subagent_directory(event), event.agent_id + _SUFFIX)
    return event.transcript_path


def lines(path: str, offset: int) -> Iterator[Line]:
    # Context shares its line with a tool's whole result, which may be an image.
    return logs.classified(path, offset, _classify, longest=logs.MAX_SCAN_BYTES)


def _classify(raw: bytes) -> Iterator[Line]:
    entry = logs.entry(raw)
    if entry.get("type") == "user":
        yield Line("prompt")
    elif entry.get("type") == "gemini":
        yield Line("assistant", logs.time_of(entry))
    for rest in raw.split(b"<hook_context>")[1:]:
        text = rest.partition(b"</hook_context>")[0]
        yield Line("context", text=text.decode("utf-8", "replace"))


def subagent_behind(
    event: Event, tool: str, tool_input: Mapping[str, Any]
) -> tuple[str | None, str | None]:
    """The id and type of the subagent that is making a call, or two Nones for the main agent.

    A subagent's payloads are just like the main agent's. But each agent logs a call before the
    hook runs, so the log in which it is still open tells them apart.
    """
    subagents = _subagent_logs(event) if event.transcript_path else []
    own = _open_calls(event.transcript_path or "") if subagents else []
    delegations = [arguments for name, arguments in own if name == "invoke_agent"]
    if not delegations or (tool, tool_input) in own:
        return None, None
    calls = {log: _open_calls(log) for log in subagents}
    exact = [log for log in subagents if (tool, tool_input) in calls[log]]
    rewritten = [log for log in subagents if tool in dict(calls[log])]
    for log in exact or rewritten:
        return os.path.basename(log).removesuffix(_SUFFIX), _type_of(log, delegations)
    return None, None


def _subagent_directory(event: Event) -> str:
    chats = os.path.dirname(event.transcript_path or "")
    return os.path.join(chats, os.path.basename(event.session_id))


def _subagent_logs(event: Event) -> list[str]:
    """The last written first."""
    try:
        with os.scandir(_subagent_directory(event)) as entries:
            found = [(each.stat().st_mtime, each.path) for each in entries if each.is_file()]
    except OSError:
        return []
    return [log for _, log in sorted(found, reverse=True)[:_MAX_SUBAGENTS] if log.endswith(_SUFFIX)]


def _open_calls(log: str) -> list[tuple[str | None, Mapping[str, Any]]]:
    """A message is logged again whenever it changes, so its last line is the true one."""
    message = next(logs.newest_first(logs.tail(log), b'"toolCalls":'), {})
    return [
        (fields.text(call, "name"), freeze(fields.mapping(call, "args")))
        for call in fields.objects(message, "toolCalls")
        if call.get("status") not in _FINISHED
    ]


def _type_of(log: str, delegations: list[Mapping[str, Any]]) -> str | None:
    """Of several that were started together, a subagent is known by its first prompt."""
    if len(delegations) > 1:
        entries = (logs.entry(raw) for raw, _ in logs.lines_from(log, 0))
        first = next((entry for entry in entries if entry.get("type") == "user"), {})
        task = "".join(fields.text(part, "text") or "" for part in fields.objects(first, "content"))
        given = [each for each in delegations if (fields.text(each, "prompt") or "") in task]
        delegations = given or delegations
    types = {fields.word(each, "agent_name") for each in delegations}
    return types.pop() if len(types) == 1 else None
