"""The `inboxes`, `deliveries` and `pieces` tables. No other module writes them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.events import Agent
    from agentstate.store.connection import Store

    Pair = tuple[str, str]
    """An agent's key and a broadcast's id."""

DUE = "state = 'pending' AND allowance IS NOT 'over'"
REMINDABLE = (
    "broadcasts b CROSS JOIN deliveries ON agent = ? AND broadcast = id"
    " WHERE persistent AND sender_kind != 'feed' AND live_until > ?"
    " AND state IN ('sent', 'seen') AND abs(? - shown_at) >= ?"
)
"""Takes an agent, the time twice, and an interval."""


def signature(agent: Agent, channels: tuple[str, ...], host: str) -> str:
    """Everything about an agent that decides what it gets. A change calls for addressing anew."""
    place = f"{agent.name}@{agent.team}" if agent.kind == "teammate" and agent.team else ""
    facts = (agent.session_id, agent.agent_type, agent.team, agent.running_since, channels, host)
    return f"{place}\n{agent.kind} {facts}"


def addressed_as(store: Store, key: str) -> str | None:
    found: str | None = store.value("SELECT addressed_as FROM inboxes WHERE agent = ?", key)
    return found


def has_unseen(store: Store, key: str) -> bool:
    query = f"SELECT 1 FROM deliveries INDEXED BY deliveries_due WHERE agent = ? AND {DUE} LIMIT 1"
    return bool(store.value(query, key))


def has_reminders(store: Store, key: str, interval: float, now: float) -> bool:
    return bool(store.value(f"SELECT 1 FROM {REMINDABLE} LIMIT 1", key, now, now, interval))


def save_inbox(store: Store, key: str, signature: str, channels: tuple[str, ...]) -> None:
    store.execute(
        "INSERT INTO inboxes (agent, addressed_as, channels) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (agent) DO UPDATE SET addressed_as = ?2, channels = ?3",
        *(key, signature, "\n".join(channels)),
    )


def reset_inboxes(store: Store) -> None:
    """After a repair or an import: make each agent's next hook work out afresh what it is owed."""
    store.execute("UPDATE inboxes SET addressed_as = ''")


def set_feed_use(store: Store, key: str, used: int, *, told: bool) -> None:
    store.execute(
        "UPDATE inboxes SET feed_bytes = ?, feed_cut = ? WHERE agent = ?", used, told, key
    )


def add(store: Store, pairs: Iterable[Pair]) -> int:
    """Make each pair pending, unless that agent has had the broadcast. Returns how many changed."""
    return store.execute_many(
        "INSERT INTO deliveries (agent, broadcast) VALUES (?, ?) ON CONFLICT (agent, broadcast)"
        " DO UPDATE SET state = 'pending' WHERE state = 'expired'",
        pairs,
    )


def expect(store: Store, pairs: Iterable[Pair]) -> None:
    """List agents of other machines as pending, unless their machine has already reported."""
    store.execute_many("INSERT OR IGNORE INTO deliveries (agent, broadcast) VALUES (?, ?)", pairs)


def remove(store: Store, pairs: Iterable[Pair]) -> None:
    store.execute_many("DELETE FROM deliveries WHERE agent = ? AND broadcast = ?", pairs)


def update(store: Store, pairs: Iterable[Pair], **columns: object) -> None:
    store.execute_many(
        f"UPDATE deliveries SET {', '.join(f'{name} = ?' for name in columns)}"
        " WHERE agent = ? AND broadcast = ?",
        [(*columns.values(), *pair) for pair in pairs],
    )


def set_progress(store: Store, pair: Pair, state: str, *, printed: bool) -> None:
    """`printed` says whether any part of the broadcast has gone out."""
    store.execute(
        "UPDATE deliveries SET state = ?, sent_at = CASE WHEN ? THEN ifnull(sent_at, shown_at) END"
        " WHERE agent = ? AND broadcast = ?",
        *(state, printed, *pair),
    )


def acknowledge(store: Store, pairs: Iterable[Pair], now: float) -> None:
    store.execute_many(
        "UPDATE deliveries SET acked_at = ifnull(acked_at, ?),"
        " state = CASE WHEN state IN ('sent', 'seen') THEN 'acked' ELSE state END"
        " WHERE agent = ? AND broadcast = ?",
        [(now, *pair) for pair in pairs],
    )


def add_piece(store: Store, pair: Pair, token: str, start: int, stop: int, now: float) -> None:
    """Note that an injection carries this range of a broadcast's characters."""
    store.execute("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", *pair, token, start, stop)
    update(store, [pair], shown_at=now)


def copy_progress(store: Store, pair: Pair, duplicate_id: str) -> None:
    """Count what an agent was sent of a duplicate toward this pair, so that it reads them once."""
    key, broadcast_id = pair
    earlier = store.row(
        "SELECT state, allowance, sent_at, shown_at, acked_at FROM deliveries"
        " WHERE agent = ? AND broadcast = ? AND shown_at NOT NULL AND state != 'lost'",
        *(key, duplicate_id),
    )
    if earlier:
        store.execute(
            "UPDATE deliveries SET state = ?, allowance = ?, sent_at = ?, shown_at = ?,"
            " acked_at = ? WHERE agent = ? AND broadcast = ?",
            *(*earlier, *pair),
        )
        store.execute(
            "INSERT OR IGNORE INTO pieces SELECT agent, ?, token, start, stop FROM pieces"
            " WHERE agent = ? AND broadcast = ?",
            *(broadcast_id, key, duplicate_id),
        )


def save_reported(
    store: Store, pair: Pair, state: str, sent_at: float | None, acked_at: float | None
) -> None:
    """Store a receipt as the agent's own machine reports it."""
    store.execute(
        "INSERT INTO deliveries (agent, broadcast, state, sent_at, acked_at)"
        " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (agent, broadcast)"
        " DO UPDATE SET state = ?3, sent_at = ?4, acked_at = ?5",
        *(*pair, state, sent_at, acked_at),
    )


def save_imported(
    store: Store, pair: Pair, state: str, sent_at: float, shown_at: float, acked_at: float | None
) -> bool:
    """Store a receipt from elsewhere, unless ours has got as far. Returns whether it changed."""
    changed = store.execute(
        "INSERT INTO deliveries (agent, broadcast, state, sent_at, shown_at, acked_at)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (agent, broadcast) DO UPDATE"
        " SET state = ?3, sent_at = ?4, shown_at = ?5, acked_at = ?6"
        " WHERE state IN ('pending', 'expired') OR (?3 = 'acked' AND state != 'acked')",
        *(*pair, state, sent_at, shown_at, acked_at),
    )
    return bool(changed)


def start_over(store: Store, condition: str, *parameters: object) -> None:
    """Make the deliveries that match a condition on `agent` and `broadcast` unseen again."""
    store.execute(f"DELETE FROM pieces WHERE {condition}", *parameters)
    store.execute(
        "UPDATE deliveries SET state = 'pending', allowance = NULL, sent_at = NULL,"
        f" shown_at = NULL, acked_at = NULL WHERE {condition}",
        *parameters,
    )
