"""Everything that the screen shows, read at one go. No transaction outlives a statement."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from agentstate.agents import registry
from agentstate.broadcasts import messages
from agentstate.broadcasts.messages import Broadcast
from agentstate.delivery import receipts
from agentstate.delivery.receipts import READ, Receipt
from agentstate.events import Agent
from agentstate.guards import decisions
from agentstate.store.connection import Store
from agentstate.workspace import claims as leases
from agentstate.workspace.claims import Claim

DECISIONS_SHOWN = 50
_ATTENTION = ("lost", "pending", "claimed", "sent", "seen", "acked", "expired", "gone")


@dataclass(frozen=True)
class Reach:
    """How far an entry has got with the agents that it is meant for."""

    read: int = 0
    sent: int = 0
    """Printed, with no proof yet that it arrived."""
    total: int = 0


@dataclass(frozen=True)
class Decision:
    """A row of the `decisions` view, with its caller's name."""

    caller: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class Snapshot:
    taken_at: float
    agents: list[Agent] = field(default_factory=list)
    unread: dict[str, int] = field(default_factory=dict)
    entries: list[Broadcast] = field(default_factory=list)
    reach: dict[str, Reach] = field(default_factory=dict)
    selected: Broadcast | None = None
    receipts: list[Receipt] = field(default_factory=list)
    """Of the selected entry, with those who have not read it first."""
    decisions: list[Decision] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)


def take(store: Store, selected_id: str | None) -> Snapshot:
    """The first entry is selected if that one is no longer live."""
    now = time.time()
    live = messages.live(store, now)
    selected = next((entry for entry in live if entry.id == selected_id), live[0] if live else None)
    of_selected = receipts.of_entry(store, selected, now) if selected else []
    return Snapshot(
        now,
        registry.running(store),
        receipts.unread(store, now),
        live,
        _reach(store, now),
        selected,
        sorted(of_selected, key=lambda receipt: _ATTENTION.index(receipt.state)),
        [_decision(store, facts) for facts in decisions.recent(store, DECISIONS_SHOWN)],
        leases.live(store, now),
    )


def _reach(store: Store, now: float) -> dict[str, Reach]:
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for entry_id, state, number in store.rows(
        "SELECT id, state, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
        " WHERE live_until > ? GROUP BY id, state",
        now,
    ):
        states[entry_id][state] = number
    return {
        entry_id: Reach(sum(counts[state] for state in READ), counts["sent"], counts.total())
        for entry_id, counts in states.items()
    }


def _decision(store: Store, facts: dict[str, Any]) -> Decision:
    key = facts["agent_id"] or facts["session_id"]
    agent = registry.get(store, key)
    return Decision(registry.label(agent) if agent else key[:8], facts)
