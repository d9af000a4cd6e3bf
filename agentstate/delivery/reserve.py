"""Choosing what an agent reads next, and claiming it, in one transaction."""

from __future__ import annotations

import time

from agentstate.base.files import size_of
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.broadcasts.messages import ORDER, RANK
from agentstate.delivery import inbox, injections
from agentstate.delivery.render import Item, pack
from agentstate.settings import SEVERITIES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.base.text import Budget
    from agentstate.store.connection import Store

_PENDING = (
    "deliveries INDEXED BY deliveries_due CROSS JOIN broadcasts b ON id = broadcast"
    f" WHERE agent = ? AND {inbox.DUE}"
)


class Request(Record):
    """What one event may carry to one agent."""

    key: str
    event: str
    room: Budget
    transcript: str | None = None
    feed_allowance: int = 0
    reminder_interval: float | None = None
    """None for no reminders."""
    least_severity: str | None = None
    """If set, only persistent entries this serious are carried, and again on every call."""


class Reservation(Record):
    token: str
    text: str


def reserve(store: Store, request: Request, now: float) -> Reservation | None:
    """Of any number of hooks that race for an agent, one gets each entry."""
    with store.write():
        unseen = _unseen(store, request, now)
        items = _items(store, request.key, unseen, _reminders(store, request, now))
        token = new_id()
        text, carried = pack(items, len(unseen), request.room, token, now)
        if not carried:
            return None
        store.execute(
            "INSERT INTO injections VALUES (?, ?, ?, 'claimed', 1, ?, ?, ?, ?)",
            *(token, request.key, request.event, now, time.monotonic(), request.transcript),
            size_of(request.transcript or ""),
        )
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
            f" AND (state IN ('sent', 'seen') OR {inbox.DUE}) LIMIT 1",
            *(key, now),
        )
    )


def _serious(least_severity: str | None) -> str:
    if least_severity is None:
        return "1"
    return f"persistent AND {RANK} <= {SEVERITIES.index(least_severity)}"


def _unseen(store: Store, request: Request, now: float) -> list[str]:
    """Pending entries in the order of delivery, one of each set of twins."""
    query = (
        "SELECT id, sender || content_hash, live_until > ?, metered AND allowance IS NULL"
        f" FROM {_PENDING} AND {_serious(request.least_severity)} ORDER BY {ORDER}"
    )
    rows = store.rows(query, now, request.key)
    if ended := [(request.key, entry_id) for entry_id, _, live, _ in rows if not live]:
        store.execute_many(
            "UPDATE deliveries SET state = 'expired' WHERE agent = ? AND broadcast = ?", ended
        )
    unweighed = [entry_id for entry_id, _, live, metered in rows if live and metered]
    if unweighed and request.feed_allowance:
        from agentstate.delivery.allowance import weigh

        weigh(store, request.key, unweighed, request.feed_allowance, now)
        rows = store.rows(query, now, request.key)
    return _distinct([(entry_id, content) for entry_id, content, live, _ in rows if live])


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
            f"SELECT {columns} FROM {inbox.REMINDABLE} ORDER BY {ORDER}",
            *(request.key, now, now, request.reminder_interval),
        )
    else:
        rows = []
    return _distinct(rows)


def _distinct(rows: list[tuple[str, str]]) -> list[str]:
    first: dict[str, str] = {}
    for entry_id, content in rows:
        first.setdefault(content, entry_id)
    return list(first.values())


def _items(store: Store, key: str, unseen: list[str], reminders: list[str]) -> Iterator[Item]:
    """Bodies are read one at a time, so that a long backlog costs no more than a short one."""
    query = f"SELECT {', '.join(Item._fields[2:])} FROM broadcasts WHERE id = ?"
    for entry_id in unseen:
        row = store.row(query, entry_id)
        gap = injections.first_gap(injections.pieces_of(store, key, entry_id), len(row[1]))
        yield Item(*(gap or (0, len(row[1]))), *row)
    for entry_id in reminders:
        yield Item(0, 0, *store.row(query, entry_id))


def _record(store: Store, key: str, token: str, item: Item, now: float) -> None:
    """Note a stretch against its entry, and against any twin that the agent is owed as well."""
    for entry_id in store.column(
        "SELECT twin.id FROM broadcasts b CROSS JOIN broadcasts twin USING (content_hash, sender)"
        " CROSS JOIN deliveries ON agent = ? AND broadcast = twin.id"
        " WHERE b.id = ? AND twin.live_until > ? AND (state = 'pending') = ?",
        *(key, item.id, now, not item.is_reminder),
    ):
        store.execute(
            "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)",
            *(key, entry_id, token, item.start, item.stop),
        )
        store.execute(
            "UPDATE deliveries SET shown_at = ? WHERE agent = ? AND broadcast = ?",
            *(now, key, entry_id),
        )
