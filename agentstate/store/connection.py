"""A connection to the database, and the only way to write to it."""

from __future__ import annotations

import os
import time

from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import shipped
from agentstate.base.startup import import_sqlite

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3 as sqlite
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Self
else:
    sqlite = import_sqlite()

FILE_NAME = "state.db"
SCHEMA_VERSION = sum(
    name.endswith(".sql") and name[0].isdigit() for name in os.listdir(shipped("migrations"))
)
"""The number of the last migration, which a current file has as its `user_version`."""
WAL_LIMIT = 256 << 10
PRUNE_STEP = 200
"""The most rows that one round of pruning takes from a table."""

_HOOK_PATIENCE = 1.2
_PATIENCE = 15.0
_REMEDIES = {
    "SQLITE_BUSY": "another process is holding the write lock; end its transaction and try again",
    "SQLITE_FULL": "free some disk space",
    "SQLITE_READONLY": "check the permissions of the file and its directory",
    "SQLITE_CANTOPEN": "check the permissions of the file and its directory",
    "SQLITE_CORRUPT": "run `agentstate doctor --fix`",
    "SQLITE_NOTADB": "run `agentstate doctor --fix`",
}


def connect(path: str, timeout: float) -> sqlite.Connection:
    """A connection that never checkpoints unasked: see `Store._checkpoint`."""
    connection = sqlite.connect(path, timeout=timeout, isolation_level=None)
    try:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
    except sqlite.Error:
        connection.close()
        raise
    return connection


def explain(path: str, error: Exception) -> StoreError:
    code = "_".join((getattr(error, "sqlite_errorname", None) or "").split("_")[:2])
    return StoreError(f"{path}: {error}; {_REMEDIES.get(code, 'run `agentstate doctor`')}")


