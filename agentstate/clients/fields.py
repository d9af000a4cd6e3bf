"""The fields of payloads and replies. In a payload, any may be missing or of the wrong type."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.hints import Any, Mapping
from agentstate.base.record import FrozenDict
from agentstate.base.startup import load_json
from agentstate.base.text import encodable
from agentstate.events import (
    NUDGE,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    TOOL_FAILURE,
    Ending,
    Event,
    Outcome,
    Question,
    Reply,
    Resolution,
    ToolCall,
)

_MAX_WORD = 4096
_ASKING = ("AskUserQuestion", "question")
_READING = ("Read", "Grep")
_OUTPUT_KEPT = 4096
_OUTPUT_KEYS = ("stdout", "stderr", "llmContent", "text_result_for_llm", "output")
_TEXTS = ("tool_", "prompt", "last_", "error", "message", "details", "compact_")
"""How the keys start under which a payload holds prompts, commands and their output."""
_NEEDS_APPROVAL = (
    "agentstate cannot ask the user in this client, so the call was refused. Do not retry it or"
    " work round it. Get the user's approval."
)


def text(source: Mapping[str, Any], key: str) -> str | None:
    """A string that is not empty."""
    value = source.get(key)
    return value if value and isinstance(value, str) else None


def word(source: Mapping[str, Any], key: str) -> str | None:
    """An id, a name or a path, in a form that SQLite and the filesystem both accept."""
    value = text(source, key)
    if value is None or (value.isascii() and "\0" not in value and len(value) <= _MAX_WORD):
        return value
    return encodable(value[:_MAX_WORD].replace("\0", "?"))


def event(name: str, client: str, payload: Mapping[str, Any], cwd: str) -> Event:
    """An event with the fields that every client spells alike."""
    if not (session_id := word(payload, "session_id")):
        raise InputError("the client's payload has no session_id")
    prompt = text(payload, "prompt") if name == PROMPT else None
    is_nudge = bool(prompt and prompt.startswith(NUDGE))
    return Event(
        name,
        session_id,
        word(payload, "cwd") or cwd,
        client,
        agent_id=word(payload, "agent_id"),
        agent_type=word(payload, "agent_type"),
        transcript_path=word(payload, "transcript_path"),
        source=word(payload, "reason" if name == SESSION_END else "source"),
        payload=payload,
        prompt=None if is_nudge else prompt,
        model=text(payload, "model"),
        last_words=text(payload, "last_assistant_message"),
        is_nudge=is_nudge,
        changed_file=text(payload, "file_path"),
    )


def unread_call(payload: bytes | Mapping[str, Any], before_tool: str, cwd: str) -> Event | None:
    """An event to reply to, if a payload that could not be handled asks for a verdict."""
    if isinstance(payload, bytes):
        is_call = f'"{before_tool}"'.encode() in payload
    else:
        is_call = payload.get("hook_event_name") == before_tool
    return Event(PRE_TOOL, "", cwd, payload={"hook_event_name": before_tool}) if is_call else None


def without_texts(payload: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in payload.items() if not key.startswith(_TEXTS)}


def object_in(path: str | None) -> dict[str, Any] | None:
    """What one of a client's JSON files holds. None if it is missing or damaged."""
    try:
        value = load_json(read_text(path)) if path else None
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def printed(report: Mapping[str, Any]) -> str:
    """What a call printed. Each client has its own keys for that, or gives bare text."""
    response = mapping(report, "tool_response") or mapping(report, "tool_result")
    parts = [text(report, "tool_response"), *(text(response, key) for key in _OUTPUT_KEYS)]
    return "\n".join(filter(None, (*parts, text(report, "error"))))


def returned(event: Event, result: Ending | None = None, task: str | None = None) -> Event:
    """An event that ends one call, with that call's outcome."""
    if event.tool is None:
        return event
    result = result or ("failed" if event.name == TOOL_FAILURE else "done")
    return event.replace(outcomes=(outcome(event.tool, result, task, printed(event.payload)),))


def outcome(call: ToolCall, result: Ending, task: str | None, output: str) -> Outcome:
    return Outcome(call, result, task, output[-_OUTPUT_KEPT:] if call.command else "")


def questions(call: ToolCall | None) -> tuple[Question, ...]:
    """The parts of a question, which Claude Code and OpenCode spell nearly alike."""
    found = []
    for part in objects(call.input, "questions") if call and call.name in _ASKING else ():
        options = objects(part, "options")
        labels = tuple(text(option, "label") or "" for option in options)
        descriptions = tuple(text(option, "description") or "" for option in options)
        takes_several = True in (part.get("multiSelect"), part.get("multiple"))
        found.append(Question(text(part, "question") or "", labels, descriptions, takes_several))
    return tuple(found)


def turned_down(resolution: Resolution) -> str:
    """What the model reads when the person refuses a call from elsewhere."""
    said = f" They said: {resolution.reason}" if resolution.reason else " Do not try it again."
    return f"The user refused this call.{said}"


def output(event_name: str, details: dict[str, Any], warning: str) -> dict[str, Any]:
    """The part of a reply that every client spells alike."""
    specific = details and {"hookEventName": event_name, **details}
    parts = {"hookSpecificOutput": specific, "systemMessage": warning}
    return {key: value for key, value in parts.items() if value}


def mapping(source: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value: Any = source.get(key)
    return value if hasattr(value, "keys") else FrozenDict({})


def objects(source: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    """The objects in a list."""
    value = source.get(key)
    items = value if isinstance(value, (list, tuple)) else ()
    return [item for item in items if hasattr(item, "keys")]


def refusal(reply: Reply) -> str:
    """For a client that cannot ask: the reason for a deny. Codex ignores a deny that has none."""
    if reply.verdict == "ask":
        return f"{reply.reason}\n{_NEEDS_APPROVAL}".lstrip()
    return reply.reason.strip() or "agentstate denied this call."


def context(reply: Reply) -> str:
    """Feedback goes here too, since in the client's own field it would replace the output."""
    return "\n".join(filter(None, (reply.feedback, reply.context)))


def file_call(
    name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str, path: str | None = None
) -> ToolCall:
    """A call that runs no shell. `path` is the file that one of the client's own tools names."""
    call = ToolCall(name, tool_input, id)
    if path:
        return call.replace(reads=(path,)) if name in _READING else call.replace(writes=(path,))
    if not name.startswith("mcp__"):
        return call
    from agentstate.clients import file_tools

    return call.replace(writes=file_tools.written(name, tool_input, cwd))
