"""Setting a damaged database aside, and carrying what can be read into a new one."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from agentstate.base.text import count
from agentstate.broadcasts import deliveries
from agentstate.store import upgrade
from agentstate.store.connection import FILE_NAME, Store

_WIDEST_GAP = 1 << 32


def rebuild(path: str) -> str:
    """Nothing is moved until the new file is whole, and the old one is kept byte for byte."""
    aside = f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"
    with FileLock(f"{path}.lock"), TemporaryDirectory(dir=os.path.dirname(path)) as scratch:
        old, new = os.path.join(scratch, "old.db"), os.path.join(scratch, FILE_NAME)
        shutil.copyfile(path, old)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{old}-wal")
        upgrade.upgrade(new)
        rows, broadcasts = _carry(old, new)
        with Store(scratch) as store:  # So a receipt that was lost means a repeat, not a miss.
            deliveries.reset_inboxes(store)
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.rename(path + suffix, aside + suffix)
        os.replace(new, path)
    return (
        f"Set the database aside as {aside}, and carried {count(rows, 'row')} into a new one, with"
        f" {count(broadcasts, 'broadcast')}. Restart any relay"
    )


def _carry(old_path: str, new_path: str) -> tuple[int, int]:
    """Returns how many rows were kept, and how many of them are broadcasts."""
    with closing(sqlite3.connect(old_path)) as old, closing(sqlite3.connect(new_path)) as new:
        old.text_factory = lambda data: data.decode("utf-8", "replace")
        with suppress(sqlite3.Error):
            old.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short be read.
        listed = new.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables = [name for (name,) in listed if not name.startswith(("_", "sqlite_"))]
        for table in tables:
            _copy(old, new, table)
        _drop_orphans(new, tables)
        # The relay's, without which changes would not reach its outbox.
        for (sql,) in _until_damage(old, "SELECT sql FROM sqlite_master WHERE type = 'trigger'"):
            new.execute(sql)
        new.commit()
        kept = {name: new.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}
    return sum(kept.values()), kept["broadcasts"]


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> None:
    info = f"SELECT name, pk FROM pragma_table_info('{table}') ORDER BY pk"
    surviving = {name for name, _ in _until_damage(old, info)}
    columns = [(f'"{name}"', in_key) for name, in_key in new.execute(info) if name in surviving]
    if not columns:
        return
    names, marks = ", ".join(name for name, _ in columns), ", ".join("?" * len(columns))
    (sql,) = new.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    if sql.endswith("WITHOUT ROWID"):
        rows = _by_key(old, table, names, [name for name, in_key in columns if in_key])
    else:
        rows, names, marks = _by_rowid(old, table, names), f"rowid, {names}", f"?, {marks}"
    for row in rows:
        with suppress(sqlite3.IntegrityError):
            new.execute(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})", row)


def _by_key(old: sqlite3.Connection, table: str, names: str, key: list[str]) -> Iterator[Any]:
    """From each end, as far as the damage."""
    for direction in ("ASC", "DESC"):
        order = ", ".join(f"{name} {direction}" for name in key)
        yield from _until_damage(old, f"SELECT {names} FROM {table} ORDER BY {order}")


def _by_rowid(old: sqlite3.Connection, table: str, names: str) -> Iterator[Any]:
    """In order, stepping over each stretch that cannot be read: row by row, then in strides."""
    query = f"SELECT rowid, {names} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    rowid = unreadable = 0
    while unreadable < _WIDEST_GAP:
        try:
            row = old.execute(query, (rowid + unreadable,)).fetchone()
        except sqlite3.Error:
            unreadable += 1 + unreadable // 100
            continue
        if row is None:
            return
        yield row
        rowid, unreadable = max(rowid + unreadable, row[0]) + 1, 0


def _until_damage(old: sqlite3.Connection, query: str, *parameters: object) -> Iterator[Any]:
    with suppress(sqlite3.Error):
        yield from old.execute(query, parameters)


def _drop_orphans(new: sqlite3.Connection, tables: list[str]) -> None:
    """Tables are in the order of their creation, so a parent is done before its children."""
    for table in tables:
        links: dict[tuple[int, str], list[str]] = {}
        for link, _, parent, column, *_ in new.execute(f"PRAGMA foreign_key_list({table})"):
            links.setdefault((link, parent), []).append(column)
        for (_, parent), columns in links.items():
            info = f"SELECT name FROM pragma_table_info('{parent}') WHERE pk ORDER BY pk"
            key = ", ".join(name for (name,) in new.execute(info))
            present = " AND ".join(f"{column} NOT NULL" for column in columns)
            new.execute(
                f"DELETE FROM {table} WHERE {present}"
                f" AND ({', '.join(columns)}) NOT IN (SELECT {key} FROM {parent})"
            )
