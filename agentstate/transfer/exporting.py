"""Writing the whole database as JSON. It describes its own tables, so a new one needs no code."""

import json
import sqlite3
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from agentstate.base.times import iso
from agentstate.store.connection import SCHEMA_VERSION, Store, connect, explain

FORMAT = "agentstate-export"
_LOCK_WAIT = 15.0


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    """The declared type of each column that is stored and not computed."""
    serial: str | None
    """The column that numbers rows, if one does. Its values mean nothing in another file."""


def tables(store: Store) -> list[Table]:
    """In the order of creation, which puts each after those it refers to."""
    found = []
    for name in store.column(
        "SELECT name FROM sqlite_master WHERE type = 'table'"
        " AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_*' ORDER BY rowid"
    ):
        rows = store.rows("SELECT name, upper(type), pk FROM pragma_table_info(?)", name)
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
        fields = json.dumps(dict(zip(columns, row, strict=True)), default=_blob)
        yield f"{',' if place else ''}\n  {fields}"


def _blob(value: bytes) -> dict[str, str]:
    return {"base64": b64encode(value).decode()}
