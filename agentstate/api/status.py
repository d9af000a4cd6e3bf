"""`State`: the whole home at a glance."""

import time
from collections import Counter
from typing import Any

from agentstate.agents import registry, tree
from agentstate.api import status_line
from agentstate.api.guards import Decision, GuardMethods
from agentstate.api.service import reader, text
from agentstate.base import log
from agentstate.base.files import size_of
from agentstate.base.record import Record
from agentstate.base.times import DAY, iso, moment
from agentstate.brain import sources
from agentstate.broadcasts import messages, replies
from agentstate.broadcasts.messages import Broadcast
from agentstate.calls import table
from agentstate.claims import claims
from agentstate.claims.claims import Claim
from agentstate.delivery import receipts
from agentstate.delivery.receipts import READ, Receipt
from agentstate.events import Agent
from agentstate.extensions import breakers
from agentstate.hook import deferred
from agentstate.journal import changes
from agentstate.journal.changes import Change
from agentstate.locks import locks
from agentstate.locks.locks import Lock
from agentstate.relay import status as relay
from agentstate.store.connection import SCHEMA_VERSION

_UNREAD_FIRST = ("lost", "pending", "claimed", "sent", "seen", "acked", "expired", "gone")
_RECENT_CALLS = 20
_ANSWERED = (
    "SELECT reply_to FROM broadcasts"
    " WHERE live_until > ? AND reply_to NOT NULL AND sender_kind = 'operator'"
)


class Reach(Record):
    """How far a broadcast has got with the agents that it is meant for."""

    read: int = 0
    sent: int = 0
    """How many were sent it, with no proof yet that it arrived."""
    total: int = 0


class Snapshot(Record):
    """Everything that `agentstate watch` shows."""

    taken_at: float
    agents: list[Agent]
    unread: dict[str, int]
    broadcasts: list[Broadcast]
    reach: dict[str, Reach]
    selected: Broadcast | None
    receipts: list[Receipt]
    """The selected broadcast's receipts, with the unread ones first."""
    decisions: list[Decision]
    claims: list[Claim]
    inbox: list[Broadcast]
    """What is meant for the person, oldest first."""
    answered: frozenset[str] = frozenset()
    """The ids of those messages to which the person has replied."""
    locks: tuple[Lock, ...] = ()


class RecentCall(Record):
    summary: str
    state: str
    """As in the view `calls`."""
    started_at: float


class Details(Record):
    """What `agentstate watch` shows of the selected agent."""

    agent: Agent
    calls: list[RecentCall]
    """Oldest first."""
    changes: list[Change]
    """Its session's uncommitted files, as of the last look."""
    prompt: str | None
    """The id of its oldest open prompt."""


class StatusMethods(GuardMethods):
    @reader
    def status(self) -> dict[str, Any]:
        """Counts of agents and deliveries, and what is failing: what `status --json` prints."""
        self.refresh()
        store, now = self._store, time.time()
        agents, unread = registry.running(store), receipts.unread(store, now)
        working = sum(agent.status == "working" for agent in agents)
        size = size_of(store.path) + size_of(f"{store.path}-wal")
        return {
            "home": store.home,
            "database": {"path": store.path, "bytes": size, "schema": SCHEMA_VERSION},
            "agents": {"running": len(agents), "working": working, "idle": len(agents) - working},
            "waiting": dict(Counter(agent.needs for agent in tree.waiting(agents))),
            "questions": status_line.open_questions(store, now),
            "live_entries": len(messages.live(store, now)),
            "deliveries": {
                "pending": sum(unread.get(agent.key, 0) for agent in agents),
                "lost": sum(states["lost"] for states in self._states(now).values()),
            },
            "open_breakers": [
                _facts(each, "name source project failures last_error")
                | {"retry_at": iso(each.open_until)}
                for each in breakers.open_now(store, now)
            ],
            "feeds": [
                _facts(each, "name entries last_error")
                | {"last_success_at": moment(each.last_success_at)}
                for each in sources.statuses(store, now)
            ],
            "relay": _relay_facts(relay.read(store, now)),
            "recent_errors": len(log.recent(store.home, now - DAY)),
        }

    def status_line(self) -> str:
        """One short line for a status bar: who needs you, and how many are working."""
        return status_line.line(self._store)

    @reader
    def snapshot(self, broadcast_id: str | None = None) -> Snapshot:
        """What is live, with the receipts of one broadcast: this one, or else the first.

        It only reads, so it never waits for the write lock. Call `refresh` now and then.
        """
        store, now = self._store, time.time()
        live = [each for each in messages.live(store, now) if each.to != ("operator",)]
        selected = next(
            (each for each in live if each.id == broadcast_id), live[0] if live else None
        )
        of_selected = receipts.of_broadcast(store, selected, now) if selected else []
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
            replies.for_operator(store, now),
            frozenset(store.column(_ANSWERED, now)),
            tuple(locks.current(store)),
        )

    def revision(self) -> tuple[int, int]:
        """A value that changes when another process or `State` stores something. It is cheap."""
        return self._store.value("PRAGMA data_version"), len(deferred.backlog(self._store.home))

    @reader
    def details(self, agent: str) -> Details:
        """One agent's recent calls and changed files. Only the person may ask. It runs no git."""
        self._refuse_agents("only the user can see an agent's calls: use a terminal of your own")
        store = self._store
        found = registry.get(store, text(agent, "the agent")) or self._find_agent(agent)
        calls = table.recent(store, found.key, _RECENT_CALLS)
        waiting = (
            each for each in table.unfinished(store, found.key) if each.state == table.WAITING
        )
        return Details(
            found,
            [RecentCall(each.summary or each.tool, each.state, each.started_at) for each in calls],
            changes.of_terminal(store, found),
            next((each.prompt for each in waiting), None),
        )

    def _states(self, now: float) -> dict[str, Counter[str]]:
        return {each: Counter(states) for each, states in receipts.counts(self._store, now).items()}


def _facts(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def _relay_facts(status: relay.RelayStatus | None) -> dict[str, Any] | None:
    if status is None:
        return None
    peers = [{**peer.as_dict(), "last_heard": iso(peer.last_heard)} for peer in status.peers]
    names = "running connected host server outbox lag skipped last_skipped skew warning"
    renamed = {"last_contact": moment(status.contact_at), "last_error": status.error}
    return {**_facts(status, names), **renamed, "peers": peers}
