"""Hooks for the Claude Agent SDK, whose programs need not load any settings file."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any

import psutil

from agentstate import events
from agentstate.api.runner import reply_to
from agentstate.base.errors import AgentStateError
from agentstate.clients import claude
from agentstate.clients.claude import status
from agentstate.hook.handle import Invocation
from agentstate.settings import working_directory

_EVENTS = (
    events.PROMPT,
    events.PRE_TOOL,
    events.PERMISSION,
    events.TOOL_BATCH,
    events.SUBAGENT_START,
    events.SUBAGENT_STOP,
    events.STOP,
    events.STOP_FAILURE,
    events.MCP_QUESTION,
)


def _client_pid(payload: Mapping[str, Any]) -> int:
    """The client that the SDK started for a session, whose exit is the only sign of its end."""
    children = (child.pid for child in psutil.Process().children())
    return next((pid for pid in children if status.is_process_of(payload, pid)), os.getpid())


def sdk_hooks(
    name: str | None = None, *, home: str | os.PathLike[str] | None = None
) -> dict[Any, Any]:
    """The value for `ClaudeAgentOptions(hooks=...)`: all that the installed hooks do.

    Its sessions take `name` as their handle, and end with this process at the latest.
    """
    try:
        from claude_agent_sdk import HookMatcher
    except ImportError:
        raise AgentStateError("sdk_hooks needs the SDK: pip install claude-agent-sdk") from None

    def answer(payload: Mapping[str, Any]) -> Any:
        # This program may itself be running in an agent's session, which is not the caller.
        theirs = (*claude.SESSION_VARIABLES, *claude.PROCESS_VARIABLES, "CLAUDE_PROJECT_DIR")
        environ = {key: value for key, value in os.environ.items() if key not in theirs}
        environ.update(CLAUDE_PID=str(_client_pid(payload)), CLAUDECODE="1")
        fields = {"session_title": name, **payload}
        place = None if home is None else os.fspath(home)
        return reply_to(Invocation(fields, environ, working_directory(), home=place))

    async def callback(payload: Any, tool_use_id: str | None, context: object) -> Any:
        return await asyncio.to_thread(answer, payload)

    return {event: [HookMatcher(hooks=[callback])] for event in _EVENTS}
