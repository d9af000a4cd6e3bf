"""Claude Code: its payloads and its replies."""

from __future__ import annotations

from agentstate import events
from agentstate.base.text import Budget
from agentstate.clients import fields
from agentstate.clients.claude.sessions import ClaudeRoster
from agentstate.events import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from agentstate.events import Event, Reply, Roster, Transcripts

NAME = "claude"
CAP = Budget(bytes=30_000, units=10_000)
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.TOOL_BATCH
HEARS_BEFORE_TOOL = True
CAN_ASK = True
SESSION_VARIABLES: tuple[str, ...] = ("CLAUDE_CODE_SESSION_ID",)
NAMES_SESSION = True
PROCESS_VARIABLES: tuple[str, ...] = ("CLAUDE_PID", "CLAUDE_ENV_FILE", "TMUX_PANE")

_WRITTEN = {
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
_READ = {"Read": "file_path", "Grep": "path"}
_SHELLS = ("Bash", "Monitor")


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    name = fields.word(payload, "hook_event_name")
    if not name or _is_from_another_client(payload, environ):
        return None
    tool = fields.word(payload, "tool_name")
    tool_input, call_id = fields.mapping(payload, "tool_input"), fields.word(payload, "tool_use_id")
    tasks = (fields.word(task, "id") or "" for task in fields.objects(payload, "background_tasks"))
    return fields.event(name, NAME, payload, cwd).replace(
        tool=tool_call(tool, tool_input, call_id, cwd) if tool else None,
        background=tuple(tasks) if "background_tasks" in payload else None,
    )


def _is_from_another_client(payload: Mapping[str, Any], environ: Mapping[str, str]) -> bool:
    """Whether it is from Cursor or Copilot, which load Claude Code's settings.

    Copilot's payloads have a timestamp. Claude Code may add one some day, so that alone is not
    enough.
    """
    if "cursor_version" in payload:
        return True
    return "timestamp" in payload and not (
        "transcript_path" in payload and environ.get("CLAUDECODE")
    )


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    written = fields.text(tool_input, _WRITTEN[name]) if name in _WRITTEN else None
    read = fields.text(tool_input, _READ[name]) if name in _READ else None
    return ToolCall(
        name,
        tool_input,
        id,
        command=fields.text(tool_input, "command") if name in _SHELLS else None,
        writes=(written,) if written else (),
        reads=(read,) if read else (),
    )


def render(event: Event, reply: Reply) -> dict[str, Any]:
    # An empty field is left out: the client ignores a deny that comes with a null context.
    specific = {
        "additionalContext": reply.context,
        "permissionDecision": reply.verdict,
        "permissionDecisionReason": reply.reason,
        "watchPaths": reply.watch_paths,
    }
    details: dict[str, Any] = {key: value for key, value in specific.items() if value}
    if reply.updated_input is not None:
        details["updatedInput"] = reply.updated_input
    output = fields.output(event.name, details, reply.warning)
    if reply.feedback:
        output.update(decision="block", reason=reply.feedback)
    return output


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return ClaudeRoster(environ)


def transcript_reader() -> Transcripts:
    from agentstate.clients.claude import transcripts

    return transcripts
