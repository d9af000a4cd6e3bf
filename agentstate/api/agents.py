"""`State`: who is running."""

import time

from agentstate import clients
from agentstate.agents import handles, presence, registry, teams, tree
from agentstate.agents.teams import Teammate
from agentstate.api.service import Service, reader, text
from agentstate.base.errors import InputError
from agentstate.broadcasts import addressing, inbox, targets
from agentstate.calls import observing
from agentstate.delivery import arrival
from agentstate.events import Agent


class AgentMethods(Service):
    @reader
    def agents(self, *, ended: bool = False, waiting: bool = False) -> list[Agent]:
        """The running agents: with `ended` every one on record, with `waiting` those that need you.

        Those come most urgent first. When an agent asks, `task`, `doing` and `said` are left out
        for other projects.
        """
        self._reap()
        found = (registry.everyone if ended else registry.running)(self._store)
        return tree.waiting(found) if waiting else found

    def name(self, name: str, *, agent: str | None = None) -> Agent:
        """Give the calling session a handle or, as the operator, give one to `agent`'s.

        A number is added if another running agent has it. Returns the session's agent.
        """
        if not handles.from_name(text(name, "the name")):
            raise InputError(f"{name[:60]!r} has no letter or digit, so it cannot be a handle")
        own = self._own_session()
        self._reap()
        session_id = own if agent is None else self._find_agent(agent).session_id
        if session_id is None:
            raise InputError("this is not an agent's session: say which to name with --agent")
        if own not in (None, session_id):
            raise InputError("an agent can name only its own session")
        with self._store.write():
            session = registry.get(self._store, session_id)
            if session is None:
                raise InputError("the hooks have not seen this session: run `agentstate doctor`")
            if session.host or not session.is_running:
                raise InputError(f"{registry.label(session)} is not running on this machine")
            session = handles.assign(self._store, session, name)
            registry.save(self._store, session)
        return session

    def jump(self, agent: str) -> str:
        """Select an agent's tmux pane. Returns a line that says so, or else where the agent is.

        When the person goes there, its work counts as reviewed.
        """
        from agentstate.agents import panes

        found = self._find_agent(agent)
        if not found.is_running:  # Its pane may be someone else's by now.
            raise InputError(f"{registry.label(found)} is no longer running")
        if found.needs == "review" and not (found.host or self._own_session()):
            self._attend(found)
        return panes.jump(self._store, found, self._settings.environ)

    def dismiss(self, agent: str) -> Agent:
        """Clear an agent's need for a reply or a review. Only the operator may."""
        self._refuse_agents("only the user can dismiss an agent: run this outside any session")
        found = self._find_agent(agent)
        if found.host:
            raise InputError(f"{registry.label(found)} is on another machine: run this there")
        if found.is_blocked or not found.needs:
            why = f"it needs no reply or review ({tree.state(found)})"
            raise InputError(f"{registry.label(found)} cannot be dismissed, since {why}")
        self._attend(found)
        return found.replace(needs=None, needs_since=None)

    def _attend(self, agent: Agent) -> None:
        with self._store.write():
            registry.attend(self._store, agent.key, time.time())

    def forget(self, agent: str) -> list[Agent]:
        """End an agent that is gone but still listed, with the others in its session.

        `host:NAME` ends all of another machine's. Returns those that were ended.
        One that does live comes back at its next event.
        """
        self._refuse_agents("only the operator can forget an agent: run this outside any session")
        kind, _, host = text(agent, "the agent").strip().partition(":")
        if kind.lower() == "host":
            from agentstate.relay import membership

            return membership.forget(self._store, host.strip())
        found = self._find_agent(agent)
        if not found.is_running:
            raise InputError(f"{registry.label(found)} has already {found.status}")
        with self._store.write():
            if found.agent_id is None:
                observing.abandon(self._store, found.terminal or found.key, time.time())
            return presence.forget(self._store, found, time.time())

    def _find_agent(self, name: str) -> Agent:
        """The agent with this handle, id, first eight characters of an id, or NAME@TEAM."""
        if not text(name, "the agent").strip():
            raise InputError("the agent's name is blank: see `agentstate agents`")
        store, host, running = self._store, self._settings.host_name, self.agents()
        if exact := next((agent for agent in running if agent.key == name), None):
            return exact
        name = name.strip()
        is_handle = any((agent.handle or "").casefold() == name.casefold() for agent in running)
        if name.startswith("@") or is_handle:
            return handles.find(store, name, host)
        (target,) = targets.parse(store, [name if "@" in name else f"agent:{name}"], self._settings)
        named = [agent for agent in running if target in inbox.addresses(agent, host)]
        found = named[-1] if named else registry.get(store, target.partition(":")[2])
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
        session_id, now = roster.session_id, time.time()
        if session_id is None:
            raise InputError("CLAUDE_CODE_SESSION_ID is not set: run this in a teammate's session")
        with store.write():
            if agent := teams.register(store, text(address, "the name"), session_id, roster, now):
                channels = addressing.last_channels(store, agent.key)
                arrival.address(store, agent, channels, self._settings.host_name, roster, now)
