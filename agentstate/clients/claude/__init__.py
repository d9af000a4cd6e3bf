"""Claude Code: its payloads and its replies."""

from __future__ import annotations

from agentstate import events
from agentstate.base.record import FrozenDict
from agentstate.base.text import Budget, encodable
from agentstate.clients import fields
from agentstate.clients.claude.sessions import ClaudeRoster
from agentstate.events import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from agentstate.events import Event, Need, Reply, Roster, Transcripts

NAME = "claude"
CAP = Budget(bytes=30_000, units=10_000)
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.TOOL_BATCH
HEARS_BEFORE_TOOL = True
CAN_ASK = True
SESSION_VARIABLES: tuple[str, ...] = ("CLAUDE_CODE_SESSION_ID",)
NAMES_SESSION = True
PROCESS_VARIABLES: tuple[str, ...] = ("CLAUDE_PID", "CLAUDE_ENV_FILE", "TMUX_PANE")

WRITTEN = {
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
_READ = {"Read": "file_path", "Grep": "path"}
SHELLS = ("Bash", "Monitor", "PowerShell")
_BACKGROUNDED = (
    "moved to the background (ID: ",
    "backgrounded by user with ID: ",
    "running in background with ID: ",
)


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    name = fields.word(payload, "hook_event_name")
    if not name or _is_from_another_client(payload, environ):
        return None
    if name in (events.POST_TOOL, events.TOOL_FAILURE) and environ.get("AGENTSTATE_AS_BATCH"):
        name, payload = events.TOOL_BATCH, _as_batch(payload)
    tool = fields.word(payload, "tool_name")
    tool_input, call_id = fields.mapping(payload, "tool_input"), fields.word(payload, "tool_use_id")
    tasks = (fields.word(task, "id") or "" for task in fields.objects(payload, "background_tasks"))
    event = fields.event(name, NAME, payload, cwd)
    prompt = event.prompt
    is_notice = prompt and prompt.startswith(("<task-notification>", events.NUDGE))
    return event.replace(
        tool=tool_call(tool, tool_input, call_id, event.cwd) if tool else None,
        background=tuple(tasks) if "background_tasks" in payload else None,
        title=fields.word(payload, "session_title"),
        prompt=None if is_notice else prompt,
        needs=_needs(name, tool),
        started_tasks=FrozenDict(dict(_started_tasks(payload))),
        ended_tasks=_finished_tasks(prompt or "") if is_notice else _stopped_task(tool, tool_input),
    )


def _as_batch(payload: Mapping[str, Any]) -> Mapping[str, Any]:
    """One call's end as a batch. Settings that old clients may read cannot name PostToolBatch."""
    rest = dict(payload)
    call = {key: rest.pop(key, None) for key in ("tool_name", "tool_input", "tool_use_id")}
    call["tool_response"] = rest.pop("tool_response", rest.get("error"))
    return FrozenDict({**rest, "tool_calls": (FrozenDict(call),)})


def _started_tasks(payload: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A shell call that passes its timeout is moved to the background. A batch says so in words."""
    for call in fields.objects(payload, "tool_calls") or (payload,):
        task = fields.word(fields.mapping(call, "tool_response"), "backgroundTaskId")
        if call.get("tool_name") in SHELLS:
            ending = (fields.text(call, "tool_response") or "")[-2000:]
            for phrase in _BACKGROUNDED:
                if phrase in ending:
                    task = encodable(
                        ending.rpartition(phrase)[2].partition(")")[0].partition(".")[0]
                    )
        if task and (call_id := fields.word(call, "tool_use_id")):
            yield call_id, task


def _finished_tasks(notice: str) -> tuple[str, ...]:
    parts = notice.split("<task-id>")[1:]
    return tuple(encodable(part.partition("</task-id>")[0][:200]) for part in parts)


def _stopped_task(tool: str | None, tool_input: Mapping[str, Any]) -> tuple[str, ...]:
    if tool not in ("TaskStop", "KillShell"):
        return ()
    task = fields.word(tool_input, "task_id") or fields.word(tool_input, "shell_id")
    return (task,) if task else ()


def _needs(event: str, tool: str | None) -> Need | None:
    if event == events.PERMISSION:
        return "question" if tool == "AskUserQuestion" else "permission"
    return "error" if event == events.STOP_FAILURE else None


def _is_from_another_client(payload: Mapping[str, Any], environ: Mapping[str, str]) -> bool:
    """Whether it is from Cursor or Copilot, which load Claude Code's settings.

    Copilot's payloads have a timestamp. Claude Code may add one some day, so that alone is not
    enough. Nor are the variables, since either client may have been started by the other.
    """
    if "cursor_version" in payload:
        return True
    return "timestamp" in payload and not (
        "transcript_path" in payload
        and environ.get("CLAUDECODE")
        and "COPILOT_PROJECT_DIR" not in environ
    )


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    written = fields.text(tool_input, WRITTEN[name]) if name in WRITTEN else None
    read = fields.text(tool_input, _READ[name]) if name in _READ else None
    return ToolCall(
        name,
        tool_input,
        id,
        command=fields.text(tool_input, "command") if name in SHELLS else None,
        writes=(written,) if written else fields.mcp_writes(name, tool_input, cwd),
        reads=(read,) if read else (),
        shell="powershell" if name == "PowerShell" else "sh",
        background=name == "Monitor" or tool_input.get("run_in_background") is True,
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
    output = fields.output(event.payload.get("hook_event_name", event.name), details, reply.warning)
    if objection := reply.feedback or reply.refusal:
        output.update(decision="block", reason=objection)
    return output


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return ClaudeRoster(environ)


def transcript_reader() -> Transcripts:
    from agentstate.clients.claude import transcripts

    return transcripts
