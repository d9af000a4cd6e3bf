"""`State`: what a hook would inject next."""

import time

from agentstate import clients, events
from agentstate.agents import registry
from agentstate.api.agents import AgentMethods
from agentstate.brain import schedule, syncing
from agentstate.broadcasts import addressing, inbox
from agentstate.delivery import arrival, reserve
from agentstate.events import Agent
from agentstate.git.checkout import origin_of, project_of
from agentstate.hook import upkeep
from agentstate.hook.budgets import budget_of, repeats_before_tools, request_for

_SYNC_SECONDS = 30.0


class PreviewMethods(AgentMethods):
    def preview(self, agent: str | None = None, event: str | None = None) -> str:
        """What a hook would inject now, to an agent or else to a new session in this directory."""
        reader = None if agent is None else self._find_agent(agent)
        settings, client = self._settings, clients.load(reader.client if reader else "claude")
        if reader is None:
            event = event or events.SESSION_START
        else:
            event = event or (events.PROMPT if reader.kind == "main" else client.MID_TURN)
        if event in (events.SESSION_START, events.PROMPT):
            self._sync_feed_files()
        upkeep.confirm(self._store)
        with self._store.write(commit=False):
            now = time.time()
            if reader is None:
                reader = self._imagine_session(now)
            elif reader.host is None:  # One that resumes is first given what it has missed.
                addressing.readdress(self._store, reader, settings.host_name, now)
            is_mute = event == events.PRE_TOOL and not repeats_before_tools(settings, client)
            if is_mute or event.endswith(events.STOP) or not settings.broadcasts_enabled:
                return ""
            request = request_for(reader, event, budget_of(event, settings, client), settings)
            reserved = reserve.reserve(self._store, request, now)
        return reserved.text if reserved else ""

    def _sync_feed_files(self) -> None:
        """Sync what the next session start or prompt would."""
        store, settings = self._store, self._settings.of_home_alone()
        sources = schedule.configured(settings)
        if stale := schedule.stale_files(store, settings, sources, time.time()):
            syncing.sync_within(store, settings, stale, _SYNC_SECONDS)

    def _imagine_session(self, now: float) -> Agent:
        store, settings, here = self._store, self._settings, self._settings.cwd
        agent = Agent(
            "(preview)", project=project_of(here), repository=origin_of(here), running_since=now
        )
        registry.save(store, agent)
        channels = inbox.configured_channels(settings, agent)
        roster = clients.load("claude").roster({})
        arrival.address(store, agent, channels, settings.host_name, roster, now)
        return agent
