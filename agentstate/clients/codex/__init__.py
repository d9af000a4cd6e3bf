"""Codex CLI: its payloads, its patches and its replies."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base import processes
from agentstate.base.hints import Any, Mapping
from agentstate.base.text import Budget
from agentstate.clients import fields, patches
from agentstate.clients.codex import transcripts
from agentstate.events import Event, Need, Reply, Roster, ToolCall

NAME = "codex"
CAP = Budget(bytes=10_000, units=10_000)
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.POST_TOOL
HEARS_BEFORE_TOOL = True
CAN_ASK = False
SESSION_VARIABLES: tuple[str, ...] = ("CODEX_SESSION_ID", "CODEX_THREAD_ID")
NAMES_SESSION = True
PROCESS_VARIABLES: tuple[str, ...] = ()

_WITH_CONTEXT = (
    events.SESSION_START,
    events.SUBAGENT_START,
    events.PROMPT,
    events.PRE_TOOL,
    events.POST_TOOL,
)
EVENTS = {
    **{name: name for name in (*_WITH_CONTEXT, events.SUBAGENT_STOP, events.STOP)},
    events.PERMISSION: events.PERMISSION,
    events.SESSION_END: events.SESSION_END,
    "Interrupt": events.STOP,
}
_PATCH_NAMES = ("apply_patch", "Edit", "Write")
"""`Edit` and `Write` are our names for a patch, under which a rewritten call comes back."""
_TOOLS = {"view_image": "Read", "spawn_agent": "Agent", "collaborationspawn_agent": "Agent"}
_HEADLESS = ("exec", "e", "review", "mcp-server")
_FINDS_QUEUE = ("PATH", "HOME", "CODEX_HOME", "CODEX_SQLITE_HOME")

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_PROGRAMS = ("apply_patch", "applypatch")
_SEPARATORS = str.maketrans(";&|()", "\n" * 5)
_QUOTING = str.maketrans("<'\"", " " * 3)


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    name = EVENTS.get(fields.word(payload, "hook_event_name") or "")
    if not name:
        return None
    event = fields.event(name, NAME, payload, cwd)
    cwd, transcript = event.cwd, event.transcript_path
    tool = fields.word(payload, "tool_name")
    tool_input, call_id = fields.mapping(payload, "tool_input"), fields.word(payload, "tool_use_id")
    call = tool_call(tool, tool_input, call_id, cwd) if tool else None
    if name == events.PRE_TOOL and call and call.command and transcript:
        workdir = transcripts.workdir(transcript, call.id, call.command)
        cwd = os.path.join(cwd, workdir) if workdir else cwd
    agent_cwd = fields.word(payload, "workspace_cwd") or event.cwd
    event = event.replace(cwd=cwd, tool=call, needs=_needs(name, tool), agent_cwd=agent_cwd)
    return fields.returned(event) if name == events.POST_TOOL else event


def _needs(event: str, tool: str | None) -> Need | None:
    if event == events.PRE_TOOL and tool == "request_user_input":
        return "question"
    return "permission" if event == events.PERMISSION else None


def tool_call(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    text = fields.text(tool_input, "command")
    if name == "Bash":
        return _with_patches(ToolCall(name, tool_input, id, text))
    if name in _PATCH_NAMES:
        return patches.tool_call(text or "", tool_input, id)
    name = _TOOLS.get(name, name)
    read = fields.text(tool_input, "path") if name == "Read" else None
    return fields.file_call(name, tool_input, id, cwd, read)


def render(event: Event, reply: Reply) -> dict[str, Any]:
    """Codex drops a whole reply, and runs the tool, over an `ask` or a key it does not expect."""
    details: dict[str, Any] = {}
    if event.name in _WITH_CONTEXT and (context := fields.context(reply)):
        details["additionalContext"] = context
    if reply.verdict:
        details.update(permissionDecision="deny", permissionDecisionReason=fields.refusal(reply))
    elif reply.updated_input is not None:
        # A rewrite needs `allow`, which here grants nothing: Codex still asks for its approvals.
        details.update(permissionDecision="allow", updatedInput=reply.updated_input)
    refusal = {"decision": "block", "reason": reply.refusal} if reply.refusal else {}
    return fields.output(event.name, details, reply.warning) | refusal


class CodexRoster(Roster):
    def has_own_process(self) -> bool:
        argv = self._command_line()
        return bool(argv) and "app-server" not in argv  # Its daemon serves every terminal.

    def wake_command(self, session_id: str) -> tuple[str, ...]:
        """A headless run is left alone: its queue would wait for someone to resume it."""
        program, *arguments = self._command_line() or [""]
        is_codex = program == NAME or (
            os.path.isabs(program) and os.path.basename(program).startswith(NAME)
        )
        if not is_codex or any(word in arguments for word in _HEADLESS):
            return ()
        unset = (word for name in _FINDS_QUEUE for word in ("-u", name))
        own = (f"{name}={self.environ[name]}" for name in _FINDS_QUEUE if name in self.environ)
        thread = events.client_session_id(session_id)
        return ("/usr/bin/env", *unset, *own, program, "queue", "--thread", thread, "--message")

    def terminals(self, directory: str) -> list[int] | None:
        if self.has_own_process():
            return None
        from agentstate.clients.codex import terminals  # It loads psutil.

        return terminals.open_in(directory)

    def _command_line(self) -> list[str]:
        return processes.command_line(self.pid) if self.pid else []


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return CodexRoster(environ, None, parent_pid)


def _with_patches(call: ToolCall) -> ToolCall:
    """A shell call, with the patches that it spells out and gives to `apply_patch`.

    Codex reports a lone `apply_patch <<EOF` again as a patch. Any other form just runs the program
    of that name, which it puts on the PATH.
    """
    command, patched = call.command or "", call
    if _BEGIN not in command:
        return call
    directory, is_applied = "", False
    while command:
        shell, _, rest = command.partition(_BEGIN)
        patch, _, command = rest.partition(_END)
        for step in shell.translate(_SEPARATORS).split("\n"):
            program, _, argument = step.strip().partition(" ")
            if program == "cd":
                directory = os.path.join(directory, argument.strip().strip("'\""))
            words = step.translate(_QUOTING).split()
            is_applied |= any(os.path.basename(word) in _PROGRAMS for word in words)
        if "\n" not in patch:  # As `printf` and `$'…'` take it.
            patch = patch.replace("\\n", "\n")
        patched = patches.applying(patch, patched, directory)
    return patched if is_applied else call
