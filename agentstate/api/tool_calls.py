"""`State` as the agent behind one MCP call. That is never the operator."""

import os
import time

from agentstate.agents import registry
from agentstate.api.state import State
from agentstate.base.errors import InputError
from agentstate.base.text import inert
from agentstate.broadcasts import senders
from agentstate.broadcasts.drafts import Sender
from agentstate.broadcasts.messages import Broadcast
from agentstate.calls import makers
from agentstate.claims import claims
from agentstate.claims.claims import Claim
from agentstate.delivery import receipts
from agentstate.events import Agent


class ToolCallState(State):
    def __init__(self, tool_use_id: object) -> None:
        super().__init__()
        is_named = isinstance(tool_use_id, str) and tool_use_id
        self.caller = makers.by_id(self._store, str(tool_use_id)) if is_named else None
        """From the note that PreToolUse left. None if no hook announced the call."""
        self.directory = self._directory
        self.is_delivering = self._settings.broadcasts_enabled

    def _sender(self, argument: str = "") -> Sender:
        """The server's own CLAUDE_CODE_SESSION_ID is no help here, since it outlives /clear."""
        if self.caller:
            return senders.of_agent(self.caller)
        client = os.getppid()
        running = f"pid = ? AND agent_id IS NULL AND host IS NULL AND {registry.RUNNING}"
        sessions = registry.select(self._store, running, client)
        if len(sessions) != 1:
            return Sender(f"session:mcp-{client}", "agent", "an MCP client")
        return senders.of_session(sessions[0])

    def _own_session(self) -> str:
        sender = self._sender()
        return sender.session_id or sender.id

    def _acting_agent(self, *arguments: str | None) -> Agent:
        if self.caller is None:
            raise InputError(
                "agentstate's hooks did not see this call, so it cannot tell which agent you are:"
                " try once more, then ask the user to run `agentstate doctor`"
            )
        return self.caller

    def ack(self, token: str) -> list[str]:
        query = "SELECT agent FROM injections WHERE token = ?"
        owner = self._store.value(query, inert(token).strip().lower())
        if owner and self.caller and owner != self.caller.key:
            raise InputError("that token was given to another agent: see inbox for your own")
        return super().ack(token)

    def describe_claim(self, claim: Claim) -> str:
        return claims.described(self._store, claim, self.directory, time.time())

    def own_messages(self) -> tuple[int, list[tuple[Broadcast, str, str | None]]]:
        """How many live broadcasts the caller has yet to be sent, and each of the rest with its
        state and the token that acknowledges it."""
        key, now = self._acting_agent().key, time.time()
        rows = self._store.rows(
            "SELECT id, state, (SELECT token FROM pieces p JOIN injections i USING (token)"
            "   WHERE p.agent = d.agent AND broadcast = b.id AND i.state IN ('sent', 'seen')"
            "   ORDER BY claimed_at DESC LIMIT 1)"
            " FROM broadcasts b CROSS JOIN deliveries d ON agent = ? AND broadcast = id"
            " WHERE live_until > ? AND state != 'pending'",
            key,
            now,
        )
        earlier = {each: (state, token) for each, state, token in rows}
        listed = [(each, *earlier[each.id]) for each in self.entries() if each.id in earlier]
        return receipts.unread_of(self._store, key, now), listed
