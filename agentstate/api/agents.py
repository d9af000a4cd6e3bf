"""`State`: who is running."""

import time

from agentstate import clients
from agentstate.agents import registry, teams
from agentstate.agents.teams import Teammate
from agentstate.api.service import Service, reader, text
from agentstate.base.errors import InputError
from agentstate.broadcasts import addressing, audience, targets
from agentstate.delivery import arrival
from agentstate.events import Agent


class AgentMethods(Service):
    @reader
    def agents(self, *, ended: bool = False) -> list[Agent]:
        """The running agents or, with `ended`, every one on record."""
        self._reap()
        return (registry.everyone if ended else registry.running)(self._store)

    def _find_agent(self, name: str) -> Agent:
        """The agent with this id, the first eight characters of it, or this NAME@TEAM."""
        if not text(name, "the agent").strip():
            raise InputError("the agent's name is blank: see `agentstate agents`")
        (target,) = targets.parse(
            self._store, [name if "@" in name else f"agent:{name}"], self._settings
        )
        host = self._settings.host_name
        named = [agent for agent in self.agents() if target in audience.addresses(agent, host)]
        found = named[-1] if named else registry.get(self._store, target.partition(":")[2])
        if found is None:
            raise InputError(f"no agent is known as {name[:60]!r}: see `agentstate agents`")
        return found

    def teammates(self, session_id: str | None = None) -> list[Teammate]:
        """Those that their teams still list, or only the one that has a session to itself."""
        roster = clients.load("claude").roster(self._settings.environ)
        if session_id is not None:
            return list(filter(None, [teams.resolve(self._store, session_id, roster)]))
        self._reap()
        return teams.listed(self._store, roster)

    def register_teammate(self, address: str) -> None:
        """Name the calling session `NAME@TEAM`, unless it is the lead's."""
        store, roster = self._store, clients.load("claude").roster(self._settings.environ)
        session_id, now = roster.session_id(), time.time()
        if session_id is None:
            raise InputError("CLAUDE_CODE_SESSION_ID is not set: run this in a teammate's session")
        with store.write():
            if agent := teams.register(store, text(address, "the name"), session_id, roster, now):
                channels = addressing.last_channels(store, agent.key)
                arrival.address(store, agent, channels, self._settings.host_name, roster, now)
