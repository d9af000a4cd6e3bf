"""Creating the database and bringing it up to date. One process does it; the others wait."""

import glob
import os
import shlex
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from agentstate.base.errors import StoreBusyError, StoreError
from agentstate.base.files import HOLDS_COPY, give_to_owner, make_directory, read_text, shipped
from agentstate.store.connection import connect, explain

if TYPE_CHECKING:
    from sqlite_utils import Database

_WAIT = 20.0
_LAUNCHER = "agentstate_hook.sh"
"""`install` writes it, and it names the copy of the package that the hooks run."""


def scripts() -> list[Path]:
    return sorted(Path(shipped("migrations")).glob("[0-9]*.sql"))


def upgrade(path: str, wait: float = _WAIT) -> None:
    """Apply every missing migration, or none. A file with data is first copied to a backup."""
    try:
        make_directory(os.path.dirname(path))
        with FileLock(f"{path}.lock", timeout=wait), closing(connect(path, wait)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version < len(scripts()):
                if version:
                    _spare_older_hooks(path)
                    _back_up(connection, f"{path}.v{version}.bak")
                migrate(connection, scripts(), None if version else os.path.dirname(path))
    except Timeout:
        raise StoreBusyError(f"another process is still upgrading {path}; try again") from None
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}; check AGENTSTATE_HOME") from None
    except sqlite3.Error as error:
        raise explain(path, error) from error
    finally:
        give_to_owner(os.path.dirname(path))


def _spare_older_hooks(path: str) -> None:
    """Refuse while the installed hooks belong to another copy, which could not read the result."""
    try:
        words = shlex.split(read_text(os.path.join(os.path.dirname(path), _LAUNCHER)))
    except (OSError, ValueError):
        return
    for word in (
        word.rstrip(";") for word in words if word.rstrip(";").endswith("/agentstate_hook.py")
    ):
        for module in glob.glob(glob.escape(word).replace("python[*]", "python*")):
            package = Path(module).parents[1]
            if len(list(package.glob("migrations/[0-9]*.sql"))) < len(scripts()):
                raise StoreError(
                    f"this agentstate would upgrade {path}, and the installed hooks, which are the"
                    f" older copy's in {package}, would stop working; upgrade that copy, or run"
                    " `agentstate install` with this one"
                )


def migrate(connection: sqlite3.Connection, files: list[Path], home: str | None = None) -> None:
    """With a `home`, the database also gets back any live holds that it has lost."""
    # Imported here so that the processes that only waited for the lock never pay for it.
    from sqlite_utils import Database, Migrations

    migrations = Migrations("agentstate")
    for file in files:
        migrations(name=file.stem)(_runner(file))
    (mode,) = connection.execute("PRAGMA journal_mode = WAL").fetchone()
    if mode != "wal":
        raise StoreError(
            "this filesystem cannot hold a WAL file; set AGENTSTATE_HOME to a local disk"
        )
    database = Database(connection, execute_plugins=False)
    connection.execute("BEGIN IMMEDIATE")
    migrations.apply(database)
    if home and os.path.exists(copy := os.path.join(home, HOLDS_COPY)):
        _restore_holds(connection, copy)
    connection.execute(f"PRAGMA user_version = {len(files)}")
    connection.execute("COMMIT")


def _restore_holds(connection: sqlite3.Connection, path: str) -> None:
    """Who was running when a hold began is lost too, so it binds every agent that it names."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as copy:
        for table in ("broadcasts", "subscriptions"):
            query = "SELECT name FROM pragma_table_info(?) WHERE name != 'fixed_at'"
            names = set(connection.execute(query, (table,))) & set(copy.execute(query, (table,)))
            columns, marks = ", ".join(f'"{name}"' for (name,) in names), ", ?" * len(names)
            connection.executemany(
                f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks[2:]})",
                copy.execute(f"SELECT {columns} FROM {table}"),
            )


def _runner(file: Path) -> Callable[["Database"], None]:
    def run(database: "Database") -> None:
        # In a transaction, `executescript` looks for a statement's end at every character, which
        # takes longer than the other hooks will wait.
        statement = ""
        for part in file.read_text(encoding="utf-8").split(";"):
            statement += f"{part};"
            if sqlite3.complete_statement(statement):
                database.conn.execute(statement)
                statement = ""
        database.conn.execute(statement)

    return run


def _back_up(connection: sqlite3.Connection, target: str) -> None:
    partial = Path(f"{target}.tmp")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial)) as copy:
        connection.backup(copy)
    partial.replace(target)
