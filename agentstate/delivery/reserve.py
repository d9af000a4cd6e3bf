"""Choosing what an agent reads next, and reserving it, in one transaction."""

from __future__ import annotations

from agentstate.base.hints import Any, Iterable, Iterator, Sequence
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.base.text import Budget
from agentstate.broadcasts import audience, deliveries, inbox, messages
from agentstate.broadcasts.columns import (
    CONTENT,
    DUE,
    ORDER,
    RANK,
    REMINDABLE,
    SPEAKER,
    STARTED,
    STORED_DUE,
    TOLD_BY_PERSON,
)
from agentstate.delivery import allowance, injections
from agentstate.delivery.render import Item, pack
from agentstate.settings import SEVERITIES
from agentstate.store.connection import Store

_METERED = f"metered AND {RANK} > {SEVERITIES.index('alert')}"
"""Anything more serious is sent whatever the allowance."""
_ITEM = {
    "expires_at": "ifnull(expires_at, ?1 + grace)",
    "speaker": SPEAKER,
    "is_told": TOLD_BY_PERSON,
    "answered": "ifnull((SELECT substr(text, 1, 200) FROM broadcasts WHERE id = b.reply_to),"
    " reply_to)",
}
_HAS_DUPLICATES = (
    "(SELECT count(*) > 1 FROM broadcasts other WHERE other.content_hash = b.content_hash"
    " AND other.sender = b.sender AND other.live_until > 0)"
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
    is_reminded: bool = True
    """Whether this agent has any event that carries reminders."""


class Reservation(Record):
    token: str
    text: str
    told: str = ""
    """What the person has told this agent, if the text holds any of that."""


class _Waiting(Record):
    """A broadcast that an agent has yet to be sent."""

    id: str
    content: str
    is_carried: bool
    """Whether this request may carry it."""
    is_metered: bool
    """Whether it has yet to be weighed against the feed allowance."""
    is_stored: bool


def reserve(store: Store, request: Request, now: float) -> Reservation | None:
    """Of any number of hooks that race for an agent, one gets each broadcast."""
    with store.write():
        waiting = _waiting(store, request, now)
        unseen = _grouped((each.id, each.content) for each in waiting if each.is_carried)
        reminders = _grouped(_reminders(store, request, now))
        stored = {each.id for each in waiting if each.is_stored}
        items = _items(
            store, request.key, {each: each in stored for each in unseen}, list(reminders), now
        )
        token = new_id()
        text, carried = pack(
            items, len(unseen), request.budget, token, now, is_reminded=request.is_reminded
        )
        sent = {each for item in carried for each in unseen.get(item.id, ())}
        if all(each.is_stored or each.id in sent for each in waiting):
            deliveries.update_inbox(store, request.key, checked=inbox.last_serial(store))
        if not carried:
            return None
        injections.add(store, token, request.key, request.event, request.transcript, now)
        ranges = {
            broadcast_id: (item.start, item.stop)
            for item in carried
            for broadcast_id in (reminders if item.is_reminder else unseen)[item.id]
        }
        deliveries.add_pieces(store, request.key, token, ranges, now)
        _start_graces(store, token, now)
        injections.restate(store, token)
    return Reservation(token, text, " ".join(item.text for item in carried if item.is_told))


def _start_graces(store: Store, token: str, now: float) -> None:
    query = "SELECT id FROM pieces JOIN broadcasts ON id = broadcast WHERE token = ? AND grace"
    for broadcast_id in store.column(query, token):
        messages.start_grace(store, broadcast_id, now)


def has_repeats(store: Store, key: str, least_severity: str, now: float) -> bool:
    """Whether a request with this `least_severity` may carry anything."""
    serious = f"live_until > ? AND {STARTED} AND {_serious(least_severity)}"
    return bool(
        store.value(
            "SELECT 1 FROM broadcasts b CROSS JOIN deliveries ON agent = ? AND broadcast = id"
            f" WHERE {serious} AND (state IN ('sent', 'seen') OR {DUE}) LIMIT 1",
            key,
            now,
            now,
        )
        or audience.unstored(store, key, "id", serious, now, now)
    )


def _serious(least_severity: str | None) -> str:
    if least_severity is None:
        return "1"
    return f"persistent AND {RANK} <= {SEVERITIES.index(least_severity)}"


def _waiting(store: Store, request: Request, now: float) -> list[_Waiting]:
    """What the agent is owed and has the allowance for, in the order of delivery."""
    key = request.key
    columns = f"{ORDER.replace('priority DESC', '-priority')}, id, {CONTENT}"
    columns += f", {_serious(request.least_severity)}"
    derived = [(*row, False) for row in _derived(store, key, columns, now)]
    _set_aside_ended(store, key, now)
    stored = store.rows(
        f"SELECT {columns}, {_METERED} AND allowance IS NULL, 1 FROM {STORED_DUE}", key, now
    )
    rows: list[Any] = sorted(derived + stored)
    waiting = [_Waiting(*row[-5:]) for row in rows]
    metered = [(each.id, each.is_stored) for each in waiting if each.is_metered]
    if not metered or not request.feed_allowance:
        return waiting
    allowance.weigh(store, key, metered, request.feed_allowance, now)
    return _waiting(store, request, now)


def _set_aside_ended(store: Store, key: str, now: float) -> None:
    """A feed's broadcast may come back, and is then derived anew. Any other keeps its receipt."""
    query = f"SELECT id, sender_kind = 'feed' FROM {STORED_DUE} AND live_until <= ?"
    if ended := store.rows(query, key, now, now):
        deliveries.remove(store, [(key, each) for each, is_fed in ended if is_fed])
        pairs = [(key, each) for each, is_fed in ended if not is_fed]
        deliveries.update(store, pairs, state="expired")


def _derived(store: Store, key: str, columns: str, now: float) -> list[Sequence[Any]]:
    """Those with no row yet: the columns, then whether each is metered."""
    query = "SELECT checked, weighed, recheck_at FROM inboxes WHERE agent = ?"
    checked, weighed, recheck_at = store.row(query, key) or (-1, -1, None)
    if recheck_at is not None and recheck_at <= now:
        checked, weighed, recheck_at = -1, -1, None
        deliveries.update_inbox(store, key, checked=-1, weighed=-1, recheck_at=None)
    found, starts = [], [recheck_at] if recheck_at else []
    for broadcast_id, starts_at, has_duplicates, *row in audience.unstored(
        store,
        key,
        f"id, starts_at, {_HAS_DUPLICATES}, {columns}, {_METERED}",
        f"live_until > ? AND serial > ? AND NOT ({_METERED} AND serial <= ?)",
        now,
        checked,
        weighed,
    ):
        if starts_at is not None and starts_at > now:
            starts.append(starts_at)
        elif not (has_duplicates and _has_had_duplicate(store, key, broadcast_id, now)):
            found.append(row)
    if starts:
        deliveries.update_inbox(store, key, recheck_at=min(starts))
    return list(found)


def _has_had_duplicate(store: Store, key: str, broadcast_id: str, now: float) -> bool:
    """If so, this broadcast takes on that one's progress."""
    return any(
        deliveries.copy_progress(store, (key, broadcast_id), (key, duplicate_id))
        for duplicate_id in messages.duplicates_of(store, broadcast_id, now)
    )


def _reminders(store: Store, request: Request, now: float) -> list[tuple[str, str]]:
    if request.least_severity:
        return store.rows(
            f"SELECT id, {CONTENT} FROM broadcasts b CROSS JOIN deliveries ON agent = ?"
            f" AND broadcast = id WHERE live_until > ? AND {_serious(request.least_severity)}"
            f" AND state IN ('sent', 'seen') ORDER BY {ORDER}",
            request.key,
            now,
        )
    if request.reminder_interval is None:
        return []
    return store.rows(
        f"SELECT id, {CONTENT} FROM {REMINDABLE} ORDER BY {ORDER}",
        request.key,
        now,
        now,
        request.reminder_interval,
    )


def _grouped(rows: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The ids of each set of duplicates, under the first, which is sent for them all."""
    by_content: dict[str, list[str]] = {}
    for broadcast_id, content in rows:
        by_content.setdefault(content, []).append(broadcast_id)
    return {ids[0]: ids for ids in by_content.values()}


def _items(
    store: Store, key: str, unseen: dict[str, bool], reminders: list[str], now: float
) -> Iterator[Item]:
    """Bodies are read one at a time, so that a long backlog costs no more than a short one.

    `unseen` says of each id whether its delivery is stored, and so may have been sent in part.
    """
    query = f"SELECT {', '.join(_ITEM.get(name, name) for name in Item._fields[2:])}"
    query += " FROM broadcasts b WHERE id = ?2"
    for broadcast_id, is_stored in unseen.items():
        row = store.row(query, now, broadcast_id)
        pieces = injections.pieces_of(store, key, broadcast_id) if is_stored else ()
        gap = injections.first_gap(pieces, len(row[1]))
        yield Item(*(gap or (0, len(row[1]))), *row)
    for broadcast_id in reminders:
        yield Item(0, 0, *store.row(query, now, broadcast_id))
