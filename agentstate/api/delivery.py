"""`State`: what has reached whom, and what is about to."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from agentstate import clients, events
from agentstate.agents import registry
from agentstate.api.agents import AgentMethods
from agentstate.api.service import reader, text
from agentstate.base.times import iso, parse_ttl
from agentstate.broadcasts import addressing, audience, inbox, messages
from agentstate.delivery import arrival, injections, receipts, reserve
from agentstate.delivery.receipts import READ, Receipt
from agentstate.events import Agent
from agentstate.git.checkout import origin_of, project_of
from agentstate.hook import upkeep
from agentstate.hook.context import budget_of
from agentstate.hook.handlers import feed, held_calls
from agentstate.hook.handlers.delivery import repeats_before_tools, request_for
from agentstate.relay import handover, peers
from agentstate.store.connection import Store

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class HeldCall:
    """A call that a hold covers, but that had already passed the guards."""

    agent: Agent
    summary: str
    at_prompt: bool
    """It is waiting for the person's approval. Otherwise it is running."""


@dataclass(frozen=True)
class Progress:
    """How a wait for a broadcast stands."""

    done: int
    """How many agents have read it, or have ended."""
    awaited: list[Receipt]
    idle: list[Receipt]
    """They have not read it, and will before they do anything."""
    held: list[HeldCall] = field(default_factory=list)
    silent: list[Agent] = field(default_factory=list)
    """They have not read it, and were working when their machine fell silent."""
    delay: str | None = None
    """What else is being waited for, such as a scheduled start."""
    ended: bool = False
    """The broadcast is over, and its holds or its idle readers cannot be relied on."""

    @property
    def passed(self) -> bool:
        """Whether it is safe to go on."""
        return not (self.awaited or self.held or self.silent or self.delay or self.ended)


