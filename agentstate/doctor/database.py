"""Whether the database is whole, current, writable and of a sound size."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agentstate.base.errors import StoreError
from agentstate.base.files import size_of
from agentstate.base.text import one_line
from agentstate.doctor import salvage
from agentstate.doctor.findings import Finding, Patient, Skipped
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
def opened(patient: Patient) -> Iterator[Store]:
    """The store, for a check that reads it."""
    if _version(patient) != SCHEMA_VERSION:
        raise Skipped("the database is in another format")
    try:
        with closing(Store(patient.settings.home)) as store:
            yield store
    except StoreError:
        raise Skipped("the database cannot be read") from None


def integrity(patient: Patient) -> Iterator[Finding]:
    if not patient.has_database:
        raise Skipped("there is no database yet")
    path = patient.database
    try:
        with read_only(path) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise Skipped("the database is in another format")
            (damage,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            problem, _, remedy = str(explain(path, error)).rpartition("; ")
            yield Finding(problem, f"{remedy[0].upper()}{remedy[1:]}.")
            return
        damage = str(error)
    if damage != "ok":
        problem = f"{path} is damaged: {one_line(damage, 200)}"
        yield Finding(problem, _REBUILD, lambda: salvage.rebuild(path))


def schema(patient: Patient) -> Iterator[Finding]:
    def bring_up_to_date() -> str:
        upgrade.upgrade(path)
        return f"Upgraded {path} to format {SCHEMA_VERSION}"

    path, version = patient.database, _version(patient)
    problem = f"{path} is in format {version}, and this agentstate uses {SCHEMA_VERSION}"
    if version > SCHEMA_VERSION:
        yield Finding(problem, "Upgrade agentstate. Until then its hooks deliver nothing.")
    elif version < SCHEMA_VERSION:
        yield Finding(problem, f"{_FIX}, which keeps a backup.", bring_up_to_date)
    elif changed := _changed_objects(patient):
        problem = f"{path} has lost or changed {one_line(', '.join(changed), 200)}"
        yield Finding(problem, _REBUILD, lambda: salvage.rebuild(path))


def wal(patient: Patient) -> Iterator[Finding]:
    def checkpoint() -> str:
        with opened(patient) as store, store.write():
            pass  # Any write that ends empties a WAL that has passed its limit.
        if size_of(path) > LARGE_WAL:
            raise StoreError("a reader still has a transaction open")
        return f"Emptied {path}"

    path = f"{patient.database}-wal"
    if (size := size_of(path)) > LARGE_WAL:
        yield Finding(
            f"{path} has grown to {size >> 20} MB, which slows every hook",
            "End any program that keeps a transaction open, such as a sqlite3 shell. Then run"
            " `agentstate doctor --fix`.",
            checkpoint,
        )


def write_lock(patient: Patient) -> Iterator[Finding]:
    with opened(patient):
        try:
            with closing(connect(patient.database, LOCK_PATIENCE)) as connection:
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise Skipped("the database cannot be written") from None
            yield Finding(
                f"Another process has held the write lock of {patient.database} for over"
                f" {LOCK_PATIENCE:g} s, so hooks deliver nothing",
                "End its transaction. It is often a sqlite3 shell or a database browser.",
            )


def _version(patient: Patient) -> int:
    if not patient.has_database:
        raise Skipped("there is no database yet")
    try:
        with read_only(patient.database) as connection:
            version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.Error:
        raise Skipped("the database cannot be read") from None
    return version


def _changed_objects(patient: Patient) -> list[str]:
    """The tables, indexes and views that are not as the migrations make them. Extras are fine."""
    query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"
    with closing(sqlite3.connect(":memory:")) as model, opened(patient) as store:
        for script in upgrade.scripts():
            model.executescript(script.read_text(encoding="utf-8"))
        actual = dict(store.rows(query))
        return [name for name, sql in model.execute(query) if actual.get(name) != sql]
