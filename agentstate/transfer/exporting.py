"""Writing the whole database as JSON."""

import json
import sqlite3
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing

from agentstate.base.times import iso
from agentstate.store.connection import SCHEMA_VERSION, Store, connect, explain
from agentstate.transfer import schema

FORMAT = "agentstate-export"
_PATIENCE = 15.0


def lines(store: Store, now: float) -> Iterator[str]:
    """One JSON object with a row on each line, from one snapshot that holds up no writer."""
    head = {"format": FORMAT, "schema": SCHEMA_VERSION, "exported_at": iso(now)}
    yield f'{json.dumps(head)[:-1]}, "tables": {{'
    try:
        with closing(connect(store.path, _PATIENCE)) as connection:
            connection.execute("BEGIN")
            for place, table in enumerate(schema.tables(store)):
                yield f'{"," if place else ""}\n"{table.name}": ['
                yield from _rows(connection, table)
                yield "]"
    except sqlite3.Error as error:
        raise explain(store.path, error) from error
    yield "\n}}\n"


def _rows(connection: sqlite3.Connection, table: schema.Table) -> Iterator[str]:
    columns = list(table.columns)
    rows = connection.execute(f'SELECT {schema.quoted(columns)} FROM "{table.name}"')
    for place, row in enumerate(rows):
        fields = json.dumps(dict(zip(columns, row, strict=True)), default=_blob)
        yield f"{',' if place else ''}\n  {fields}"


def _blob(value: bytes) -> dict[str, str]:
    return {"base64": b64encode(value).decode()}
