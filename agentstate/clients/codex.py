"""Codex CLI: its payloads, its replies and where its hooks are set."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.text import Room
from agentstate.clients import codex_patches, codex_transcripts, fields, plain
from agentstate.events import Event, ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from agentstate.events import Launch, Reply, Roster, Transcripts

NAME = "codex"
CAP = Room(bytes=10_000, units=10_000)
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = True
INSTALL_NOTE = (
    "Codex skips these hooks until you trust them: start `codex` and accept them when it asks,"
    " or under /hooks."
)

_WITH_CONTEXT = (
    events.SESSION_START,
    events.SUBAGENT_START,
    events.PROMPT,
    events.PRE_TOOL,
    events.POST_TOOL,
)
_EVENTS = {
    **{name: name for name in (*_WITH_CONTEXT, events.SUBAGENT_STOP, events.STOP)},
    events.SESSION_END: events.SESSION_END,
    "Interrupt": events.STOP,
}
_HURRIED = {events.SESSION_END: 3, "Interrupt": 3}
"""The most seconds that Codex allows these events. It warns at every start about more."""
_PATCH_NAMES = ("apply_patch", "Edit", "Write")
"""Ours too, since a rewritten call comes back under the name that we gave it."""
_TOOLS = {"view_image": "Read", "spawn_agent": "Agent", "collaborationspawn_agent": "Agent"}


def parse(payload: Mapping[str, Any]) -> Event | None:
    name = _EVENTS.get(fields.word(payload, "hook_event_name") or "")
    session_id = fields.word(payload, "session_id")
    if not name or not session_id:
        return None
    cwd = fields.word(payload, "cwd") or os.getcwd()
    transcript = fields.word(payload, "transcript_path")
    tool = fields.word(payload, "tool_name")
    tool_input, call_id = fields.mapping(payload, "tool_input"), fields.word(payload, "tool_use_id")
    call = tool_call(tool, tool_input, call_id) if tool else None
    if name == events.PRE_TOOL and call and call.command and transcript:
        workdir = codex_transcripts.workdir(transcript, call.id, call.command)
        cwd = os.path.join(cwd, workdir) if workdir else cwd
    return Event(
        name,
        session_id,
        cwd,
        NAME,
        agent_id=fields.word(payload, "agent_id"),
        agent_type=fields.word(payload, "agent_type"),
        transcript_path=transcript,
        source=fields.word(payload, "reason" if name == events.SESSION_END else "source"),
        tool=call,
        payload=payload,
    )


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None) -> ToolCall:
    text = fields.text(tool_input, "command")
    if name == "Bash":
        return ToolCall(name, tool_input, id, text, codex_patches.paths_in_shell(text or ""))
    if name in _PATCH_NAMES:
        name = "Write" if codex_patches.only_adds(text or "") else "Edit"
        return ToolCall(name, tool_input, id, writes=codex_patches.paths(text or ""))
    name = _TOOLS.get(name, name)
    read = fields.text(tool_input, "path") if name == "Read" else None
    return ToolCall(name, tool_input, id, reads=(read,) if read else ())


def render(event: Event, reply: Reply) -> dict[str, Any]:
    """Codex drops a whole reply, and runs the tool, over an `ask` or a key it does not expect."""
    details: dict[str, Any] = {}
    if event.name in _WITH_CONTEXT and (context := plain.context(reply)):
        details["additionalContext"] = context
    if reply.verdict:
        details.update(permissionDecision="deny", permissionDecisionReason=plain.refusal(reply))
    elif reply.updated_input is not None:
        # A rewrite needs `allow`, which here grants nothing: Codex still asks for its approvals.
        details.update(permissionDecision="allow", updatedInput=reply.updated_input)
    output: dict[str, Any] = {}
    if details:
        output["hookSpecificOutput"] = {"hookEventName": event.name, **details}
    if reply.warning:
        output["systemMessage"] = reply.warning
    return output


def roster(environ: Mapping[str, str]) -> Roster:
    return plain.PlainRoster(None, plain.hook_parent(), None)


def transcripts() -> Transcripts:
    return codex_transcripts


def settings_path(scope: str, project: str, environ: Mapping[str, str]) -> str:
    home = os.path.expanduser(environ.get("CODEX_HOME", "").strip() or "~/.codex")
    directory = plain.settings_directory(scope, home, os.path.join(project, ".codex"))
    return os.path.join(directory, "hooks.json")


def hook_groups(launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
    groups = {}
    for theirs, ours in _EVENTS.items():
        timeout = _HURRIED.get(theirs, plain.TIMEOUT + round(extra.get(ours, 0)))
        hook = {"type": "command", "command": launch.shell, "timeout": timeout}
        groups[theirs] = {"hooks": [hook]}
    return groups
