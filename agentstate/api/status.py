"""`State`: the whole home at a glance."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from agentstate.agents import registry
from agentstate.api.guards import Decision, GuardMethods
from agentstate.base import log
from agentstate.base.files import size_of
from agentstate.base.times import DAY
from agentstate.brain import sources
from agentstate.brain.sources import SourceStatus
from agentstate.broadcasts import messages
from agentstate.broadcasts.messages import Broadcast
from agentstate.delivery import receipts
from agentstate.delivery.receipts import READ, Receipt
from agentstate.events import Agent
from agentstate.extensions import breakers
from agentstate.extensions.breakers import Breaker
from agentstate.relay import status as relay
from agentstate.relay.status import RelayStatus
from agentstate.store.connection import SCHEMA_VERSION
from agentstate.workspace import claims
from agentstate.workspace.claims import Claim

_UNREAD_FIRST = ("lost", "pending", "claimed", "sent", "seen", "acked", "expired", "gone")


@dataclass(frozen=True)
class Status:
    home: str
    database: str
    database_bytes: int
    schema: int
    working: int
    idle: int
    live: int
    """How many broadcasts are live."""
    pending: int
    """Deliveries of those that running agents have yet to be sent."""
    lost: int
    """Deliveries of those that the client kept dropping."""
    open_breakers: list[Breaker]
    feeds: list[SourceStatus]
    relay: RelayStatus | None
    recent_errors: int
    """How many hooks failed in the last day."""


@dataclass(frozen=True)
class Reach:
    """How far a broadcast has got with the agents that it is meant for."""

    read: int = 0
    sent: int = 0
    """Printed, with no proof yet that it arrived."""
    total: int = 0


@dataclass(frozen=True)
class Snapshot:
    """Everything that `agentstate watch` shows."""

    taken_at: float
    agents: list[Agent]
    unread: dict[str, int]
    broadcasts: list[Broadcast]
    reach: dict[str, Reach]
    selected: Broadcast | None
    receipts: list[Receipt]
    """Of the selected broadcast, with those who have not read it first."""
    decisions: list[Decision]
    claims: list[Claim]


class StatusMethods(GuardMethods):
    def status(self) -> Status:
        """Counts of agents, broadcasts and deliveries, and what has been failing."""
        self.refresh()
        store, now = self._store, time.time()
        agents, unread = registry.running(store), receipts.unread(store, now)
        statuses = Counter(agent.status for agent in agents)
        return Status(
            home=store.home,
            database=store.path,
            database_bytes=size_of(store.path) + size_of(f"{store.path}-wal"),
            schema=SCHEMA_VERSION,
            working=statuses["working"],
            idle=statuses["idle"],
            live=len(messages.live(store, now)),
            pending=sum(unread.get(agent.key, 0) for agent in agents),
            lost=sum(states["lost"] for states in self._states(now).values()),
            open_breakers=breakers.open_now(store, now),
            feeds=sources.statuses(store, now),
            relay=relay.read(store, now),
            recent_errors=len(log.recent(store.home, now - DAY)),
        )

    def snapshot(self, broadcast_id: str | None = None) -> Snapshot:
        """What is live, with the receipts of one broadcast: this one, or else the first.

        It only reads, so it never waits for the write lock. Call `refresh` now and then.
        """
        store, now = self._store, time.time()
        live = messages.live(store, now)
        selected = next(
            (each for each in live if each.id == broadcast_id), live[0] if live else None
        )
        of_selected = receipts.of_entry(store, selected, now) if selected else []
        return Snapshot(
            now,
            registry.running(store),
            receipts.unread(store, now),
            live,
            {
                each: Reach(sum(states[state] for state in READ), states["sent"], states.total())
                for each, states in self._states(now).items()
            },
            selected,
            sorted(of_selected, key=lambda receipt: _UNREAD_FIRST.index(receipt.state)),
            self.decisions(),
            claims.live(store, now),
        )

    def _states(self, now: float) -> dict[str, Counter[str]]:
        states: dict[str, Counter[str]] = defaultdict(Counter)
        for broadcast_id, state, number in self._store.rows(
            "SELECT id, state, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
            " WHERE live_until > ? GROUP BY id, state",
            now,
        ):
            states[broadcast_id][state] = number
        return states
