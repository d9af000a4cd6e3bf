"""Telling which agent is behind an MCP call. It is never the operator."""

import os
from dataclasses import dataclass

from agentstate.agents import calls, registry
from agentstate.base.errors import InputError
from agentstate.broadcasts import senders
from agentstate.broadcasts.drafts import Sender
from agentstate.events import Agent
from agentstate.store.connection import Store


@dataclass(frozen=True)
class Caller:
    sender: Sender
    agent: Agent | None = None
    """None if no hook announced the call."""

    def known(self) -> Agent:
        """The agent, for a tool that would do harm by acting for the wrong one."""
        if self.agent is None:
            raise InputError(
                "agentstate's hooks did not see this call, so it cannot tell which agent you are:"
                " try once more, then ask the user to run `agentstate doctor`"
            )
        return self.agent


def identify(store: Store, tool_use_id: object) -> Caller:
    """By the note that PreToolUse left, or else by the client process that started this server.

    The server's own CLAUDE_CODE_SESSION_ID is no help: it outlives /clear.
    """
    if isinstance(tool_use_id, str) and tool_use_id and (agent := calls.by_id(store, tool_use_id)):
        return Caller(senders.of_agent(agent), agent)
    client = os.getppid()
    sessions = registry.select(
        store, f"pid = ? AND agent_id IS NULL AND host IS NULL AND {registry.RUNNING}", client
    )
    if len(sessions) != 1:
        return Caller(Sender(f"session:mcp-{client}", "agent", "an MCP client"))
    key, project = sessions[0].key, sessions[0].project
    return Caller(Sender(f"session:{key}", "agent", f"an agent in session {key[:8]}", project, key))
