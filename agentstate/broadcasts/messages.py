"""The `broadcasts` table, read as `Broadcast` records. No other module writes it."""

from __future__ import annotations

from agentstate.base import startup
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from agentstate.events import Severity
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.broadcasts.drafts import Draft
    from agentstate.store.connection import Store

RANK = (
    "CASE severity WHEN 'nuclear' THEN 0 WHEN 'critical' THEN 1 WHEN 'alert' THEN 2"
    " WHEN 'warning' THEN 3 WHEN 'info' THEN 4 ELSE 5 END"
)
ORDER = f"{RANK}, sender_kind = 'feed', priority DESC, created_at, b.rowid"
"""The order of delivery, for a query that calls the table `b`."""
_PRUNE_STEP = 20
"""Fewer than for other tables, since each broadcast takes its receipts with it."""


class Broadcast(Record):
    """A broadcast. Times are seconds since the epoch."""

    id: str
    message: str
    severity: Severity
    channel: str | None
    content_hash: str
    created_at: float
    expires_at: float | None
    """None if it lasts until retracted."""
    withdrawn_at: float | None
    sender: str
    """As recipients are told it, such as `the operator`."""
    source: str | None
    key: str | None
    origin: str | None
    """The machine it was published on, or None for this one."""
    persistent: bool
    to: tuple[str, ...]
    holds: tuple[str, ...]

    def is_live(self, now: float) -> bool:
        return self.withdrawn_at is None and (self.expires_at is None or self.expires_at > now)


def speaker(broadcast: Broadcast) -> str:
    """The sender, and its machine if that is another."""
    return broadcast.sender + (f" on {broadcast.origin}" if broadcast.origin else "")


def lines(text: str | None) -> tuple[str, ...]:
    """The items of a column that holds one a line."""
    return tuple(text.split("\n")) if text else ()


def select(store: Store, condition: str, *parameters: object) -> list[Broadcast]:
    rows = store.rows(
        "SELECT persistent, audience, holds, id, message, severity, channel, content_hash,"
        " created_at, expires_at, withdrawn_at, sender_name, source, key, origin"
        f" FROM broadcasts b WHERE sender_kind != 'notice' AND {condition}",
        *parameters,
    )
    found = []
    for persistent, audience, holds, *fields in rows:
        fields += (bool(persistent), lines(audience), lines(holds))
        found.append(Broadcast(*fields))
    return found


def live(store: Store, now: float, channel: str | None = None) -> list[Broadcast]:
    """In the order of delivery."""
    return select(
        store, f"live_until > ?1 AND (?2 IS NULL OR channel = ?2) ORDER BY {ORDER}", now, channel
    )


def latest(store: Store) -> Broadcast | None:
    """The last broadcast that was published by anyone but a feed."""
    return next(iter(select(store, "sender_kind != 'feed' ORDER BY rowid DESC LIMIT 1")), None)


def get(store: Store, broadcast_id: str) -> Broadcast:
    """The broadcast with this id, or the only one that starts with its 4 or more letters."""
    wanted = encodable(broadcast_id.strip().lower())
    found = select(store, "id = ?", wanted)
    if not found and len(wanted) >= 4:
        found = select(store, "id > ?1 AND id < ?1 || '~' LIMIT 2", wanted)
    if len(found) > 1:
        raise InputError(f"several broadcasts start with {wanted!r}: give more of the id")
    if not found:
        raise InputError(f"no broadcast has the id {broadcast_id[:40]!r}: see `agentstate list`")
    return found[0]


def insert(store: Store, draft: Draft, now: float, broadcast_id: str | None = None) -> str:
    """Store a broadcast, addressed to nobody yet, and return its id."""
    from agentstate.base.ids import new_id

    while broadcast_id is None:
        candidate = new_id()
        if not store.value("SELECT 1 FROM broadcasts WHERE id = ?", candidate):
            broadcast_id = candidate
    text = draft.text(broadcast_id)
    columns = {
        **options(draft),
        "id": broadcast_id,
        "severity": draft.severity,
        "channel": draft.channel,
        "sender": draft.sender.id,
        "sender_kind": draft.sender.kind,
        "content_hash": draft.content_hash,
        "origin": draft.origin,
        "created_at": now,
        "length": len(text),
        "text": text,
        "message": draft.message,
    }
    store.execute(
        f"INSERT INTO broadcasts ({', '.join(columns)}) VALUES (?{', ?' * (len(columns) - 1)})",
        *columns.values(),
    )
    return broadcast_id


def options(draft: Draft) -> dict[str, object]:
    """The columns that may change while a broadcast keeps its id."""
    return {
        "audience": "\n".join(draft.to),
        "fixed_at": draft.fixed_at,
        "expires_at": draft.expires_at,
        "persistent": draft.persistent,
        "priority": draft.priority,
        "sender_name": draft.sender.name,
        "source": draft.source,
        "key": draft.key,
        "holds": "\n".join(draft.holds) or None,
        "wake": draft.wake,
        "metered": draft.metered,
        "local": draft.local,
    }


def update(store: Store, broadcast_id: str, **columns: object) -> None:
    store.execute(
        f"UPDATE broadcasts SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?",
        *(*columns.values(), broadcast_id),
    )


def withdraw(store: Store, broadcast_id: str, how: str, now: float) -> None:
    """End a broadcast as `retracted`, `replaced` or `removed` (from its feed). Nobody is told.

    One that has expired needs this too, or a clock that stepped back would revive it. It keeps the
    end that it had.
    """
    store.execute(
        "UPDATE broadcasts SET withdrawn_at = min(?1, ifnull(expires_at, ?1)), withdrawn_as = ?2"
        " WHERE id = ?3",
        *(now, how, broadcast_id),
    )


def expire(store: Store, broadcast_ids: Iterable[str], at: float) -> None:
    """Bring their end forward to `at`. Unlike a withdrawal, this can be undone."""
    store.execute_many(
        "UPDATE broadcasts SET expires_at = ?1 WHERE id = ?2 AND live_until > ?1",
        [(at, broadcast_id) for broadcast_id in broadcast_ids],
    )


def prune(store: Store, before: float) -> None:
    for ended in ("live_until > 0 AND live_until < ?", "live_until = 0 AND withdrawn_at < ?"):
        store.execute(
            "DELETE FROM broadcasts WHERE rowid IN"
            f" (SELECT rowid FROM broadcasts WHERE {ended} LIMIT {_PRUNE_STEP})",
            before,
        )
