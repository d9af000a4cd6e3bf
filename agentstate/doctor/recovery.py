"""Reading rows out of a damaged database, and counting those that could not be read."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from agentstate.base.text import count
from agentstate.doctor import pages

_WIDEST_GAP = 1 << 32
_NAMED = 8
_STORED_AS = {"TEXT": (str,), "INTEGER": (int,), "REAL": (float, int), "BLOB": (bytes,)}


class Carried(NamedTuple):
    rows: dict[str, int]
    """How many rows each table has now."""
    shortfall: str
    """What is missing, or may be. Empty only if every row is accounted for."""


class _Column(NamedTuple):
    name: str
    type: str
    is_required: bool
    place_in_key: int

    def holds(self, value: object) -> bool:
        if value is None:
            return not self.is_required
        return isinstance(value, _STORED_AS.get(self.type, object))


class _Layout(NamedTuple):
    """A table, with its columns in the order in which a page stores them."""

    table: str
    has_rowid: bool
    columns: tuple[_Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def carry(old_path: str, new_path: str, migrations: Sequence[Path]) -> Carried:
    """Fill a new database, which these migrations made, from a scratch copy of a damaged one."""
    with closing(_open(old_path)) as old, suppress(sqlite3.Error):
        old.execute("PRAGMA user_version")  # Closing after a read moves the WAL into the file.
    with closing(_open(old_path)) as old, closing(sqlite3.connect(new_path)) as new:
        layouts = _layouts(new)
        triggers = _triggers(new)
        for name in triggers:
            new.execute(f'DROP TRIGGER "{name}"')
        damaged = [layout for layout in layouts if not _copy(old, new, layout)]
        expected = {layout.table: _count_rows(old, layout.table) for layout in damaged}
        if damaged:
            _search(old_path, new, set(expected), migrations)
        for layout in layouts:
            if dropped := _drop_orphans(new, layout.table):
                expected.setdefault(layout.table, _count_rows(old, layout.table) or dropped)
        for name, last in _until_damage(old, "SELECT name, seq FROM sqlite_sequence"):
            new.execute("DELETE FROM sqlite_sequence WHERE name = ? AND seq < ?", (name, last))
            new.execute(
                "INSERT INTO sqlite_sequence SELECT ?1, ?2"
                " WHERE ?1 NOT IN (SELECT name FROM sqlite_sequence)",
                (name, last),
            )
        # The relay adds triggers of its own, without which changes would not reach its outbox.
        for sql in {**_triggers(old), **triggers}.values():
            with suppress(sqlite3.Error):
                new.execute(sql)
        new.commit()
        rows = {layout.table: _count_rows(new, layout.table) or 0 for layout in layouts}
    return Carried(rows, _shortfall(rows, expected))


def _shortfall(rows: dict[str, int], expected: dict[str, int | None]) -> str:
    lost = [
        f"{total - rows[table]:,} of the {count(total, 'row')} of {table}"
        for table, total in expected.items()
        if total is not None and total > rows[table]
    ]
    unknown = [f"{table} ({rows[table]:,} kept)" for table in expected if expected[table] is None]
    unknown.sort(key=lambda text: not text.startswith("broadcasts "))
    if unknown[_NAMED:]:
        unknown[_NAMED:] = [count(len(unknown) - _NAMED, "more table")]
    parts = [f"lost {', '.join(lost)}"] if lost else []
    if unknown:
        parts.append(f"may have lost rows of {', '.join(unknown)}")
    return ", and ".join(parts)


def _open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    connection.text_factory = lambda data: data.decode("utf-8", "replace")
    with suppress(sqlite3.Error):
        connection.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short be read.
    return connection


def _until_damage(database: sqlite3.Connection, query: str, *parameters: object) -> Iterator[Any]:
    with suppress(sqlite3.Error):
        yield from database.execute(query, parameters)


def _triggers(database: sqlite3.Connection) -> dict[str, str]:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
    return dict(_until_damage(database, query))


def _layouts(database: sqlite3.Connection) -> list[_Layout]:
    """The tables in the order of their creation, so that a parent comes before its children."""
    layouts = []
    for table, sql in database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
        if not table.startswith(("_", "sqlite_")):
            query = 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)'
            columns = [_Column(*row) for row in database.execute(query, (table,))]
            if not (has_rowid := "WITHOUT ROWID" not in sql.rpartition(")")[2]):
                columns.sort(key=lambda column: column.place_in_key or len(sql))
            layouts.append(_Layout(table, has_rowid, tuple(columns)))
    return layouts


def _count_rows(database: sqlite3.Connection, table: str) -> int | None:
    """Count through the table or any full index of it. None if all of those are damaged."""
    query = "SELECT name FROM pragma_index_list(?) WHERE NOT partial"
    counts = [f"SELECT count(1) FROM {table} NOT INDEXED"]
    for (index,) in list(_until_damage(database, query, table)):
        for (first,) in _until_damage(database, "SELECT name FROM pragma_index_info(?)", index):
            counts.append(
                f'SELECT count(*) FROM (SELECT "{first}" FROM {table} INDEXED BY "{index}"'
                " ORDER BY 1 LIMIT -1 OFFSET 0)"
            )
            break
    return max((row[0] for query in counts for row in _until_damage(database, query)), default=None)


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, layout: _Layout) -> bool:
    """Copy the rows that can be reached from a table's root. Returns whether that was all."""
    query = "SELECT name FROM pragma_table_info(?)"
    surviving = {name for (name,) in _until_damage(old, query, layout.table)}
    if not (names := [name for name in layout.names if name in surviving]):
        return False
    names = ["rowid", *names] if layout.has_rowid else names
    select = f"SELECT {_listed(names)} FROM {layout.table}"
    try:
        stored = _insert(new, layout.table, names, old.execute(f"{select} NOT INDEXED"), "REPLACE")
        if stored == _count_rows(old, layout.table):
            return True
    except sqlite3.Error:
        pass
    if layout.has_rowid:
        rows = _by_rowid(old, select)
    else:
        key = ", ".join(f'"{each.name}" DESC' for each in layout.columns if each.place_in_key)
        rows = _until_damage(old, f"{select} ORDER BY {key}")
    _insert(new, layout.table, names, rows, "IGNORE")
    return False


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _insert(
    new: sqlite3.Connection, table: str, names: Sequence[str], rows: Iterable[Any], clash: str
) -> int:
    marks, stored = ", ".join("?" * len(names)), 0
    statement = f"INSERT OR {clash} INTO {table} ({_listed(names)}) VALUES ({marks})"
    for row in rows:
        with suppress(sqlite3.IntegrityError):
            stored += new.execute(statement, row).rowcount
    return stored


