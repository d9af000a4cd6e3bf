"""The `broadcasts` table, read as `Broadcast` records. No other module writes it."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.hints import TYPE_CHECKING, Iterable, Mapping, Sequence
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.base.text import encodable
from agentstate.base.times import until
from agentstate.broadcasts import hold_copy
from agentstate.broadcasts.columns import CONTENT, EXCEPT, ORDER, SPEAKER, lines
from agentstate.broadcasts.inbox import last_serial
from agentstate.events import Severity
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.broadcasts.drafts import Draft


_PRUNE_STEP = 20
"""The step is smaller than for other tables, since each broadcast takes its receipts with it."""


class Broadcast(Record):
    """A broadcast. Times are seconds since the epoch."""

    id: str
    message: str
    severity: Severity
    channel: str | None
    content_hash: str
    created_at: float
    expires_at: float | None
    """None if it lasts until retracted, or until read."""
    withdrawn_at: float | None
    sender: str
    """Such as `the operator` or `main agent ec88afcd`."""
    source: str | None
    key: str | None
    origin: str | None
    """The machine it was published on, or None for this one."""
    persistent: bool
    to: tuple[str, ...]
    holds: tuple[str, ...]
    excepted: tuple[str, ...] = ()
    """Targets that are left out, both of the message and of its holds."""
    starts_at: float | None = None
    """Set if it was published ahead of its time."""
    question: bool = False
    reply_to: str | None = None
    """The id of the broadcast that it answers."""
    implicit: bool = False
    """It is the last message of a turn, taken for a reply."""
    speaker: str = ""
    """The sender as recipients are told it: by its handle, and with its machine."""
    awaits_reader: bool = False
    """It is for named agents, and its life begins once they have read it."""

    def life(self, now: float) -> str:
        """Such as `until 18:30 UTC`."""
        return "until it is read" if self.awaits_reader else until(self.expires_at, now)

    def is_scheduled(self, now: float) -> bool:
        """Whether it has yet to start."""
        return self.is_live(now) and self.starts_at is not None and self.starts_at > now

    def is_live(self, now: float) -> bool:
        """Whether it has yet to end."""
        return self.withdrawn_at is None and (self.expires_at is None or self.expires_at > now)


_RENAMED = {
    "sender": "sender_name",
    "to": "audience",
    "excepted": "NULL",
    "speaker": SPEAKER,
    "awaits_reader": "grace NOT NULL AND expires_at IS NULL",
}
_FLAGS = ("persistent", "question", "implicit", "awaits_reader")
_FIXED = "message severity channel content_hash origin question reply_to implicit"
_OPTIONS = (
    "audience starts_at grace fixed_at expires_at persistent priority source key wake metered local"
)
"""With `_FIXED`, the columns that a `Draft` has under the same name."""
_LISTED = "(sender_kind != 'notice' OR audience = 'operator')"
_COLUMNS = ", ".join(_RENAMED.get(name, name) for name in Broadcast._fields)


def select(store: Store, condition: str, *parameters: object) -> list[Broadcast]:
    query = f"SELECT {_COLUMNS} FROM broadcasts b WHERE {_LISTED} AND {condition}"
    found = []
    for row in store.rows(query, *parameters):
        fields = dict(zip(Broadcast._fields, row, strict=True))
        targets = lines(fields["to"])
        fields.update(
            {name: bool(fields[name]) for name in _FLAGS},
            to=tuple(each for each in targets if not each.startswith(EXCEPT)),
            excepted=tuple(each[len(EXCEPT) :] for each in targets if each.startswith(EXCEPT)),
            holds=lines(fields["holds"]),
        )
        found.append(Broadcast(**fields))
    return found


def live(store: Store, now: float, channel: str | None = None) -> list[Broadcast]:
    """In the order of delivery."""
    return select(
        store, f"live_until > ?1 AND (?2 IS NULL OR channel = ?2) ORDER BY {ORDER}", now, channel
    )


def latest(store: Store) -> Broadcast | None:
    """The last broadcast that was published by anyone but a feed, replies aside."""
    published = "sender_kind IN ('operator', 'agent') AND reply_to IS NULL"
    return next(iter(select(store, f"{published} ORDER BY rowid DESC LIMIT 1")), None)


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


def duplicates_of(store: Store, broadcast_id: str, now: float) -> list[str]:
    """The other broadcasts in force in which the same sender says the same thing."""
    return store.column(
        "WITH this AS (SELECT content_hash, sender, starts_at AS start,"
        f" {CONTENT} AS content FROM broadcasts WHERE id = ?1)"
        " SELECT id FROM this CROSS JOIN broadcasts USING (content_hash, sender)"
        f" WHERE live_until > ?2 AND id != ?1 AND {CONTENT} = content"
        " AND max(ifnull(start, 0), ifnull(starts_at, 0)) <= ?2",
        broadcast_id,
        now,
    )


def _write(store: Store, statement: str, rows: Iterable[Sequence[object]]) -> None:
    with store.write():
        if store.execute_many(statement, rows):
            hold_copy.follow(store)


def renumber(store: Store, broadcast_ids: Iterable[str], now: float) -> None:
    """Make these broadcasts the newest, so that every inbox looks at them."""
    rows = zip(broadcast_ids, _serials(store, now), strict=False)
    _write(store, "UPDATE broadcasts SET serial = ?2 WHERE id = ?1", rows)


def _serials(store: Store, now: float) -> range:
    """Serials follow the clock in microseconds, so that a pruned one is not used again."""
    return range(max(last_serial(store) + 1, int(now * 1e6)), 1 << 62)


def insert(store: Store, draft: Draft, now: float, broadcast_id: str | None = None) -> str:
    """Store a broadcast, addressed to nobody yet, and return its id."""
    row = _row(store, draft, broadcast_id or _unused_id(store), now)
    _insert(store, [row])
    return str(row["id"])


def insert_addressed(store: Store, drafts: Iterable[Draft], now: float) -> list[str]:
    """Store many whose deliveries can all be derived, and return their ids."""
    rows = [
        {**_row(store, draft, _unused_id(store), now), "serial": serial}
        for draft, serial in zip(drafts, _serials(store, now), strict=False)
    ]
    _insert(store, rows)
    return [str(row["id"]) for row in rows]


def _insert(store: Store, rows: list[dict[str, object]]) -> None:
    if rows:
        names, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
        values = (tuple(row.values()) for row in rows)
        _write(store, f"INSERT INTO broadcasts ({names}) VALUES ({marks})", values)


def _unused_id(store: Store) -> str:
    while store.value("SELECT 1 FROM broadcasts WHERE id = ?", candidate := new_id()):
        continue
    return candidate


def _row(store: Store, draft: Draft, broadcast_id: str, now: float) -> dict[str, object]:
    text = draft.text(broadcast_id)
    return {
        **options(draft),
        **{name: getattr(draft, name) for name in _FIXED.split()},
        "id": broadcast_id,
        "sender": draft.sender.id,
        "sender_kind": draft.sender.kind,
        "speaker": _speaker_of(store, draft.sender.id),
        "created_at": now,
        "length": len(text),
        "text": text,
    }


def _speaker_of(store: Store, sender_id: str) -> str | None:
    kind, _, key = sender_id.partition(":")
    agent = registry.get(store, key) if kind in ("agent", "session") else None
    if agent is None or (name := registry.label(agent)) == registry.formal_name(agent):
        return None
    if kind == "session":
        return f"an agent of {name}"
    return f"agent {name}" if agent.handle else name


def options(draft: Draft) -> dict[str, object]:
    """The columns that may change while a broadcast keeps its id."""
    same = {name: getattr(draft, name) for name in _OPTIONS.split()}
    return {**same, "sender_name": draft.sender.name, "holds": "\n".join(draft.holds) or None}


def update(store: Store, broadcast_id: str, **columns: object) -> None:
    update_many(store, {broadcast_id: columns})


def update_many(store: Store, changes: Mapping[str, Mapping[str, object]]) -> None:
    """`changes` has the same columns for each id."""
    if changes:
        assignments = ", ".join(f"{name} = ?" for name in next(iter(changes.values())))
        rows = ((*columns.values(), broadcast_id) for broadcast_id, columns in changes.items())
        _write(store, f"UPDATE broadcasts SET {assignments} WHERE id = ?", rows)


def withdraw(store: Store, broadcast_id: str, how: str, now: float) -> None:
    withdraw_many(store, {broadcast_id: how}, now)


def withdraw_many(store: Store, reasons: Mapping[str, str], now: float) -> None:
    """End each id as `retracted`, `replaced` or `removed` (from its feed). Nobody is told.

    One that has expired needs this too, or a clock that stepped back would revive it. It keeps the
    end that it had.
    """
    _write(
        store,
        "UPDATE broadcasts SET withdrawn_at = min(?1, ifnull(expires_at, ?1)), withdrawn_as = ?2"
        " WHERE id = ?3",
        [(now, how, broadcast_id) for broadcast_id, how in reasons.items()],
    )


def expire(store: Store, broadcast_ids: Iterable[str], at: float) -> None:
    """Bring their end forward to `at`. Unlike a withdrawal, this can be undone."""
    _write(
        store,
        "UPDATE broadcasts SET expires_at = ?1 WHERE id = ?2 AND live_until > ?1",
        [(at, broadcast_id) for broadcast_id in broadcast_ids],
    )


def start_grace(store: Store, broadcast_id: str, now: float) -> None:
    """A message has found a reader. One that waits for several named agents goes on waiting."""
    query = (
        "SELECT expires_at NOT NULL OR NOT instr(audience, char(10)) FROM broadcasts WHERE id = ?"
    )
    if store.value(query, broadcast_id):
        stop_waiting(store, broadcast_id, now)


def stop_waiting(store: Store, broadcast_id: str, now: float) -> bool:
    """From now on it lasts no longer than any other message. False if it was not waiting."""
    query = "SELECT expires_at, grace FROM broadcasts WHERE id = ?"
    expires_at, grace = store.row(query, broadcast_id)
    if grace is not None:
        ends_at = min(expires_at or float("inf"), now + grace)
        update(store, broadcast_id, expires_at=ends_at, grace=None)
    return grace is not None


def prune(store: Store, before: float) -> None:
    for ended in ("live_until > 0 AND live_until < ?", "live_until = 0 AND withdrawn_at < ?"):
        store.execute(
            "DELETE FROM broadcasts WHERE rowid IN"
            f" (SELECT rowid FROM broadcasts WHERE {ended} LIMIT {_PRUNE_STEP})",
            before,
        )
