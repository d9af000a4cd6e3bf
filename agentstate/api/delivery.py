"""`State`: what has reached whom."""

import time

from agentstate.api.service import Service, reader, text
from agentstate.broadcasts import messages, wake
from agentstate.delivery import injections, receipts
from agentstate.delivery.receipts import Receipt
from agentstate.events import Agent
from agentstate.hook import upkeep
from agentstate.relay import peers
from agentstate.store.connection import Store

POLL_SECONDS = 0.25


class DeliveryMethods(Service):
    @reader
    def receipts(self, entry_id: str) -> list[Receipt]:
        """How far a broadcast has got with each agent that it is meant for."""
        broadcast = messages.get(self._store, text(entry_id, "the id"))
        self._reap()
        upkeep.confirm(self._store, broadcast.id)
        peers.refresh_receipts(self._store, broadcast.id)
        return receipts.of_broadcast(self._store, broadcast, time.time())

    def _all_receipts(self, broadcast_id: str, mirror: Store | None) -> list[Receipt]:
        """The receipts of every machine. Where no relay runs, `mirror` has the other machines'."""
        found = self.receipts(broadcast_id)
        if mirror is None:
            return found
        here = {each.agent.key: each for each in found if each.agent.host is None}
        peers.refresh_receipts(mirror, broadcast_id)
        theirs = receipts.of_broadcast(mirror, messages.get(mirror, broadcast_id), time.time())
        return [*here.values(), *(each for each in theirs if each.agent.key not in here)]

    def ack(self, token: str) -> list[str]:
        """Acknowledge an injection for its recipient. Returns the ids of the broadcasts in it."""
        return injections.acknowledge(self._store, text(token, "the token"), time.time())

    @reader
    def unread(self) -> dict[str, int]:
        """How many live broadcasts each agent has yet to be sent, by `Agent.key`."""
        upkeep.confirm(self._store)
        return receipts.unread(self._store, time.time())

    def can_wake(self, agent: Agent) -> bool:
        """Whether a broadcast with `wake` can start a turn of this agent, when it is idle."""
        return wake.can_wake(self._settings.home, agent)
