"""The `broadcasts` table, read as `Broadcast` records."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.store.connection import Store

RANK = (
    "CASE severity WHEN 'nuclear' THEN 0 WHEN 'critical' THEN 1 WHEN 'alert' THEN 2"
    " WHEN 'warning' THEN 3 WHEN 'info' THEN 4 ELSE 5 END"
)
ORDER = f"{RANK}, sender_kind = 'feed', priority DESC, created_at, b.rowid"
"""The order of delivery, for a query that calls the table `b`."""


class Broadcast(Record):
    """A broadcast. Times are seconds since the epoch."""

    id: str
    message: str
    severity: str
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


def speaker(entry: Broadcast) -> str:
    """The sender, and its machine if that is another."""
    return entry.sender + (f" on {entry.origin}" if entry.origin else "")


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
    """The last entry that was published by anyone but a feed."""
    return next(iter(select(store, "sender_kind != 'feed' ORDER BY rowid DESC LIMIT 1")), None)


def get(store: Store, entry_id: str) -> Broadcast:
    """The entry with this id, or the only one whose id starts with these four or more letters."""
    wanted = encodable(entry_id.strip().lower())
    found = select(store, "id = ?", wanted)
    if not found and len(wanted) >= 4:
        found = select(store, "id > ?1 AND id < ?1 || '~' LIMIT 2", wanted)
    if len(found) > 1:
        raise InputError(f"several entries start with {wanted!r}: give more of the id")
    if not found:
        raise InputError(f"no entry has the id {entry_id[:40]!r}: see `agentstate list`")
    return found[0]