def _by_rowid(old: sqlite3.Connection, select: str) -> Iterator[Any]:
    """The rows in order. A damaged stretch is stepped over row by row, and then in strides."""
    query = f"{select} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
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


def _search(
    path: str, new: sqlite3.Connection, tables: set[str], migrations: Sequence[Path]
) -> None:
    """Look page by page for the rows of these tables, and store each that fits no other table."""
    candidates = _recognisable(migrations)
    for rowid, values in pages.scan(path):
        fitting = {
            layout.table: layout
            for layout in candidates[rowid is not None, len(values)]
            if all(map(_Column.holds, layout.columns, values))
        }
        if len(fitting) == 1 and (layout := fitting.popitem()[1]).table in tables:
            row = dict(zip(layout.names, values, strict=True))
            if layout.has_rowid:
                # An INTEGER PRIMARY KEY is stored as NULL, since it is the rowid.
                keys = [each.name for each in layout.columns if each.place_in_key]
                row[next((key for key in keys if row[key] is None), "rowid")] = rowid
            with suppress(sqlite3.OperationalError):  # A later migration dropped a column.
                _insert(new, layout.table, list(row), [tuple(row.values())], "IGNORE")


def _recognisable(migrations: Sequence[Path]) -> dict[tuple[bool, int], set[_Layout]]:
    """Every layout that a table has had, by whether it has a rowid and by its width.

    An index's entries look like rows without a rowid, so tables as wide as an index are left out.
    """
    layouts, index_widths = defaultdict(set), set()
    widths = (
        "SELECT count(*) FROM sqlite_master m, pragma_index_xinfo(m.name)"
        " WHERE m.type = 'index' GROUP BY m.name"
    )
    with closing(sqlite3.connect(":memory:")) as model:
        for script in migrations:
            model.executescript(script.read_text(encoding="utf-8"))
            index_widths |= {width for (width,) in model.execute(widths)}
            for layout in _layouts(model):
                layouts[layout.has_rowid, len(layout.columns)].add(layout)
    for width in index_widths:
        layouts.pop((False, width), None)
    return layouts


def _drop_orphans(new: sqlite3.Connection, table: str) -> int:
    orphans = new.execute("SELECT DISTINCT parent, fkid FROM pragma_foreign_key_check(?)", (table,))
    dropped = 0
    for parent, link in orphans.fetchall():
        query = 'SELECT "from", "to" FROM pragma_foreign_key_list(?) WHERE id = ? ORDER BY seq'
        columns, key = zip(*new.execute(query, (table, link)), strict=True)
        if None in key:
            query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
            key = tuple(name for (name,) in new.execute(query, (parent,)))
        present = " AND ".join(f'"{column}" NOT NULL' for column in columns)
        dropped += new.execute(
            f"DELETE FROM {table} WHERE {present}"
            f" AND ({_listed(columns)}) NOT IN (SELECT {_listed(key)} FROM {parent})"
        ).rowcount
    return dropped
