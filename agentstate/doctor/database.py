"""Whether the database is whole, current, writable and of a sound size."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agentstate.base.errors import StoreError
from agentstate.base.files import size_of
from agentstate.base.text import one_line
from agentstate.doctor import salvage
from agentstate.doctor.context import DoctorContext, Problem, Skipped
from agentstate.store import upgrade
from agentstate.store.connection import SCHEMA_VERSION, WAL_LIMIT, Store, connect, explain

LARGE_WAL = 16 * WAL_LIMIT
LOCK_PATIENCE = 3.0
_FIX = "Run `agentstate doctor --fix`"
_REBUILD = f"{_FIX}, which sets the file aside and carries what can be read into a new one."


def read_only(path: str) -> closing[sqlite3.Connection]:
    """A connection that cannot create, upgrade or checkpoint what is being examined."""
    uri = f"{Path(path).as_uri()}?mode=ro"
    return closing(sqlite3.connect(uri, uri=True, timeout=LOCK_PATIENCE))


@contextmanager
def opened(context: DoctorContext) -> Iterator[Store]:
    """The store, for a check that reads it."""
    if _version(context) != SCHEMA_VERSION:
        raise Skipped("the database is in another format")
    try:
        with closing(Store(context.settings.home)) as store:
            yield store
    except StoreError:
        raise Skipped("the database cannot be read") from None


def integrity(context: DoctorContext) -> Iterator[Problem]:
    if not context.has_database:
        raise Skipped("there is no database yet")
    path = context.database
    try:
        with read_only(path) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise Skipped("the database is in another format")
            (damage,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            problem, _, remedy = str(explain(path, error)).rpartition("; ")
            yield Problem(problem, f"{remedy[0].upper()}{remedy[1:]}.")
            return
        damage = str(error)
    if damage != "ok":
        problem = f"{path} is damaged: {one_line(damage, 200)}"
        yield Problem(problem, _REBUILD, lambda: salvage.rebuild(path))


def schema(context: DoctorContext) -> Iterator[Problem]:
    def bring_up_to_date() -> str:
        upgrade.upgrade(path)
        return f"Upgraded {path} to format {SCHEMA_VERSION}"

    path, version = context.database, _version(context)
    problem = f"{path} is in format {version}, and this agentstate uses {SCHEMA_VERSION}"
    if version > SCHEMA_VERSION:
        yield Problem(problem, "Upgrade agentstate. Until then its hooks deliver nothing.")
    elif version < SCHEMA_VERSION:
        yield Problem(problem, f"{_FIX}, which keeps a backup.", bring_up_to_date)
    elif changed := _changed_objects(context):
        problem = f"{path} has lost or changed {one_line(', '.join(changed), 200)}"
        yield Problem(problem, _REBUILD, lambda: salvage.rebuild(path))


def wal(context: DoctorContext) -> Iterator[Problem]:
    def checkpoint() -> str:
        with opened(context) as store, store.write():
            pass  # Any write that ends empties a WAL that has passed its limit.
        if size_of(path) > LARGE_WAL:
            raise StoreError("a reader still has a transaction open")
        return f"Emptied {path}"

    path = f"{context.database}-wal"
    if (size := size_of(path)) > LARGE_WAL:
        yield Problem(
            f"{path} has grown to {size >> 20} MB, which slows every hook",
            "End any program that keeps a transaction open, such as a sqlite3 shell. Then run"
            " `agentstate doctor --fix`.",
            checkpoint,
        )


def write_lock(context: DoctorContext) -> Iterator[Problem]:
    with opened(context):
        try:
            with closing(connect(context.database, LOCK_PATIENCE)) as connection:
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise Skipped("the database cannot be written") from None
            yield Problem(
                f"Another process has held the write lock of {context.database} for over"
                f" {LOCK_PATIENCE:g} s, so hooks deliver nothing",
                "End its transaction. It is often a sqlite3 shell or a database browser.",
            )


def _version(context: DoctorContext) -> int:
    if not context.has_database:
        raise Skipped("there is no database yet")
    try:
        with read_only(context.database) as connection:
            version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.Error:
        raise Skipped("the database cannot be read") from None
    return version


def _changed_objects(context: DoctorContext) -> list[str]:
    """The tables, indexes and views that are not as the migrations make them. Extras are fine."""
    query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"
    with closing(sqlite3.connect(":memory:")) as model, opened(context) as store:
        for script in upgrade.scripts():
            model.executescript(script.read_text(encoding="utf-8"))
        actual = dict(store.rows(query))
        return [name for name, sql in model.execute(query) if actual.get(name) != sql]
