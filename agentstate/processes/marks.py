"""The variables that clients leave in the environment of what they start."""

from __future__ import annotations

from collections.abc import Mapping

from agentstate.base.record import Record
from agentstate.base.text import encodable


class SessionMark(Record):
    client: str
    session_id: str | None
    """None for a client that does not say."""
    pid: int = 0
    """The client's own, if it says."""


class _Variables(Record):
    session: str
    of_calls: str
    """A shell call has this, and an MCP server does not."""
    of_helpers: str = ""
    """A hook has this, and a shell call does not."""
    pid: str = ""
    names_session: bool = True


VARIABLES = {
    "claude": _Variables(
        "CLAUDE_CODE_SESSION_ID", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_PID"
    ),
    "codex": _Variables("CODEX_SESSION_ID", "CODEX_SESSION_ID"),
    "gemini": _Variables("GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_SESSION_ID", "", False),
    "copilot": _Variables("COPILOT_AGENT_SESSION_ID", "COPILOT_CLI", "COPILOT_PROJECT_DIR"),
    "opencode": _Variables("OPENCODE_SESSION_ID", "OPENCODE_SESSION_ID", "", "OPENCODE_PID"),
}


def read(environ: Mapping[str, str]) -> set[SessionMark]:
    """There are several if one client started another."""
    found = set()
    for client, names in VARIABLES.items():
        if value := environ.get(names.session):
            session_id, pid = encodable(value), environ.get(names.pid, "")[:9]
            number = int(pid) if pid.isdecimal() else 0
            found.add(SessionMark(client, session_id if names.names_session else None, number))
    return found


def is_of_call(mark: SessionMark, environ: Mapping[str, str]) -> bool:
    return VARIABLES[mark.client].of_calls in environ


def is_of_helper(mark: SessionMark, environ: Mapping[str, str]) -> bool:
    # People export CLAUDE_PROJECT_DIR to the shell, where Claude Code's own variable outranks it.
    if mark.client == "claude" and environ.get("AI_AGENT", "").endswith("_agent"):
        return False
    return VARIABLES[mark.client].of_helpers in environ or "AGENTSTATE_DETACHED" in environ
