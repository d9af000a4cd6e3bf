"""Gemini CLI: its payloads, its tools and its replies."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.hints import Any, Mapping
from agentstate.base.text import Budget
from agentstate.clients import fields
from agentstate.clients.gemini import transcripts
from agentstate.events import Event, Reply, Roster, ToolCall
from agentstate.paths import disk

NAME = "gemini"
CAP = Budget(bytes=30_000, units=10_000)
"""Gemini sets none. But context ends a tool's result, and a long result keeps only its ends."""
BEFORE_TOOL = "BeforeTool"
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = False
CAN_ASK = False
SESSION_VARIABLES: tuple[str, ...] = ("GEMINI_CLI",)
NAMES_SESSION = False
PROCESS_VARIABLES: tuple[str, ...] = ("GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR")

EVENTS = {
    "SessionStart": events.SESSION_START,
    "SessionEnd": events.SESSION_END,
    "BeforeAgent": events.PROMPT,
    "BeforeTool": events.PRE_TOOL,
    "Notification": events.PERMISSION,
    "AfterTool": events.POST_TOOL,
    "AfterAgent": events.STOP,
}
_WITH_CONTEXT = (events.SESSION_START, events.PROMPT, events.POST_TOOL)
_TOOLS = {
    "run_shell_command": "Bash",
    "write_file": "Write",
    "replace": "Edit",
    "read_file": "Read",
    "grep_search": "Grep",
    "glob": "Glob",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
    "invoke_agent": "Agent",
}
"""Claude Code's names for them, so that one rule serves every client."""
_PATHS = {"Write": "file_path", "Edit": "file_path", "Read": "file_path", "Grep": "dir_path"}
_NOT_SEARCHED = (".git", "node_modules")
_MAX_SEARCHED = 2000
"""Directories. Gemini tries 50, but does not count those that git ignores."""


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    if not (name := _event_name(payload)):
        return None
    event = fields.event(name, NAME, payload, cwd)
    if name == events.STOP:
        # No subagent outlasts its caller's turn.
        return event.replace(background=(), last_words=fields.text(payload, "prompt_response"))
    if name == events.PERMISSION:
        is_question = fields.mapping(payload, "details").get("type") == "ask_user"
        return event.replace(needs="question" if is_question else "permission")
    tool = fields.word(payload, "tool_name")
    return _with_call(event, tool) if tool else event


def _event_name(payload: Mapping[str, Any]) -> str | None:
    """Gemini discards the context of a failed tool and of a /clear, so those must carry none."""
    name = EVENTS.get(fields.word(payload, "hook_event_name") or "")
    if name == events.POST_TOOL and fields.mapping(payload, "tool_response").get("error"):
        return events.TOOL_FAILURE
    if name == events.SESSION_START and payload.get("source") == "clear":
        return events.CLEARED
    if name == events.PERMISSION and payload.get("notification_type") != "ToolPermission":
        return None
    return name


def _with_call(event: Event, tool: str) -> Event:
    tool_input = fields.mapping(event.payload, "tool_input")
    name = _mcp_name(fields.mapping(event.payload, "mcp_context")) or tool
    call = tool_call(name, tool_input, None, event.cwd)
    if call.command and (directory := fields.word(tool_input, "dir_path")):
        event = event.replace(cwd=os.path.join(event.cwd, directory), agent_cwd=event.cwd)
    agent_id, agent_type = transcripts.subagent_behind(event, tool, tool_input)
    event = event.replace(tool=call, agent_id=agent_id, agent_type=agent_type)
    return fields.returned(event) if event.name in events.AFTER_CALL else event


def render(event: Event, reply: Reply) -> dict[str, Any]:
    """There is no `ask`: it hangs a headless run, and it overrides the user's own deny rules."""
    details: dict[str, Any] = {}
    output: dict[str, Any] = {}
    if event.name in _WITH_CONTEXT and (context := fields.context(reply)):
        details["additionalContext"] = context
    if reply.verdict:
        output.update(decision="deny", reason=fields.refusal(reply))
    elif reply.updated_input is not None:
        details["tool_input"] = reply.updated_input
    return output | fields.output(event.payload["hook_event_name"], details, reply.warning)


class GeminiRoster(Roster):
    def session_file(self, event: Event) -> str | None:
        return event.transcript_path


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    session_id = fields.word(environ, "GEMINI_SESSION_ID")
    directory = fields.word(environ, "GEMINI_PROJECT_DIR")
    return GeminiRoster(environ, session_id, parent_pid, directory)


def _mcp_name(context: Mapping[str, Any]) -> str | None:
    """Gemini's own `mcp_SERVER_TOOL` does not show where the server's name ends."""
    server, tool = fields.word(context, "server_name"), fields.word(context, "tool_name")
    return f"mcp__{server}__{tool}" if server and tool else None


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    name = _TOOLS.get(name, name)
    if name == "Bash":
        command, background = fields.text(tool_input, "command"), tool_input.get("is_background")
        return ToolCall(name, tool_input, id, command, background=background is True)
    spelled = fields.text(tool_input, _PATHS[name]) if name in _PATHS else None
    path = spelled and _without_mention(spelled.replace("\0", ""), cwd)
    if path and name == "Edit" and tool_input.get("old_string"):
        return ToolCall(name, tool_input, id, writes=_guesses(path, cwd) or (path,))
    return fields.file_call(name, tool_input, id, cwd, path)


def _without_mention(path: str, cwd: str) -> str:
    """Gemini takes `@src/a.py` for `src/a.py`, unless there is an `@src`."""
    if path.startswith("@") and not os.path.exists(os.path.join(cwd, path.partition("/")[0])):
        return path[1:].lstrip("/\\") or path
    return path


def _guesses(path: str, cwd: str) -> tuple[str, ...]:
    """Asked to edit a relative path that is not there, Gemini edits a file whose path ends so."""
    if os.path.isabs(path) or os.path.exists(os.path.join(cwd, path)):
        return ()
    directories = [cwd]
    for directory in directories:
        if len(directories) >= _MAX_SEARCHED:
            break
        wanted = (each for each in disk.entries_of(directory) if each.name not in _NOT_SEARCHED)
        directories += (each.path for each in wanted if each.is_dir(follow_symlinks=False))
    files = (os.path.join(directory, os.path.basename(path)) for directory in directories)
    return tuple(
        file for file in files if file.replace(os.sep, "/").endswith(path) and os.path.isfile(file)
    )
