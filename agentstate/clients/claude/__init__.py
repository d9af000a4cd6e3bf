"""Claude Code: its payloads and its replies."""

from __future__ import annotations

from agentstate import events
from agentstate.base.hints import Any, Mapping
from agentstate.base.record import FrozenDict
from agentstate.base.text import Budget, encodable, shell_line
from agentstate.clients import fields
from agentstate.clients.claude.sessions import FAILURE, ClaudeRoster
from agentstate.events import Ending, Event, Need, Outcome, Reply, Resolution, Roster, ToolCall
from agentstate.git import checkout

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
_PATHS = {**WRITTEN, "Read": "file_path", "Grep": "path"}
SHELLS = ("Bash", "Monitor", "PowerShell")
_BACKGROUNDED = (
    "moved to the background (ID: ",
    "backgrounded by user with ID: ",
    "running in background with ID: ",
)
_REFUSALS = (
    "<tool_use_error>",
    "PreToolUse:",
    "The user doesn't want to proceed",
    "Claude requested permissions",
    "Permission to use",
    "Permission for this",
    "This command requires approval",
    "This Bash command contains multiple operations",
)
"""How the result of a call that never ran usually starts. `was_refused` settles the other cases."""
_NOTICE = "<task-notification>"
_NEEDS: dict[str, Need] = {events.STOP_FAILURE: "error", events.MCP_QUESTION: "question"}


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    name = fields.word(payload, "hook_event_name")
    if not name or _is_from_another_client(payload, environ):
        return None
    if name in events.AFTER_CALL and environ.get("AGENTSTATE_AS_BATCH"):
        name, payload = events.TOOL_BATCH, _as_batch(payload)
    event = fields.event(name, NAME, payload, cwd)
    call = _call_in(payload, event.cwd)
    tasks = (fields.word(task, "id") or "" for task in fields.objects(payload, "background_tasks"))
    reports = [payload] if name in events.AFTER_CALL else fields.objects(payload, "tool_calls")
    outcomes = tuple(filter(None, (_outcome(report, event.cwd) for report in reports)))
    event = event.replace(
        tool=call,
        background=tuple(tasks) if "background_tasks" in payload else None,
        title=fields.word(payload, "session_title"),
        needs=_needs(name, call),
        questions=fields.questions(call),
        outcomes=outcomes,
        ended_tasks=tuple(filter(None, map(_stopped_task, outcomes))),
    )
    if (notice := event.prompt) and notice.startswith(_NOTICE):
        is_nudge = events.NUDGE in notice and notice.count(_NOTICE) == 1
        return event.replace(prompt=None, is_nudge=is_nudge, ended_tasks=_finished_tasks(notice))
    return event


def _as_batch(payload: Mapping[str, Any]) -> Mapping[str, Any]:
    """One call's end as a batch. Settings that old clients may read cannot name PostToolBatch."""
    rest = dict(payload)
    call = {key: rest.pop(key, None) for key in ("tool_name", "tool_input", "tool_use_id")}
    call["tool_response"] = rest.pop("tool_response", rest.get("error"))
    return FrozenDict({**rest, "tool_calls": (FrozenDict(call),)})


def _call_in(report: Mapping[str, Any], cwd: str) -> ToolCall | None:
    name, call_id = fields.word(report, "tool_name"), fields.word(report, "tool_use_id")
    return tool_call(name, fields.mapping(report, "tool_input"), call_id, cwd) if name else None


def _outcome(report: Mapping[str, Any], cwd: str) -> Outcome | None:
    """A batch gives only the text that the model reads, so its words must tell how a call ended."""
    if (call := _call_in(report, cwd)) is None:
        return None
    text = fields.printed(report)
    result: Ending = "done"
    if report.get("is_interrupt") is True:
        result = "interrupted"
    elif text.startswith(_REFUSALS):
        result = "refused"
    elif "error" in report or text.startswith(FAILURE):
        result = "failed"
    task = fields.word(fields.mapping(report, "tool_response"), "backgroundTaskId")
    found = fields.outcome(call, result, task or (call.command and _task_in(text[-2000:])), text)
    took = report.get("duration_ms")
    return found.replace(seconds=took / 1000) if isinstance(took, int) and took < 1e12 else found


def _task_in(ending: str) -> str | None:
    for phrase in _BACKGROUNDED:
        if phrase in ending:
            return encodable(ending.rpartition(phrase)[2].partition(")")[0].partition(".")[0])
    return None


def _finished_tasks(notice: str) -> tuple[str, ...]:
    parts = notice.split("<task-id>")[1:]
    return tuple(encodable(part.partition("</task-id>")[0][:200]) for part in parts)


def _stopped_task(outcome: Outcome) -> str | None:
    if outcome.call.name not in ("TaskStop", "KillShell") or outcome.result != "done":
        return None
    return fields.word(outcome.call.input, "task_id") or fields.word(outcome.call.input, "shell_id")


def _needs(event: str, call: ToolCall | None) -> Need | None:
    if event == events.PERMISSION:
        return "question" if call and call.name == "AskUserQuestion" else "permission"
    return _NEEDS.get(event)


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
    path = fields.text(tool_input, _PATHS[name]) if name in _PATHS else None
    return fields.file_call(name, tool_input, id, cwd, path).replace(
        command=_command(name, tool_input, cwd),
        shell="powershell" if name == "PowerShell" else "sh",
        background=name == "Monitor" or tool_input.get("run_in_background") is True,
        is_followed=name in ("Bash", "PowerShell"),
    )


def _command(name: str, tool_input: Mapping[str, Any], cwd: str) -> str | None:
    """`ExitWorktree` is given the git commands that do the same, so that every guard knows it."""
    if name in SHELLS:
        return fields.text(tool_input, "command")
    if name != "ExitWorktree" or tool_input.get("action") != "remove":
        return None
    top = checkout.top_of(cwd)
    if top is None or (project := checkout.project_of(top)) == top:
        return None
    if tool_input.get("discard_changes") is not True:
        return shell_line("git", "-C", project, "worktree", "remove", top)
    lines = [shell_line("git", "-C", project, "worktree", "remove", "--force", top)]
    if branch := checkout.current_branch(top):
        lines.append(shell_line("git", "-C", project, "branch", "-D", branch))
    return "\n".join(lines)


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
    if reply.resolution:
        details["decision"] = _decision(event, reply.resolution)
    output = fields.output(event.payload.get("hook_event_name", event.name), details, reply.warning)
    if objection := reply.feedback or reply.refusal:
        output.update(decision="block", reason=objection)
    return {**output, "asUser": True} if reply.is_persons else output


def _decision(event: Event, resolution: Resolution) -> dict[str, Any]:
    """An approval repeats the input only for a question or a plan, which ignore one without it.

    The client checks a repeated input against the user's `ask` rules, and would ask again.
    """
    if not resolution.is_approved:
        return {"behavior": "deny", "message": fields.turned_down(resolution)}
    assert event.tool
    parts = zip(event.questions, resolution.choices, strict=True)
    answers = {question.text: ", ".join(picked) for question, picked in parts}
    if not answers and event.tool.name != "ExitPlanMode":
        return {"behavior": "allow"}
    approved = {**event.tool.input, "answers": answers} if answers else event.tool.input
    return {"behavior": "allow", "updatedInput": approved}


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return ClaudeRoster(environ)