def _not_unicode(error: UnicodeEncodeError) -> InputError:
    return InputError(f"{error.object[:200]!r} is not valid Unicode: use a name that is UTF-8")


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Store:
    """The database of one home. It is opened at first use, and created or upgraded if need be.

    A hook's store waits a little over a second for locks, in all, and does not sync its commits:
    a power cut can cost a receipt. Any other store waits longer, and its commits are on disk.
    """

    def __init__(self, home: str, *, for_hook: bool = False) -> None:
        self.home = home
        self.path = os.path.join(home, FILE_NAME)
        self._for_hook = for_hook
        self._patience = _HOOK_PATIENCE if for_hook else _PATIENCE
        self._after_commit: list[Callable[[], object]] = []
        self._ready_to_write = False
        self._opened: sqlite.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._failure: StoreError | None = None

    def open(self) -> sqlite.Connection:
        """Raises StoreError. A hook tries only once, since each try may wait for a lock."""
        if self._failure:
            raise self._failure
        if self._opened is None:
            try:
                self._opened = self._connect_if_current() or self._connect_after_upgrade()
            except StoreError as error:
                self._failure = error if self._for_hook else None
                raise
        return self._opened

    def _connect_if_current(self) -> sqlite.Connection | None:
        if (file := _identity(self.path)) is None:
            return None
        try:
            connection = connect(self.path, self._patience)
            try:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
            except sqlite.Error:
                connection.close()
                raise
        except sqlite.Error as error:
            raise explain(self.path, error) from error
        if version == SCHEMA_VERSION:
            self._file = file
            return connection
        connection.close()
        if version > SCHEMA_VERSION:
            raise StoreError(
                f"{self.path} was written by a newer agentstate (format {version}; this one"
                f" reads {SCHEMA_VERSION}) and is left untouched; upgrade agentstate"
            )
        return None

    def _connect_after_upgrade(self) -> sqlite.Connection:
        from agentstate.store.upgrade import upgrade

        upgrade(self.path)
        if connection := self._connect_if_current():
            return connection
        raise StoreError(f"{self.path} changed during its upgrade; try again")

    def follow(self) -> bool:
        """Let go of a file that has been deleted, replaced or upgraded. Returns whether it had.

        Such a file stays usable, but no hook reads it. Whatever outlives one command calls this
        before each piece of work, and the next statement opens the file that is there now.
        """
        if self._opened is None or self._opened.in_transaction:
            return False
        try:
            if (_identity(self.path), self.value("PRAGMA user_version")) == (
                self._file,
                SCHEMA_VERSION,
            ):
                return False
        except StoreError:
            pass
        self.close()
        return True

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = self._failure = None
        self._ready_to_write = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """Every row at once, so that no read is left open."""
        try:
            return self.open().execute(sql, parameters).fetchall()
        except sqlite.Error as error:
            raise explain(self.path, error) from error
        except UnicodeEncodeError as error:
            raise _not_unicode(error) from None

    def row(self, sql: str, *parameters: object) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return (self.row(sql, *parameters) or (None,))[0]

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def execute(self, sql: str, *parameters: object) -> int:
        """Run one statement, in its own transaction unless one is open. Returns rows changed."""
        return self.execute_many(sql, (parameters,))

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        with self.write():
            try:
                return self.open().executemany(sql, rows).rowcount
            except sqlite.Error as error:
                raise explain(self.path, error) from error
            except UnicodeEncodeError as error:
                raise _not_unicode(error) from None

    def write(self, *, commit: bool = True) -> Transaction:
        """A `BEGIN IMMEDIATE` transaction, or a part of the one that is open.

        With `commit=False` it is always rolled back, which makes any change a dry run.
        """
        return Transaction(self, commit)

    def after_commit(self, action: Callable[[], object]) -> None:
        """Run `action` once the open transaction has committed, and not otherwise."""
        self._after_commit.append(action)

    def _begin(self) -> None:
        if not self._ready_to_write:
            self.rows(f"PRAGMA synchronous = {'NORMAL' if self._for_hook else 'FULL'}")
            self.rows("PRAGMA foreign_keys = ON")
            self.rows("PRAGMA journal_size_limit = 0")
            self._ready_to_write = True
        if not self._for_hook:
            self.rows("BEGIN IMMEDIATE")
            return
        self.rows(f"PRAGMA busy_timeout = {max(int(self._patience * 1000), 0)}")
        started = time.monotonic()
        try:
            self.rows("BEGIN IMMEDIATE")
        finally:
            self._patience -= time.monotonic() - started

    def _end(self, commit: bool) -> None:
        actions, self._after_commit = self._after_commit, []
        try:
            if commit:
                self.rows("COMMIT")
        finally:
            if self.open().in_transaction:
                self.rows("ROLLBACK")
        if commit:
            for action in actions:
                action()
            if not self._for_hook:  # A hook does this last, after its reply.
                self.bound_wal()

    def bound_wal(self) -> None:
        """Empty the WAL if it has passed its limit. If that fails, a later write tries again."""
        try:
            if self._ready_to_write and os.stat(self.path + "-wal").st_size > WAL_LIMIT:
                self._checkpoint()
        except (OSError, StoreError, sqlite.Error):
            pass

    def _checkpoint(self) -> None:
        """Checkpoint while holding the write lock.

        SQLite before 3.51.3 can lose a commit that resets the WAL while a checkpoint is starting
        (sqlite.org/wal.html, "The WAL-Reset Bug"). TRUNCATE is no cure, because it carries on as
        PASSIVE when it cannot get the write lock. So this connection takes the lock, and a second
        one does the copying.
        """
        self._begin()
        try:
            copier = connect(self.path, 0)
            try:
                copier.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
                busy, frames, copied = copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            finally:
                copier.close()
        finally:
            self._end(commit=False)
        if not busy and frames == copied:
            # The next commit rewinds and truncates the WAL. It must be ours: the next process to
            # open the file alone rebuilds the WAL index, which forgets that a checkpoint was made.
            self._begin()
            try:
                self.rows(f"PRAGMA user_version = {self.value('PRAGMA user_version')}")
                self.rows("COMMIT")
            finally:
                self._end(commit=False)


class Transaction:
    def __init__(self, store: Store, commit: bool) -> None:
        self._store, self._commit = store, commit

    def __enter__(self) -> None:
        self._outermost = not self._store.open().in_transaction
        if self._outermost:
            self._store._begin()
        elif not self._commit:
            self._earlier_actions = list(self._store._after_commit)
            self._store.rows("SAVEPOINT dry_run")

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._outermost:
            self._store._end(commit=self._commit and kind is None)
        elif not self._commit and self._store.open().in_transaction:
            self._store._after_commit = self._earlier_actions
            self._store.rows("ROLLBACK TO dry_run")
            self._store.rows("RELEASE dry_run")
