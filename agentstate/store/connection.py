"""A connection to the database, and the only way to write to it."""

from __future__ import annotations

import os
import time

from agentstate.base.errors import InputError, StoreBusyError, StoreError
from agentstate.base.files import shipped, size_of, status_of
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
_EARLY_WAL_LIMIT = 160 << 10
"""Other processes empty the WAL sooner, so that a client seldom waits while a hook does it."""
PRUNE_STEP = 200
"""The most rows that one round of pruning takes from a table."""

_HOOK_PATIENCE = 1.2
_PATIENCE = 15.0
_REMEDIES = {
    "SQLITE_BUSY": "another process is holding the write lock; end its transaction and try again",
    "SQLITE_FULL": "free some disk space",
    "SQLITE_IOERR": "free some disk space, or else check the disk",
    "SQLITE_READONLY": "check the permissions of the file and its directory",
    "SQLITE_CANTOPEN": "check the permissions of the file and its directory",
    "SQLITE_CORRUPT": "run `agentstate doctor --fix`",
    "SQLITE_NOTADB": "run `agentstate doctor --fix`",
}


def connect(path: str, timeout: float) -> sqlite.Connection:
    """A connection that never checkpoints unasked: see `Store._checkpoint`."""
    connection = sqlite.connect(
        path, timeout=timeout, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
    except sqlite.Error:
        connection.close()
        raise
    return connection


def explain(path: str, error: Exception) -> StoreError:
    code = _code(error)
    kind = StoreBusyError if code == "SQLITE_BUSY" else StoreError
    return kind(f"{path}: {error}; {_REMEDIES.get(code, 'run `agentstate doctor`')}")


def _code(error: BaseException | None) -> str:
    return "_".join((getattr(error, "sqlite_errorname", None) or "").split("_")[:2])


def _read_only(path: str, option: str = "") -> sqlite.Connection:
    """A connection that leaves the files alone when it closes."""
    escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    address = f"file:{escaped}?mode=ro{option}"
    return sqlite.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def _close_without_checkpoint(connection: sqlite.Connection, path: str) -> None:
    """Only the last connection to close checkpoints, so a read-only one is made the last."""
    last = _read_only(path)
    try:
        last.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    except sqlite.Error:
        pass  # It shares the stale index and may read nonsense, but by then it has its lock.
    connection.close()
    last.close()


def _not_unicode(error: UnicodeEncodeError) -> InputError:
    return InputError(f"{error.object[:200]!r} is not valid Unicode: use a name that is UTF-8")


def _identity(path: str) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if (status := status_of(path)) else None


class Store:
    """The database of one home. It is opened at first use, and created or upgraded if need be.

    A hook's store waits a little over a second for locks, in all, and does not sync its commits:
    a power cut can cost a receipt. Any other store waits longer, and its commits are on disk.
    A store may pass from one thread to another, but only one may use it at a time.
    """

    def __init__(self, home: str, *, for_hook: bool = False) -> None:
        self.home = home
        self.path = os.path.join(home, FILE_NAME)
        self._for_hook = for_hook
        self._patience = _HOOK_PATIENCE if for_hook else _PATIENCE
        self._after_commit: dict[object, Callable[[], object]] = {}
        self._ready_to_write = False
        self._opened: sqlite.Connection | None = None
        self._files: tuple[object, object] = (None, None)
        """Which database and WAL index the connection has open."""
        self._unwritable: StoreError | None = None
        self._batch_patience: float | None = None
        self.is_copy = False
        self._failure: StoreError | None = None
        self._pinned: StoreError | None = None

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
            connection = self._connect()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        except sqlite.Error as error:
            raise explain(self.path, error) from error
        if version == SCHEMA_VERSION:
            self._files = (file, _identity(f"{self.path}-shm"))
            return connection
        connection.close()
        if version > SCHEMA_VERSION:
            raise StoreError(
                f"{self.path} was written by a newer agentstate (format {version}; this one"
                f" reads {SCHEMA_VERSION}) and is left untouched; upgrade agentstate"
            )
        return None

    def _connect(self) -> sqlite.Connection:
        """A full disk or a sandbox keeps the WAL index from being made, but the file is read."""
        try:
            connection = connect(self.path, self._patience)
            # These two expire every prepared statement, so they come before any.
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS fsync stops at the disk's cache.
            connection.execute("PRAGMA user_version")
            return connection
        except sqlite.Error as error:
            if _code(error) not in ("SQLITE_IOERR", "SQLITE_FULL", "SQLITE_CANTOPEN"):
                raise
            self._unwritable = explain(self.path, error)
        has_wal = size_of(f"{self.path}-wal")
        return _read_only(self.path, "&readonly_shm=1" if has_wal else "&immutable=1")

    def _connect_after_upgrade(self) -> sqlite.Connection:
        from agentstate.store.upgrade import upgrade

        upgrade(self.path, self._patience)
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
            is_current = self.is_copy or self.value("PRAGMA user_version") == SCHEMA_VERSION
            if is_current and not (self._unwritable or self._was_replaced()):
                return False
        except StoreError:
            pass
        self.close()
        self._failure = self._pinned
        return True

    def join(self, other: Store) -> bool:
        """Open the file that another thread's store has open, if any. Returns whether it could.

        This is `follow` for a new store, which has no file of its own to compare with.
        """
        if other._opened is None:
            return True
        if other._was_replaced():
            return False
        try:
            self.open()
        except StoreError:
            return False
        return True

    def pin(self, remedy: str) -> None:
        """Have every statement fail once the file is let go, for work that belongs to that file."""
        self._pinned = StoreError(f"{self.path} was replaced or upgraded; {remedy}")

    def renew(self) -> None:
        """Ready a hook's store for another event, which gets its own try and its own patience."""
        self._patience, self._failure = _HOOK_PATIENCE, None

    def _was_replaced(self) -> bool:
        current = (_identity(self.path), _identity(f"{self.path}-shm"))
        return not self.is_copy and current != self._files

    def close(self) -> None:
        """If our WAL index was deleted, a checkpoint that went by it would corrupt the file."""
        if self._opened and _identity(self.path) == self._files[0] and self._was_replaced():
            _close_without_checkpoint(self._opened, self.path)
        elif self._opened:
            self._opened.close()
        self._opened = self._failure = self._unwritable = None
        self._ready_to_write = False

    def copy(self) -> Store:
        """The database as it stands, in memory, where it can be changed without the lock."""
        copy = Store(self.home)
        copy._opened, copy.is_copy = connect(":memory:", 0), True
        try:
            self.open().backup(copy._opened)
            copy._opened.execute("PRAGMA foreign_keys = ON")
        except sqlite.Error as error:
            raise explain(self.path, error) from error
        return copy

    @classmethod
    def frozen(cls, home: str, name: str) -> Store:
        """Another file of the home, which is only ever replaced whole and so needs no lock."""
        store = cls(home)
        store.path, store.is_copy = os.path.join(home, name), True
        try:
            store._opened = _read_only(store.path, "&immutable=1")
        except sqlite.Error as error:
            raise explain(store.path, error) from error
        return store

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

    def named_rows(self, sql: str, *parameters: object) -> tuple[list[str], list[Any]]:
        """The names of the columns, and every row."""
        try:
            cursor = self.open().execute(sql, parameters)
            return [column[0] for column in cursor.description], cursor.fetchall()
        except sqlite.Error as error:
            raise explain(self.path, error) from error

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

    def batch(self, patience: float) -> LazyTransaction:
        """Make one transaction of whatever is written inside. With no write, no lock is taken."""
        return LazyTransaction(self, patience)

    def after_commit(self, action: Callable[..., object], *arguments: object) -> None:
        """Call `action` if the open transaction commits, and once however often it is asked for."""
        self._after_commit[action, *map(id, arguments)] = lambda: action(*arguments)

    def _begin(self) -> None:
        if not self._for_hook:
            self.follow()
        self.open()
        if self._unwritable:
            raise self._unwritable
        if not self._ready_to_write:
            self.rows(f"PRAGMA synchronous = {'NORMAL' if self._for_hook else 'FULL'}")
            self.rows("PRAGMA journal_size_limit = 0")
            self._ready_to_write = True
        patience = min(self._patience, self._batch_patience or self._patience)
        self.rows(f"PRAGMA busy_timeout = {max(int(patience * 1000), 0)}")
        started = time.monotonic()
        try:
            self.rows("BEGIN IMMEDIATE")
        finally:
            if self._for_hook:
                self._patience -= time.monotonic() - started

    def _end(self, commit: bool) -> None:
        actions, self._after_commit = self._after_commit, {}
        try:
            if commit:
                self.rows("COMMIT")
        finally:
            if self.open().in_transaction:
                self.rows("ROLLBACK")
        if commit and not self.is_copy:
            for action in actions.values():
                action()
            if not self._for_hook:  # A hook does this last, after its reply.
                self.bound_wal()

    def bound_wal(self) -> None:
        """Empty the WAL if it has passed its limit. If that fails, a later write tries again."""
        limit = WAL_LIMIT if self._for_hook else _EARLY_WAL_LIMIT
        try:
            if self._ready_to_write and os.stat(self.path + "-wal").st_size > limit:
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
            self._outermost = self._store._batch_patience is None
        if not (self._outermost or self._commit):
            self._earlier_actions = dict(self._store._after_commit)
            self._store.rows("SAVEPOINT dry_run")

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._outermost:
            self._store._end(commit=self._commit and kind is None)
        elif not self._commit and self._store.open().in_transaction:
            self._store._after_commit = self._earlier_actions
            self._store.rows("ROLLBACK TO dry_run")
            self._store.rows("RELEASE dry_run")


class LazyTransaction:
    def __init__(self, store: Store, patience: float) -> None:
        self._store, self._patience = store, patience

    def __enter__(self) -> None:
        self._store._batch_patience = self._patience

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        store = self._store
        store._batch_patience = None
        if store._opened and (store._opened.in_transaction or store._after_commit):
            store._end(commit=kind is None and store._opened.in_transaction)