class DeliveryMethods(AgentMethods):
    @reader
    def receipts(self, entry_id: str) -> list[Receipt]:
        """How far a broadcast has got with each agent that it is meant for."""
        broadcast = messages.get(self._store, text(entry_id, "the id"))
        self._reap()
        upkeep.confirm(self._store, broadcast.id)
        peers.refresh_receipts(self._store, broadcast.id)
        return receipts.of_broadcast(self._store, broadcast, time.time())

    def wait(
        self,
        broadcast_id: str,
        timeout: str | float = "5m",
        *,
        ignore_silent: bool = False,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> Progress:
        """Wait until every working agent has read a broadcast and no call that it holds is running.

        It also returns at the timeout, or once that cannot happen. See `passed` in the result.
        """
        deadline = time.monotonic() + (parse_ttl(timeout, "timeout") or float("inf"))
        broadcast_id = messages.get(self._store, text(broadcast_id, "the id")).id
        with handover.mirror(self._store, self._settings, broadcast_id) as mirror:
            while True:
                progress = self._progress(broadcast_id, mirror, ignore_silent)
                if on_progress:
                    on_progress(progress)
                is_lost = any(each.state in ("expired", "lost") for each in progress.awaited)
                if progress.passed or progress.ended or is_lost or time.monotonic() >= deadline:
                    return progress
                time.sleep(POLL_SECONDS)

    @reader
    def _progress(self, broadcast_id: str, mirror: Store | None, ignore_silent: bool) -> Progress:
        fleet = mirror or self._store
        # Asked first, since the receipts that follow are whole only if there was nothing to await.
        delay = None if ignore_silent else peers.delay(fleet, broadcast_id)
        found = {each.agent.key: each for each in self._all_receipts(broadcast_id, mirror)}
        unheard = _unheard(fleet, broadcast_id, found)
        held = self.held_calls(broadcast_id)
        unread = [
            each for each in found.values() if each.agent.is_running and each.state not in READ
        ]
        done = len(found.keys() - {each.agent.key for each in (*unread, *unheard)})
        # Read last, so that a retraction during the other reads is not missed.
        broadcast, now = messages.get(self._store, broadcast_id), time.time()
        if broadcast.starts_at and broadcast.is_scheduled(now):
            delay = f"its start at {iso(broadcast.starts_at)}"
        silent = [each.agent for each in unheard if each.agent.status == "working"]
        return Progress(
            done,
            awaited=[each for each in unread if each.agent.status == "working"],
            idle=[each for each in (*unread, *unheard) if each.agent.status == "idle"],
            held=held,
            silent=[] if ignore_silent else silent,
            delay=delay,
            ended=not broadcast.is_live(now) and bool(broadcast.holds or unread),
        )

    def _all_receipts(self, broadcast_id: str, mirror: Store | None) -> list[Receipt]:
        """Where no relay runs, `mirror` has those of the other machines."""
        found = self.receipts(broadcast_id)
        if mirror is None:
            return found
        here = {each.agent.key: each for each in found if each.agent.host is None}
        peers.refresh_receipts(mirror, broadcast_id)
        theirs = receipts.of_broadcast(mirror, messages.get(mirror, broadcast_id), time.time())
        return [*here.values(), *(each for each in theirs if each.agent.key not in here)]

    @reader
    def held_calls(self, broadcast_id: str) -> list[HeldCall]:
        """The calls on this machine that its holds cover, but that are running or at a prompt."""
        broadcast = messages.get(self._store, text(broadcast_id, "the id"))
        viewer = self._sender()
        return [
            HeldCall(
                agent,
                call.summary
                if call.summary and viewer.project in (None, agent.project)
                else call.tool,
                call.at_prompt,
            )
            for agent, call in held_calls.in_progress(
                self._store, self._settings, broadcast.id, time.time()
            )
        ]

    def ack(self, token: str) -> list[str]:
        """Acknowledge an injection for its recipient. Returns the ids of the broadcasts in it."""
        return injections.acknowledge(self._store, text(token, "the token"), time.time())

    @reader
    def unread(self) -> dict[str, int]:
        """How many live broadcasts each agent has yet to be sent, by `Agent.key`."""
        upkeep.confirm(self._store)
        return receipts.unread(self._store, time.time())

    def preview(self, agent: str | None = None, event: str | None = None) -> str:
        """What a hook would inject now, to an agent or else to a new session in this directory."""
        reader = None if agent is None else self._find_agent(agent)
        settings, client = self._settings, clients.load(reader.client if reader else "claude")
        if reader is None:
            event = event or events.SESSION_START
        else:
            event = event or (events.PROMPT if reader.kind == "main" else client.MID_TURN)
        if event in feed.INLINE_EVENTS:
            feed.catch_up(self._store, settings, time.time())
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

    def _imagine_session(self, now: float) -> Agent:
        here = self._settings.cwd
        agent = Agent(
            "(preview)", project=project_of(here), repository=origin_of(here), running_since=now
        )
        registry.save(self._store, agent)
        channels = inbox.configured_channels(self._settings, agent)
        arrival.address(
            self._store,
            agent,
            channels,
            self._settings.host_name,
            clients.load("claude").roster({}),
            now,
        )
        return agent


def _unheard(store: Store, broadcast_id: str, found: dict[str, Receipt]) -> list[Receipt]:
    """The agents of silent machines that a broadcast may be for, and that had not read it."""
    silent = peers.silent_agents(store)
    query = "SELECT audience, sender FROM broadcasts WHERE id = ? AND length AND NOT local"
    if not silent or not (row := store.row(query, broadcast_id)):
        return []
    inboxes = (audience.Inbox(agent.key, inbox.addresses(agent, "")) for agent in silent)
    # Only an agent's own machine knows its channels, so any of them may be subscribed.
    named = audience.AddressBook(store, inboxes).named_by(row[0], None, row[1])
    return [
        Receipt(agent, "pending", None, None)
        for agent in silent
        if agent.key in named and not (agent.key in found and found[agent.key].state in READ)
    ]
