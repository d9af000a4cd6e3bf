"""Writing the database as JSON, and reading such an export back in."""

import json
import math
import sqlite3
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from agentstate.agents.privacy import without_values
from agentstate.base.errors import InputError, StoreError
from agentstate.base.record import Record
from agentstate.base.text import count, encodable, inert
from agentstate.base.times import iso
from agentstate.delivery import injections
from agentstate.store.connection import SCHEMA_VERSION, Store, connect, explain
from agentstate.transfer import records
from agentstate.transfer.report import HARMLESS, ImportReport

FORMAT = "agentstate-export"
_LOCK_WAIT = 15.0
RESTORED = {
    "conversations": "agents",
    "registrations": "teammates",
    "broadcasts": "broadcasts",
    "subscriptions": "subscriptions",
    "inboxes": "inboxes",
    "deliveries": "receipts",
    "injections": "injections",
    "pieces": "injected_parts",
    "feed_sources": "feed_sources",
    "feed_items": "feed_items",
    "verdicts": "decisions",
    "leases": "claims",
    "history": "log_lines",
}
"""Each table that is imported, and its name in a report. A file must never grant trust."""
EXPORTED = (*RESTORED, "breakers", "relay", "relay_outbox", "relay_records")
"""All other tables hold commands, files' contents, or what is under way on this machine."""
_PRIVATE = {
    "conversations": ("task", "said", "pane", "tmux_socket", "session_file", "title"),
    "breakers": ("last_error",),
    "verdicts": ("allow_id", "call_digest", "rule_digests", "allowed_until", "max_uses", "uses"),
}
"""Columns that are neither exported nor imported: prompts, output, terminals and passes."""
_OUTLINED = ("summary", "call", "reason")
"""Columns that an export may outline, so that a row differs from the one that it was made from."""

_ON_CONFLICT = {
    "broadcasts": "(id) DO UPDATE SET withdrawn_at = excluded.withdrawn_at,"
    " withdrawn_as = excluded.withdrawn_as"
    " WHERE withdrawn_at IS NULL AND excluded.withdrawn_at NOT NULL",
    "deliveries": "(agent, broadcast) DO UPDATE SET state = excluded.state,"
    " sent_at = excluded.sent_at, shown_at = excluded.shown_at, acked_at = excluded.acked_at"
    " WHERE (state = 'pending' AND excluded.state IN ('sent', 'seen'))"
    " OR (state != 'acked' AND excluded.state = 'acked')",
}


class Table(Record):
    name: str
    columns: dict[str, str]
    """The declared type of each column that is stored and not computed."""
    serial: str | None
    """The column that numbers rows, if one does. Its values mean nothing in another file."""


def tables(store: Store) -> list[Table]:
    """In the order of creation, which puts each after those it refers to."""
    found = []
    for name in store.column("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"):
        if name not in EXPORTED:
            continue
        rows = store.rows("SELECT name, upper(type), pk FROM pragma_table_info(?)", name)
        rows = [row for row in rows if row[0] not in _PRIVATE.get(name, ())]
        keys = [(column, kind) for column, kind, in_key in rows if in_key]
        serial = keys[0][0] if [kind for _, kind in keys] == ["INTEGER"] else None
        found.append(Table(name, {column: kind for column, kind, _ in rows}, serial))
    return found


def quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def lines(store: Store, now: float) -> Iterator[str]:
    """One JSON object with a row on each line, from one snapshot that holds up no writer."""
    listed = tables(store)
    head = {"format": FORMAT, "schema": SCHEMA_VERSION, "exported_at": iso(now)}
    yield f'{json.dumps(head)[:-1]}, "tables": {{'
    try:
        with closing(connect(store.path, _LOCK_WAIT)) as connection:
            connection.execute("BEGIN")
            for place, table in enumerate(listed):
                yield f'{"," if place else ""}\n"{table.name}": ['
                yield from _rows(connection, table)
                yield "]"
    except sqlite3.Error as error:
        raise explain(store.path, error) from error
    yield "\n}}\n"


def _rows(connection: sqlite3.Connection, table: Table) -> Iterator[str]:
    columns = list(table.columns)
    rows = connection.execute(f'SELECT {quoted(columns)} FROM "{table.name}"')
    for place, row in enumerate(rows):
        fields = json.dumps(without_values(dict(zip(columns, row, strict=True))), default=_blob)
        yield f"{',' if place else ''}\n  {fields}"


def _blob(value: bytes) -> dict[str, str]:
    return {"base64": b64encode(value).decode()}


