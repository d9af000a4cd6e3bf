"""`State`: the deploy gate, which waits until a broadcast is read and its holds are obeyed."""

import time
from collections.abc import Callable

from agentstate.api.delivery import POLL_SECONDS, DeliveryMethods
from agentstate.api.service import reader, text
from agentstate.base.record import Record
from agentstate.base.times import iso, parse_ttl
from agentstate.broadcasts import audience, inbox, messages
from agentstate.calls.table import PROCESS, WAITING
from agentstate.delivery.receipts import READ, Receipt
from agentstate.events import Agent
from agentstate.guards.gate import held_calls, unguarded
from agentstate.relay import clearance, handover, peers
from agentstate.store.connection import Store


class HeldCall(Record):
    """A call that a hold covers, but that had already passed the guards."""

    agent: Agent
    summary: str
    at_prompt: bool
    """It is waiting for the person's approval. Otherwise it is running."""
    pid: int | None = None
    """Set for a process that a call has started, or has left behind."""


class Progress(Record):
    """How a wait for a broadcast stands."""

    done: int
    """How many agents have read it, or have ended."""
    awaited: list[Receipt]
    idle: list[Receipt]
    """They have not read it, and will before they do anything."""
    held: list[HeldCall]
    silent: list[Agent]
    """They have not read it, and were working when their machine fell silent."""
    delay: str | None
    """What else is being waited for, such as a scheduled start."""
    ended: bool
    """The broadcast is over, and its holds or its idle readers cannot be relied on."""
    unguarded: list[Agent]
    """Its holds are meant for these sessions, in which no call is judged."""

    @property
    def passed(self) -> bool:
        """Whether it is safe to go on."""
        obstacles = self.awaited or self.held or self.silent or self.unguarded
        return not (obstacles or self.delay or self.ended)


class GateMethods(DeliveryMethods):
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
        delay = delay or clearance.awaited(fleet, broadcast_id, ignore_silent=ignore_silent)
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
            unguarded=unguarded(self._store, self._settings, broadcast_id, now),
        )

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
                call.state == WAITING,
                int(call.id) if call.tool == PROCESS else None,
            )
            for agent, call in held_calls(self._store, self._settings, broadcast.id, time.time())
        ]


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
