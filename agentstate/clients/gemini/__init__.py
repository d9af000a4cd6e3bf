"""Gemini CLI: its payloads, its replies and where its hooks are set."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.files import expand_user
from agentstate.base.text import Budget
from agentstate.clients import fields, plain
from agentstate.clients.gemini import tools, transcripts
from agentstate.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from agentstate.events import Launch, Reply, Roster, ToolCall, Transcripts

NAME = "gemini"
CAP = Budget(bytes=30_000, units=10_000)
"""Gemini sets none. But context ends a tool's result, and a long result keeps only its ends."""
BEFORE_TOOL = "BeforeTool"
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = False
INSTALL_NOTE = "Gemini runs hooks only in a folder that you trust: accept it when `gemini` asks."

_EVENTS = {
    "SessionStart": events.SESSION_START,
    "SessionEnd": events.SESSION_END,
    "BeforeAgent": events.PROMPT,
    "BeforeTool": events.PRE_TOOL,
    "AfterTool": events.POST_TOOL,
    "AfterAgent": events.STOP,
}
_WITH_CONTEXT = (events.SESSION_START, events.PROMPT, events.POST_TOOL)


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    if not (name := _event_name(payload)):
        return None
    event = Event(
        name,
        fields.session_id(payload),
        fields.word(payload, "cwd") or cwd,
        NAME,
        transcript_path=fields.word(payload, "transcript_path"),
        source=fields.word(payload, "reason" if name == events.SESSION_END else "source"),
        background=() if name == events.STOP else None,  # No subagent outlasts its caller's turn.
        payload=payload,
    )
    tool = fields.word(payload, "tool_name")
    return _with_call(event, tool) if tool else event


def _event_name(payload: Mapping[str, Any]) -> str | None:
    """Gemini discards the context of a failed tool and of a /clear, so those must carry none."""
    name = _EVENTS.get(fields.word(payload, "hook_event_name") or "")
    if name == events.POST_TOOL and fields.mapping(payload, "tool_response").get("error"):
        return events.TOOL_FAILURE
    if name == events.SESSION_START and payload.get("source") == "clear":
        return None  # Its first prompt registers the session instead.
    return name


def _with_call(event: Event, tool: str) -> Event:
    tool_input = fields.mapping(event.payload, "tool_input")
    name = tools.mcp_name(fields.mapping(event.payload, "mcp_context")) or tool
    call = tools.describe(name, tool_input, event.cwd)
    if call.command and (directory := fields.word(tool_input, "dir_path")):
        event = event.replace(cwd=os.path.join(event.cwd, directory))
    agent_id, agent_type = transcripts.subagent_behind(event, tool, tool_input)
    return event.replace(tool=call, agent_id=agent_id, agent_type=agent_type)


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    return tools.describe(name, tool_input, cwd).replace(id=id)


def render(event: Event, reply: Reply) -> dict[str, Any]:
    """There is no `ask`: it hangs a headless run, and it overrides the user's own deny rules."""
    details: dict[str, Any] = {}
    output: dict[str, Any] = {}
    if event.name in _WITH_CONTEXT and (context := plain.context(reply)):
        details["additionalContext"] = context
    if reply.verdict:
        output.update(decision="deny", reason=plain.refusal(reply))
    elif reply.updated_input is not None:
        details["tool_input"] = reply.updated_input
    if details:
        theirs = event.payload["hook_event_name"]
        output["hookSpecificOutput"] = {"hookEventName": theirs, **details}
    if reply.warning:
        output["systemMessage"] = reply.warning
    return output


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    session_id = fields.word(environ, "GEMINI_SESSION_ID")
    directory = fields.word(environ, "GEMINI_PROJECT_DIR")
    return plain.PlainRoster(session_id, parent_pid, directory)


def transcript_reader() -> Transcripts:
    return transcripts


def settings_path(scope: str, project: str, environ: Mapping[str, str]) -> str:
    home = expand_user(environ.get("GEMINI_CLI_HOME", "").strip() or "~", environ)
    return os.path.join(plain.settings_directory(scope, home, project), ".gemini", "settings.json")


def hook_groups(launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
    groups = {}
    for theirs, ours in _EVENTS.items():
        milliseconds = (plain.TIMEOUT + round(extra.get(ours, 0))) * 1000
        # Without a name, Gemini shows the whole command whenever the hook runs.
        hook = {"name": "agentstate", "type": "command", "command": launch.shell}
        groups[theirs] = {"hooks": [{**hook, "timeout": milliseconds}]}
    return groups
