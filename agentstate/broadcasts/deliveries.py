"""The `inboxes`, `deliveries` and `pieces` tables. No other module writes them."""

from __future__ import annotations

from agentstate.base.hints import TYPE_CHECKING, Iterable, Mapping
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.broadcasts.audience import Inbox

Pair = tuple[str, str]
"""An agent's key and a broadcast's id."""


def wrap(addresses: Iterable[str]) -> str:
    """The `addresses` column, in which SQL can search for any one between two newlines."""
    return "\n".join(("", *addresses, ""))


def open_inbox(store: Store, inbox: Inbox) -> None:
    store.execute(
        "INSERT INTO inboxes (agent, addressed_as, addresses, channels, opened_at, opened_after)"
        " VALUES (?1, '', ?2, ?3, ?4, ?5) ON CONFLICT (agent) DO UPDATE SET addresses = ?2,"
        " channels = ?3, opened_at = ?4, opened_after = ?5, closed_after = NULL, checked = -1,"
        " weighed = -1",
        inbox.key,
        wrap(inbox.addresses),
        "\n".join(inbox.channels),
        inbox.opened_at,
        inbox.opened_after,
    )


def close_inboxes(store: Store, keys: Iterable[str], last_serial: int) -> None:
    rows = [(last_serial, key) for key in keys]
    store.execute_many("UPDATE inboxes SET closed_after = ? WHERE agent = ?", rows)


def update_inbox(store: Store, key: str, **columns: object) -> None:
    store.execute(
        f"UPDATE inboxes SET {', '.join(f'{name} = ?' for name in columns)} WHERE agent = ?",
        *columns.values(),
        key,
    )


def reset_inboxes(store: Store) -> None:
    """Make each agent's next hook look at everything that is live, as if for the first time."""
    store.execute("UPDATE inboxes SET checked = -1, weighed = -1")


def add(store: Store, pairs: Iterable[Pair]) -> int:
    """Make each pair pending, unless that agent has had the broadcast. Returns how many changed."""
    return store.execute_many(
        "INSERT INTO deliveries (agent, broadcast) VALUES (?, ?) ON CONFLICT (agent, broadcast)"
        " DO UPDATE SET state = 'pending' WHERE state = 'expired'",
        pairs,
    )


def revive(store: Store, broadcast_id: str) -> None:
    query = "UPDATE deliveries SET state = 'pending' WHERE broadcast = ? AND state = 'expired'"
    store.execute(query, broadcast_id)


def expect(store: Store, pairs: Iterable[Pair]) -> None:
    """Give each pair a pending row, unless it has a row."""
    store.execute_many("INSERT OR IGNORE INTO deliveries (agent, broadcast) VALUES (?, ?)", pairs)


def remove(store: Store, pairs: Iterable[Pair]) -> None:
    store.execute_many("DELETE FROM deliveries WHERE agent = ? AND broadcast = ?", pairs)


def update(store: Store, pairs: Iterable[Pair], **columns: object) -> None:
    store.execute_many(
        f"UPDATE deliveries SET {', '.join(f'{name} = ?' for name in columns)}"
        " WHERE agent = ? AND broadcast = ?",
        [(*columns.values(), *pair) for pair in pairs],
    )


def set_progress(store: Store, progress: Iterable[tuple[Pair, str, bool]]) -> None:
    """Each pair comes with its state, and whether any part of the broadcast has gone out.

    Proof can come long after the fact, so the time of seeing is taken to be that of sending.
    """
    store.execute_many(
        "UPDATE deliveries SET state = ?, sent_at = CASE WHEN ? THEN ifnull(sent_at, shown_at) END,"
        " seen_at = CASE WHEN ? THEN coalesce(seen_at, sent_at, shown_at) ELSE seen_at END"
        " WHERE agent = ? AND broadcast = ?",
        [(state, is_out, state in ("seen", "acked"), *pair) for pair, state, is_out in progress],
    )


def acknowledge(store: Store, pairs: Iterable[Pair], now: float) -> None:
    store.execute_many(
        "UPDATE deliveries SET acked_at = ifnull(acked_at, ?),"
        " state = CASE WHEN state IN ('sent', 'seen') THEN 'acked' ELSE state END"
        " WHERE agent = ? AND broadcast = ?",
        [(now, *pair) for pair in pairs],
    )


def add_pieces(
    store: Store, key: str, token: str, ranges: Mapping[str, tuple[int, int]], now: float
) -> None:
    """Note the range of each broadcast's characters that an injection carries."""
    store.execute_many(
        "INSERT INTO deliveries (agent, broadcast, shown_at) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (agent, broadcast) DO UPDATE SET shown_at = ?3",
        [(key, broadcast_id, now) for broadcast_id in ranges],
    )
    store.execute_many(
        "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)",
        [(key, broadcast_id, token, *carried) for broadcast_id, carried in ranges.items()],
    )


def copy_progress(store: Store, pair: Pair, earlier: Pair) -> bool:
    """Count what was sent for an earlier pair toward this one, unless it has had some itself."""
    copied = store.execute(
        "INSERT INTO deliveries (agent, broadcast, state, allowance, sent_at, shown_at, acked_at)"
        " SELECT ?, ?, state, allowance, sent_at, shown_at, acked_at FROM deliveries"
        " WHERE agent = ? AND broadcast = ? AND shown_at NOT NULL AND state != 'lost'"
        " ON CONFLICT (agent, broadcast) DO UPDATE SET (state, allowance, sent_at, shown_at,"
        " acked_at) = (excluded.state, excluded.allowance, excluded.sent_at, excluded.shown_at,"
        " excluded.acked_at) WHERE shown_at IS NULL AND state = 'pending'",
        *pair,
        *earlier,
    )
    if copied:
        store.execute(
            "INSERT OR IGNORE INTO pieces SELECT ?, ?, token, start, stop FROM pieces"
            " WHERE agent = ? AND broadcast = ?",
            *pair,
            *earlier,
        )
    return bool(copied)


def save_reported(
    store: Store, pair: Pair, state: str, sent_at: float | None, acked_at: float | None
) -> None:
    """Store a receipt as the agent's own machine reports it."""
    store.execute(
        "INSERT INTO deliveries (agent, broadcast, state, sent_at, acked_at, seen_at)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (agent, broadcast)"
        " DO UPDATE SET state = ?3, sent_at = ?4, acked_at = ?5, seen_at = ifnull(seen_at, ?6)",
        *pair,
        state,
        sent_at,
        acked_at,
        sent_at if state in ("seen", "acked") else None,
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
        *pair,
        state,
        sent_at,
        shown_at,
        acked_at,
    )
    return bool(changed)


def start_over(store: Store, pairs: list[Pair]) -> None:
    """Make these deliveries unseen again."""
    store.execute_many("DELETE FROM pieces WHERE agent = ? AND broadcast = ?", pairs)
    update(
        store, pairs, state="pending", allowance=None, sent_at=None, shown_at=None, acked_at=None
    )
