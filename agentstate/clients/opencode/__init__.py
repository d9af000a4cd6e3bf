"""OpenCode: its tools, and what our plugin for it sends and is answered.

The plugin, `shims/opencode.js`, is installed as a copy and so may be older than this code.
"""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.hints import Any, Mapping
from agentstate.base.text import Budget
from agentstate.clients import fields, patches
from agentstate.events import Event, Origin, Reply, Resolution, Roster, ToolCall

NAME = "opencode"
CAP = Budget(bytes=30_000, units=10_000)
"""OpenCode sets none. But context begins an MCP tool's result, of which it keeps 50 KB."""
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = False
CAN_ASK = False
SESSION_VARIABLES: tuple[str, ...] = ("OPENCODE_SESSION_ID",)
"""The plugin sets it."""
NAMES_SESSION = True
PROCESS_VARIABLES: tuple[str, ...] = ("OPENCODE_PID", "TMUX_PANE")

EVENTS = (
    events.SESSION_START,
    events.SESSION_END,
    events.SUBAGENT_START,
    events.SUBAGENT_STOP,
    events.PROMPT,
    events.PRE_TOOL,
    events.PERMISSION,
    events.ANSWERED,
    events.AWAIT_ANSWER,
    events.BEFORE_RUN,
    events.POST_TOOL,
    events.TOOL_FAILURE,
    events.STOP,
    events.FILE_CHANGED,
)
_WITH_CONTEXT = (events.SESSION_START, events.SUBAGENT_START, events.PROMPT, events.POST_TOOL)
_TOOLS = {
    "bash": "Bash",
    "write": "Write",
    "edit": "Edit",
    "apply_patch": "Edit",
    "read": "Read",
    "grep": "Grep",
    "glob": "Glob",
    "webfetch": "WebFetch",
    "websearch": "WebSearch",
    "task": "Agent",
}
"""Claude Code's names for them, so that one rule serves every client."""
_PATHS = {"Write": "filePath", "Edit": "filePath", "Read": "filePath", "Grep": "path"}
_REFUSALS = ("The user rejected permission", "The user has specified a rule")
"""How the error of a call that never ran starts."""
_ESCAPE = "MessageAbortedError"


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    if (name := fields.word(payload, "hook_event_name")) not in EVENTS:
        return None
    event, error = fields.event(name, NAME, payload, cwd), fields.text(payload, "error") or ""
    if tool := fields.word(payload, "tool_name"):
        event = _with_call(event, tool)
    if name == events.PERMISSION:
        is_question = payload.get("asked") == "question.asked"
        return event.replace(needs="question" if is_question else "permission")
    if name == events.AWAIT_ANSWER:
        return event.replace(questions=fields.questions(event.tool))
    if name == events.STOP and error not in ("", _ESCAPE):
        return event.replace(name=events.STOP_FAILURE, needs="error")
    if name in events.AFTER_CALL:
        return fields.returned(event, "refused" if error.startswith(_REFUSALS) else None)
    return event


def _with_call(event: Event, tool: str) -> Event:
    payload = event.payload
    name = tool if tool in _TOOLS else _mcp_name(tool, payload.get("mcp_servers")) or tool
    tool_input, call_id = fields.mapping(payload, "tool_input"), fields.word(payload, "tool_use_id")
    call = tool_call(name, tool_input, call_id, event.cwd)
    if call.command and (directory := fields.word(tool_input, "workdir")):
        moved = os.path.normpath(os.path.join(event.cwd, directory))
        event = event.replace(cwd=moved, agent_cwd=event.cwd)
    return event.replace(tool=call)


def _mcp_name(tool: str, servers: object) -> str | None:
    """OpenCode's own `SERVER_TOOL` does not show where the server's name ends."""
    names = map(str, servers if isinstance(servers, tuple) else ())
    for name in sorted(names, key=len, reverse=True):
        server = "".join(c if c == "-" or (c.isascii() and c.isalnum()) else "_" for c in name)
        if tool.startswith(f"{server}_"):
            return f"mcp__{server}__{tool[len(server) + 1 :]}"
    return None


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    is_patch = name == "apply_patch" or (name in ("Write", "Edit") and "filePath" not in tool_input)
    if is_patch and (patch := fields.text(tool_input, "patchText")):
        return patches.tool_call(patch, tool_input, id)
    name = _TOOLS.get(name, name)
    if name == "Bash":
        return ToolCall(name, tool_input, id, fields.text(tool_input, "command"))
    path = fields.text(tool_input, _PATHS[name]) if name in _PATHS else None
    return fields.file_call(name, tool_input, id, cwd, path)


def render(event: Event, reply: Reply) -> dict[str, Any]:
    """There is no `ask`: a plugin cannot bring up OpenCode's prompt."""
    details = {
        "additionalContext": event.name in _WITH_CONTEXT and fields.context(reply),
        "permissionDecision": reply.verdict and "deny",
        "permissionDecisionReason": reply.verdict and fields.refusal(reply),
        "watchPaths": reply.watch_paths,
        "refusal": reply.refusal,
        "resolution": reply.resolution and _resolution(reply.resolution),
    }
    given: dict[str, Any] = {key: value for key, value in details.items() if value}
    if reply.updated_input is not None and not reply.verdict:
        given["updatedInput"] = reply.updated_input
    return fields.output(event.payload["hook_event_name"], given, reply.warning)


def _resolution(resolution: Resolution) -> dict[str, Any]:
    """The body of the request by which the plugin answers a prompt."""
    if resolution.choices:
        return {"answers": resolution.choices}
    if resolution.is_approved:
        return {"reply": "once"}
    return {"reply": "reject", "message": fields.turned_down(resolution)}


class OpenCodeRoster(Roster):
    can_be_woken = reports_every_end = True

    def has_own_process(self) -> bool:
        return False

    def lets_hook_wait(self, event: Event) -> bool:
        return event.name == events.AWAIT_ANSWER

    def origin(self, event: Event) -> Origin | None:
        if not event.agent_id:
            return None
        title = fields.text(event.payload, "task") or ""
        task = title.removesuffix(f" (@{event.agent_type} subagent)")
        return Origin(fields.word(event.payload, "parent_id") or event.session_id, task=task)


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return OpenCodeRoster(environ, fields.word(environ, SESSION_VARIABLES[0]), parent_pid)
