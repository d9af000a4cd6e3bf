"""GitHub Copilot CLI: its payloads and its replies."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.files import expand_user
from agentstate.base.hints import Any, Mapping
from agentstate.base.text import Budget
from agentstate.clients import fields
from agentstate.clients.copilot import tools, transcripts
from agentstate.events import Event, Need, Reply, Roster

NAME = "copilot"
CAP = Budget(bytes=10_000, units=10_000)
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = True
CAN_ASK = False
"""Copilot would prompt, but a Yes there also overrides the user's own `--deny-tool`."""
SESSION_VARIABLES: tuple[str, ...] = ("COPILOT_AGENT_SESSION_ID",)
NAMES_SESSION = True
PROCESS_VARIABLES: tuple[str, ...] = ("COPILOT_PROJECT_DIR", "COPILOT_EXTENSION_PARENT_PID")

_NOTIFICATION = "Notification"
_WITH_CONTEXT = (
    events.SESSION_START,
    events.PROMPT,
    events.PRE_TOOL,
    events.POST_TOOL,
    events.TOOL_FAILURE,
)
EVENTS = {
    **{name: name for name in (*_WITH_CONTEXT, events.STOP, events.SESSION_END)},
    "PreCompact": events.COMPACTING,
    _NOTIFICATION: events.PERMISSION,
}
"""Under these names, and not Copilot's camelCase ones, a payload says which event it is."""
_OF_SUBAGENT = {events.PROMPT: events.SUBAGENT_START, events.STOP: events.SUBAGENT_STOP}
"""Its own SubagentStart hook names neither the event nor the task."""
_SOURCES: dict[str | None, str] = {"new": "startup", "resume": "compact"}
"""A resumed session has lost the context of its earlier start, as if it had been summarised."""
_FROM_EXTENSION = (events.CWD_CHANGED, events.FILE_CHANGED)
_NEEDS: dict[str | None, Need] = {
    "permission_prompt": "permission",
    "elicitation_dialog": "question",
}

tool_call = tools.describe


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    theirs = fields.word(payload, "hook_event_name") or ""
    name = theirs if theirs in _FROM_EXTENSION else EVENTS.get(theirs)
    if not name or _is_from_editor(environ):
        return None
    # A subagent gives its own id as the session's, and a notification has another key for it.
    ids = (fields.word(payload, key) for key in ("parent_agent_id", "session_id", "sessionId"))
    event = fields.event(name, NAME, {**payload, "session_id": next(filter(None, ids), None)}, cwd)
    log = transcripts.log_of(os.path.join(directory(environ), "session-state"), event.session_id)
    event = event.replace(payload=payload, transcript_path=event.transcript_path or log)
    if theirs == _NOTIFICATION:
        return _notified(event)
    if tool := fields.word(payload, "tool_name"):
        return tools.with_call(event, tool, directory(environ))
    if (event.prompt or "").startswith("<system_notification>"):
        return None  # Copilot wrote this prompt itself, and discards any context sent with it.
    if event.agent_id:
        return event.replace(name=_OF_SUBAGENT.get(name, name))
    if name == events.STOP:
        return event.replace(last_words=transcripts.last_words(log))
    if event.source == "complete" and transcripts.has_running_subagent(log):
        return None  # `copilot -p` reports an end after each turn, and then waits for these.
    return event.replace(source=_SOURCES.get(event.source, event.source))


def _is_from_editor(environ: Mapping[str, str]) -> bool:
    """VS Code's own agent runs the same hook files, but has other tools and other replies."""
    return "VSCODE_PID" in environ and "COPILOT_CLI_BINARY_VERSION" not in environ


def _notified(event: Event) -> Event:
    if need := _NEEDS.get(fields.word(event.payload, "notification_type")):
        return event.replace(needs=need)
    ended = tools.shell_after("(shellId: ", fields.text(event.payload, "message") or "")
    return event.replace(name=_NOTIFICATION, ended_tasks=(ended,) if ended else ())


def render(event: Event, reply: Reply) -> dict[str, Any] | list[dict[str, Any]]:
    """The fields are Claude Code's, but Copilot reads context only at the top level."""
    carries = event.name in (*_WITH_CONTEXT, events.SUBAGENT_START)
    parts = {
        "additionalContext": carries and fields.context(reply),
        "permissionDecision": reply.verdict and "deny",
        "permissionDecisionReason": reply.verdict and fields.refusal(reply),
        "decision": reply.refusal and "block",
        "reason": reply.refusal,
        "watchPaths": reply.watch_paths,
    }
    output: dict[str, Any] = {key: value for key, value in parts.items() if value}
    if reply.updated_input is not None:
        output["modifiedArgs"] = tools.as_given(event, reply.updated_input)
    return [progress(reply.warning), output] if reply.warning else output


def progress(text: str) -> dict[str, str]:
    """Copilot shows the person nothing of a reply, only lines like this that come before it."""
    return {"type": "progress", "message": text}


class CopilotRoster(Roster):
    def session_file(self, event: Event) -> str | None:
        return transcripts.session_log(event)

    def origin(self, event: Event) -> events.Origin | None:
        parent = fields.word(event.payload, "parent_agent_id") or event.session_id
        return events.Origin(parent) if event.agent_id else None


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    found = CopilotRoster(environ, None, parent_pid, fields.word(environ, "COPILOT_PROJECT_DIR"))
    found.can_be_woken = "COPILOT_EXTENSION_PARENT_PID" in environ
    return found


def directory(environ: Mapping[str, str]) -> str:
    return expand_user(environ.get("COPILOT_HOME", "").strip() or "~/.copilot", environ)
