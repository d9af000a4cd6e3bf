"""Rebuilding a damaged database in place, from every row that can still be read.

The file is never renamed: its WAL goes by name, so no swap of the pair is atomic, and a process
that had the old file open would go on committing to it.
"""

import os
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from filelock import FileLock, Timeout

from agentstate.base.errors import StoreError
from agentstate.base.files import size_of, write_atomically
from agentstate.base.text import count
from agentstate.broadcasts import deliveries, hold_copy
from agentstate.doctor import recovery
from agentstate.doctor.context import read_only
from agentstate.store import upgrade
from agentstate.store.connection import FILE_NAME, SCHEMA_VERSION, Store, connect

SHORTFALL = ".shortfall"
"""Ends the name of the note, beside a damaged copy, of what could not be carried out of it."""
LOCK_TIMEOUT = 20.0
_TOLERATE_DAMAGE = "PRAGMA writable_schema = ON"
"""Without this, a file that was cut short cannot be opened."""
_COPIES = 4
"""The kept copy, a working copy, the new file and its pages in the WAL."""


def rebuild(path: str) -> str:
    """Returns what was done. The damaged bytes are kept beside the file."""
    home = os.path.dirname(path)
    needed = _COPIES * (size_of(path) + size_of(f"{path}-wal"))
    if shutil.disk_usage(home).free < needed:
        raise StoreError(f"rebuilding {path} needs {(needed >> 20) + 1} MB of free disk space")
    aside = f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"
    try:
        # `file` is closed last, since closing any descriptor drops this process's locks on it.
        with FileLock(f"{path}.lock", timeout=LOCK_TIMEOUT), open(path, "r+b", buffering=0) as file:
            for leftover in Path(home).glob("rebuild-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            with TemporaryDirectory(prefix="rebuild-", dir=home) as scratch:
                carried = _rebuild(file, path, aside, scratch)
    except Timeout:
        raise StoreError(f"another process is upgrading or repairing {path}; try again") from None
    with Store(home) as store, store.write():
        hold_copy.follow(store)  # The end of this write also empties a WAL that is past its limit.
    return (
        f"Rebuilt the database with {count(sum(carried.rows.values()), 'row')}, among them"
        f" {count(carried.rows['broadcasts'], 'broadcast')}. The damaged one is kept as {aside}"
    )


def _rebuild(file: BinaryIO, path: str, aside: str, scratch: str) -> recovery.Carried:
    def fill() -> recovery.Carried:
        if not os.path.exists(aside):
            _copy(file, path, aside)
        _copy(file, path, old)
        carried = recovery.carry(old, new, upgrade.scripts()[:version])
        with closing(connect(new, 0)) as connection:
            upgrade.migrate(connection, upgrade.scripts(), os.path.dirname(path))
        with Store(scratch) as store:  # A lost receipt then causes a repeat, and not a miss.
            deliveries.reset_inboxes(store)
        if carried.shortfall:
            write_atomically(aside + SHORTFALL, carried.shortfall.encode())
        return carried

    old, new = os.path.join(scratch, "old.db"), os.path.join(scratch, FILE_NAME)
    if _format(path) is None:
        _copy(file, path, aside)
        _write_header(file)
    if (found := _format(path)) is None:
        raise StoreError(f"SQLite cannot open {path} at all; move it away, with its -wal and -shm")
    version, page_size = found
    version = version if 0 < version <= SCHEMA_VERSION else SCHEMA_VERSION
    with closing(connect(new, 0)) as source, closing(connect(path, LOCK_TIMEOUT)) as target:
        target.execute(_TOLERATE_DAMAGE)
        source.execute(f"PRAGMA page_size = {page_size}")
        upgrade.migrate(source, upgrade.scripts()[:version])
        return _overwrite(target, source, fill)


def _overwrite(
    target: sqlite3.Connection, source: sqlite3.Connection, fill: Callable[[], recovery.Carried]
) -> recovery.Carried:
    """Replace the target's content in one transaction, which `fill` runs inside.

    A backup takes the target's write lock at its first page and holds it to its last, and starts
    over when its source changes. So nothing can be committed that `fill` did not see.
    """
    results: list[recovery.Carried] = []

    def after_page(status: int, *_: int) -> None:
        if status == sqlite3.SQLITE_BUSY:
            raise StoreError("another process is holding the write lock; end its transaction")
        if status == sqlite3.SQLITE_OK and not results:
            results.append(fill())

    source.backup(target, pages=1, progress=after_page)
    return results[0]


def _format(path: str) -> tuple[int, int] | None:
    """The schema version and page size, or None if the file's header is past reading."""
    try:
        with read_only(path) as connection:
            connection.execute(_TOLERATE_DAMAGE)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            return version, connection.execute("PRAGMA page_size").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return None
        raise


def _write_header(file: BinaryIO) -> None:
    """Give the file the 100 bytes without which SQLite will not lock it (sqlite.org/fileformat)."""
    header = bytearray(100)
    struct.pack_into(">16sH6B", header, 0, b"SQLite format 3", 4096, 2, 2, 0, 64, 32, 32)
    for offset, value in {44: 4, 56: 1, 60: SCHEMA_VERSION}.items():  # Format, UTF-8, version.
        struct.pack_into(">I", header, offset, value)
    file.seek(0)
    file.write(header)


def _copy(file: BinaryIO, path: str, target: str) -> None:
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{path}-wal", f"{target}-wal")
    file.seek(0)
    with open(target, "wb") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())
