"""Choosing what an agent reads next, and reserving it, in one transaction."""

from __future__ import annotations

from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.base.times import DAY
from agentstate.broadcasts import deliveries
from agentstate.broadcasts.messages import ORDER, RANK
from agentstate.delivery import injections
from agentstate.delivery.render import Item, pack
from agentstate.settings import SEVERITIES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.base.text import Budget
    from agentstate.store.connection import Store

_FRAMING_BYTES = 100
_PENDING = (
    "deliveries INDEXED BY deliveries_due CROSS JOIN broadcasts b ON id = broadcast"
    f" WHERE agent = ? AND {deliveries.DUE}"
)


class Request(Record):
    """What one event may carry to one agent."""

    key: str
    event: str
    budget: Budget
    transcript: str | None = None
    feed_allowance: int = 0
    reminder_interval: float | None = None
    """None for no reminders."""
    least_severity: str | None = None
    """If set, only persistent broadcasts this serious are carried, and again on every call."""


class Reservation(Record):
    token: str
    text: str


def reserve(store: Store, request: Request, now: float) -> Reservation | None:
    """Of any number of hooks that race for an agent, one gets each broadcast."""
    with store.write():
        unseen = _unseen(store, request, now)
        items = _items(store, request.key, unseen, _reminders(store, request, now))
        token = new_id()
        text, carried = pack(items, len(unseen), request.budget, token, now)
        if not carried:
            return None
        injections.add(store, token, request.key, request.event, request.transcript, now)
        for item in carried:
            _record(store, request.key, token, item, now)
        injections.restate(store, token)
    return Reservation(token, text)


def has_repeats(store: Store, key: str, least_severity: str, now: float) -> bool:
    """Whether a request with this `least_severity` would carry anything."""
    return bool(
        store.value(
            "SELECT 1 FROM broadcasts b CROSS JOIN deliveries ON agent = ? AND broadcast = id"
            f" WHERE live_until > ? AND {_serious(least_severity)}"
            f" AND (state IN ('sent', 'seen') OR {deliveries.DUE}) LIMIT 1",
            *(key, now),
        )
    )


def _serious(least_severity: str | None) -> str:
    if least_severity is None:
        return "1"
    return f"persistent AND {RANK} <= {SEVERITIES.index(least_severity)}"


def _unseen(store: Store, request: Request, now: float) -> list[str]:
    """Pending broadcasts in the order of delivery, one of each set of duplicates."""
    query = (
        "SELECT id, sender || content_hash, live_until > ?, metered AND allowance IS NULL"
        f" FROM {_PENDING} AND {_serious(request.least_severity)} ORDER BY {ORDER}"
    )
    rows = store.rows(query, now, request.key)
    if ended := [(request.key, broadcast_id) for broadcast_id, _, live, _ in rows if not live]:
        deliveries.update(store, ended, state="expired")
    unweighed = [broadcast_id for broadcast_id, _, live, metered in rows if live and metered]
    if unweighed and request.feed_allowance:
        _weigh(store, request.key, unweighed, request.feed_allowance, now)
        rows = store.rows(query, now, request.key)
    return _distinct([(broadcast_id, content) for broadcast_id, content, live, _ in rows if live])


def _weigh(store: Store, key: str, broadcast_ids: list[str], allowance: int, now: float) -> None:
    """Admit feed broadcasts, in order, until the agent's allowance runs out.

    The rest stay pending but are passed over until a compaction renews the allowance.
    """
    used, told = store.row("SELECT feed_bytes, feed_cut FROM inboxes WHERE agent = ?", key)
    admitted = 0
    for broadcast_id in broadcast_ids:
        size, channel = store.row(
            "SELECT length(CAST(text AS BLOB)), channel FROM broadcasts WHERE id = ?", broadcast_id
        )
        if used + size + _FRAMING_BYTES > allowance:
            if not told:
                from agentstate.broadcasts.publishing import notify

                command = f"agentstate list --channel {channel}" if channel else "agentstate list"
                text = (
                    f"The feed has more than fits here ({len(broadcast_ids) - admitted} left"
                    f" out, and later changes may be too). To see it all, run: {command}"
                )
                notify(store, [key], text, now + DAY, now)
            told = True
            break
        used += size + _FRAMING_BYTES
        admitted += 1
    pairs = [(key, broadcast_id) for broadcast_id in broadcast_ids]
    deliveries.update(store, pairs[:admitted], allowance="within")
    deliveries.update(store, pairs[admitted:], allowance="over")
    deliveries.set_feed_use(store, key, used, told=told)


def _reminders(store: Store, request: Request, now: float) -> list[str]:
    columns = "id, sender || content_hash"
    if request.least_severity:
        rows = store.rows(
            f"SELECT {columns} FROM broadcasts b CROSS JOIN deliveries ON agent = ?"
            f" AND broadcast = id WHERE live_until > ? AND {_serious(request.least_severity)}"
            f" AND state IN ('sent', 'seen') ORDER BY {ORDER}",
            *(request.key, now),
        )
    elif request.reminder_interval is not None:
        rows = store.rows(
            f"SELECT {columns} FROM {deliveries.REMINDABLE} ORDER BY {ORDER}",
            *(request.key, now, now, request.reminder_interval),
        )
    else:
        rows = []
    return _distinct(rows)


def _distinct(rows: list[tuple[str, str]]) -> list[str]:
    first: dict[str, str] = {}
    for broadcast_id, content in rows:
        first.setdefault(content, broadcast_id)
    return list(first.values())


def _items(store: Store, key: str, unseen: list[str], reminders: list[str]) -> Iterator[Item]:
    """Bodies are read one at a time, so that a long backlog costs no more than a short one."""
    query = f"SELECT {', '.join(Item._fields[2:])} FROM broadcasts WHERE id = ?"
    for broadcast_id in unseen:
        row = store.row(query, broadcast_id)
        gap = injections.first_gap(injections.pieces_of(store, key, broadcast_id), len(row[1]))
        yield Item(*(gap or (0, len(row[1]))), *row)
    for broadcast_id in reminders:
        yield Item(0, 0, *store.row(query, broadcast_id))


def _record(store: Store, key: str, token: str, item: Item, now: float) -> None:
    """Note a stretch against its broadcast, and against any duplicate that the agent is owed."""
    for broadcast_id in store.column(
        "SELECT other.id FROM broadcasts b CROSS JOIN broadcasts other USING (content_hash, sender)"
        " CROSS JOIN deliveries ON agent = ? AND broadcast = other.id"
        " WHERE b.id = ? AND other.live_until > ? AND (state = 'pending') = ?",
        *(key, item.id, now, not item.is_reminder),
    ):
        deliveries.add_piece(store, (key, broadcast_id), token, item.start, item.stop, now)
