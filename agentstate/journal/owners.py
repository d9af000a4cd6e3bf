"""Whose an agent's work is now."""

from __future__ import annotations

from agentstate.agents import liveness, registry
from agentstate.events import Agent
from agentstate.store.connection import Store


class Owners:
    """Each answer is worked out once, so make a new one for each question that is asked of you."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Agent | None] = {}

    def of(self, key: str) -> Agent | None:
        """A finished subagent's work passes to its parent, and a cleared session's to the next.

        The owner need not be running. None is for a key that is not known.
        """
        if key not in self._known:
            self._known[key] = None  # In case a client names an agent as its own ancestor.
            self._known[key] = self._find(key)
        return self._known[key]

    def _find(self, key: str) -> Agent | None:
        if (stored := registry.get(self._store, key)) is None:
            return None
        agent = liveness.current(self._store, stored)
        if agent.is_running:
            return agent
        if agent.agent_id:
            return self.of(agent.parent or agent.session_id) or self.of(agent.session_id) or agent
        others = registry.in_terminal(self._store, agent.terminal) if agent.terminal else []
        heirs = (liveness.current(self._store, each) for each in others if not each.agent_id)
        return next((heir for heir in heirs if heir.is_running), agent)