def restore(store: Store, path: str, export: object, report: ImportReport, now: float) -> None:
    """What is here already wins, unless the export has got further."""
    exported = _tables_of(path, export)
    here = {table.name: table for table in tables(store)}
    for name, rows in exported.items():
        if rows and name not in RESTORED:
            is_ours = store.value("SELECT 1 FROM sqlite_master WHERE name = ?", encodable(name))
            reason = "they are about the machine that wrote them" if is_ours else "unknown"
            report.skip(path, f"{count(len(rows), 'row')} of {name}", reason)
    unprinted = []
    for table in (table for table in here.values() if table.name in RESTORED):
        for number, row in enumerate(exported.get(table.name, ()), 1):
            with report.skipping(
                path, f"{table.name} row {number}", _protects(table.name, row, now)
            ):
                new = _insert(store, table, _at_rest(table.name, _checked(table, row)))
                report.count(RESTORED[table.name], new=new)
                if new and table.name == "injections" and row["state"] == "claimed":
                    unprinted.append(row["token"])
    for token in unprinted:
        injections.settle(store, token, "abandoned")


def _protects(table: str, row: object, now: float) -> bool:
    """Whether a row is a live freeze or claim, or is too damaged to tell."""
    if table not in ("broadcasts", "leases") or not isinstance(row, dict):
        return table in ("broadcasts", "leases")
    ends_at = records.instant(row.get("expires_at"))
    if row.get("withdrawn_at") or (ends_at is not None and ends_at <= now):
        return False
    return bool(row.get("holds")) or row.get("severity") not in HARMLESS


def _tables_of(path: str, export: object) -> dict[str, list[Any]]:
    if not isinstance(export, dict) or export.get("format") != FORMAT:
        raise InputError(f"{path} is not an agentstate export")
    version, listed = export.get("schema"), export.get("tables")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise InputError(f"{path} was exported by a newer agentstate: upgrade this one")
    if not isinstance(listed, dict) or not all(isinstance(rows, list) for rows in listed.values()):
        raise InputError(f'{path} is damaged: "tables" does not hold lists of rows')
    return listed


def _checked(table: Table, row: object) -> dict[str, Any]:
    """SQLite would store text in a column of times, and every later hook would trip on it."""
    if not isinstance(row, dict) or not row:
        raise InputError("it is not an object with columns")
    for name, value in row.items():
        if name not in table.columns:
            raise InputError(f"there is no column {name[:40]!r}")
        if value is not None and not _fits(value, table.columns[name]):
            raise InputError(f"its {name} is not valid {table.columns[name]}")
    return dict(row)


def _fits(value: object, declared: str) -> bool:
    if isinstance(value, str):
        return declared == "TEXT" and encodable(value) == value
    if isinstance(value, int):
        return declared in ("INTEGER", "REAL") and abs(value) < 2**63
    return isinstance(value, float) and declared == "REAL" and math.isfinite(value)


def _at_rest(table: str, row: dict[str, Any]) -> dict[str, Any]:
    """The row with nothing under way that only the exporting home could finish."""
    if table == "injections":
        row["open"] = 0
    elif table == "conversations":
        row.setdefault("terminal", row.get("session_id"))  # An export of 0.1.0 lacks these.
        row.setdefault("status_since", row.get("last_seen_at", 0))
        if row.get("host"):
            row["status"] = "ended"  # Only a relay would ever say that it had stopped.
    elif table == "broadcasts" and row.get("text") is not None:
        row["text"] = inert(row["text"])
        row["length"] = len(row["text"])
    return row


def _insert(store: Store, table: Table, row: dict[str, Any]) -> bool:
    """Returns whether anything changed."""
    if table.serial and not _renumber(store, table.name, table.serial, row):
        return False
    statement = (
        f'INSERT INTO "{table.name}" ({quoted(list(row))})'
        f" VALUES ({', '.join('?' * len(row))})"
        f" ON CONFLICT {_ON_CONFLICT.get(table.name, 'DO NOTHING')}"
    )
    try:
        return bool(store.execute(statement, *row.values()))
    except StoreError as error:
        if isinstance(error.__cause__, sqlite3.IntegrityError):
            raise InputError(" ".join(str(error.__cause__).split())) from None
        raise


def _renumber(store: Store, table: str, serial: str, row: dict[str, Any]) -> bool:
    """Free a row of a number that is taken. False if the row itself is here, under any number."""
    content = {name: value for name, value in row.items() if name != serial}
    exact = {name: value for name, value in content.items() if name not in _OUTLINED}
    same = " AND ".join(f'"{name}" IS ?' for name in exact) or "0"
    query = f'SELECT {quoted(list(content)) or 1} FROM "{table}" WHERE {same}'
    for values in store.rows(query, *exact.values()):
        here = dict(zip(content, values, strict=True))
        if content in (here, without_values(here)):
            return False
    if store.value(f'SELECT 1 FROM "{table}" WHERE "{serial}" = ?', row.get(serial)):
        row[serial] = None
    return True
