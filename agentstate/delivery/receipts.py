"""Who has read what."""

from __future__ import annotations

from collections import Counter

from agentstate.agents import presence, registry
from agentstate.base.hints import Any, Iterator
from agentstate.base.record import Record
from agentstate.base.startup import dump_json
from agentstate.broadcasts import addressing, audience, messages
from agentstate.broadcasts.columns import MEANING, STARTED, lines
from agentstate.broadcasts.messages import Broadcast
from agentstate.delivery import injections
from agentstate.events import Agent, ReceiptState
from agentstate.store.connection import Store

READ = ("seen", "acked")
_IN_FORCE = f"live_until > ? AND {STARTED}"


class Receipt(Record):
    """How far one broadcast has got with one agent."""

    agent: Agent
    state: ReceiptState
    sent_at: float | None
    acked_at: float | None

    @property
    def session_id(self) -> str:
        return self.agent.session_id

    @property
    def agent_id(self) -> str | None:
        return self.agent.agent_id


def of_broadcast(store: Store, broadcast: Broadcast, now: float) -> list[Receipt]:
    """The same states as the `receipts` view, at a time that is passed in."""
    ends_at = broadcast.withdrawn_at or broadcast.expires_at or float("inf")
    progress: dict[str, Any] = dict.fromkeys(
        addressing.meant_by(store, broadcast.id, as_of=ends_at), ("pending", None, None)
    )
    query = "SELECT agent, state, sent_at, acked_at FROM deliveries WHERE broadcast = ?"
    progress.update((row[0], row[1:]) for row in store.rows(query, broadcast.id))
    agents = registry.select(
        store, "key IN (SELECT value FROM json_each(?))", dump_json([*progress])
    )
    found = []
    for agent in sorted(agents, key=lambda agent: agent.running_since):
        state, sent_at, acked_at = progress[agent.key]
        if state in ("pending", "expired"):
            if not agent.is_running and agent.last_seen_at < ends_at:
                state = "gone"
            elif not broadcast.is_live(now):
                state = "expired"
        found.append(Receipt(agent, state, sent_at, acked_at))
    return found


def unconfirmed(store: Store, broadcast_id: str | None = None) -> list[tuple[str, str]]:
    """The key and client of each agent with an open injection of this broadcast, or of any."""
    carrying = "broadcast = ?" if broadcast_id else f"?1 IS NULL AND {registry.RUNNING}"
    source = "deliveries JOIN conversations ON key = agent" if broadcast_id else "conversations"
    return store.rows(
        f"SELECT key, client FROM {source} WHERE {carrying}"
        " AND EXISTS (SELECT 1 FROM injections i WHERE i.agent = key AND open = 1)",
        broadcast_id,
    )


def unread(store: Store, now: float) -> dict[str, int]:
    """How many broadcasts in force each agent has yet to be sent, by key."""
    query = (
        "SELECT agent, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
        f" WHERE {_IN_FORCE} AND state = 'pending' GROUP BY agent"
    )
    found = Counter(dict(store.rows(query, now, now)))
    audiences: Counter[frozenset[str]] = Counter()
    with_rows: Counter[str] = Counter()
    for _, meant, stored in _audiences(store, _IN_FORCE, now, now):
        audiences[meant] += 1
        with_rows.update(stored)
    for meant, times in audiences.items():
        found.update(dict.fromkeys(meant, times))
    return dict(found - with_rows)


def unread_of(store: Store, key: str, now: float) -> int:
    query = (
        "SELECT count(*) FROM broadcasts CROSS JOIN deliveries ON agent = ? AND broadcast = id"
        f" WHERE {_IN_FORCE} AND state = 'pending'"
    )
    stored: int = store.value(query, key, now, now)
    return stored + len(audience.unstored(store, key, "id", _IN_FORCE, now, now))


def counts(store: Store, now: float) -> dict[str, dict[str, int]]:
    """For each live broadcast, how many of its receipts are in each state."""
    found: dict[str, dict[str, int]] = {}
    running = frozenset(store.column(f"SELECT key FROM conversations WHERE {registry.RUNNING}"))
    present: dict[frozenset[str], int] = {}
    for broadcast_id, meant, stored in _audiences(store, "live_until > ?", now):
        if meant not in present:
            present[meant] = len(meant & running)
        pending = present[meant] - len(stored & running)
        tally = {"pending": pending, "gone": len(meant) - len(stored) - pending}
        found[broadcast_id] = {state: number for state, number in tally.items() if number}
    for broadcast_id, state, number in store.rows(
        "SELECT id, CASE WHEN state IN ('pending', 'expired') AND NOT (SELECT"
        f" {registry.RUNNING} FROM conversations c WHERE c.key = agent) THEN 'gone' ELSE state END,"
        " count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
        " WHERE live_until > ? GROUP BY 1, 2",
        now,
    ):
        tally = found.setdefault(broadcast_id, {})
        tally[state] = tally.get(state, 0) + number
    return found


def _audiences(
    store: Store, condition: str, *parameters: object
) -> Iterator[tuple[str, frozenset[str], frozenset[str]]]:
    """Each broadcast's id, the agents that it is meant for, and which of those have a row."""
    rows = store.rows(
        "SELECT id, (SELECT group_concat(agent, char(10)) FROM deliveries WHERE broadcast = b.id),"
        f" {MEANING} FROM broadcasts b WHERE {condition} AND length",
        *parameters,
    )
    if rows:
        oldest = min(row[2] for row in rows)
        book = audience.read_inboxes(store, "ifnull(closed_after >= ?, 1)", oldest)
        for broadcast_id, stored, *meaning in rows:
            meant = book.meant_by(*meaning)
            yield broadcast_id, meant, meant.intersection(lines(stored))


def prune(store: Store, before: float) -> None:
    """One step of retention. A live broadcast is kept, with its receipts and their agents."""
    messages.prune(store, before)
    injections.prune(store, before)
    presence.prune(store, before, "EXISTS (SELECT 1 FROM deliveries WHERE agent = key)")
