"""Whether the home can be used, and its database is whole, current and writable."""

import errno
import os
import re
import shutil
import sqlite3
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from agentstate import clients
from agentstate.agents import registry
from agentstate.base.errors import StoreError
from agentstate.base.files import DEFERRED, give_to_owner, read_text, size_of, status_of
from agentstate.base.text import count, one_line, shell_line
from agentstate.base.times import DAY, span
from agentstate.broadcasts import wake
from agentstate.doctor import salvage
from agentstate.doctor.context import LOCK_TIMEOUT, DoctorContext, Problem, Skipped, read_only
from agentstate.hook.deferred import backlog
from agentstate.install.discovery import Place
from agentstate.store import upgrade
from agentstate.store.connection import SCHEMA_VERSION, WAL_LIMIT, connect, explain

LARGE_WAL = 16 * WAL_LIMIT
LOW_SPACE = 4 << 20
_CLOCK_TICK = 0.01
"""How far a file's time may lag behind the clock."""
_LONG_WAIT = 60.0
_FIX = "Run `agentstate doctor --fix`"
_REBUILD = f"{_FIX}, which keeps a copy and rebuilds the file from all that can be read."
_SHARED = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|9p|ceph|lustre|gpfs|virtiofs|vboxsf|fakeowner|macfuse"
    r"|fuse\.(sshfs|glusterfs|rclone|s3fs|gcsfuse|grpcfuse|vmhgfs-fuse)"
)


def permissions(context: DoctorContext) -> Iterator[Problem]:
    home, path = context.settings.home, context.database
    if os.path.exists(home) and not os.path.isdir(home):
        yield Problem(f"{home} is not a directory", "Move it, or set AGENTSTATE_HOME.")
        return
    if sys.platform == "win32":
        return
    if foreign := list(_foreign_files(context)):
        more = f" (and {count(len(foreign) - 1, 'more file')})" if foreign[1:] else ""
        tops = dict.fromkeys(home if each.startswith(home) else each for each in foreign)
        yield Problem(
            f"{foreign[0]} belongs to another user{more}",
            f"Run agentstate as the owner, or `sudo chown -R $USER {shell_line(*tops)}`.",
            None if os.geteuid() else partial(_hand_back, list(tops)),
        )
        return
    for each, needed in ((home, 0o700), *((path + end, 0o600) for end in ("", "-wal", "-shm"))):
        if (status := status_of(each)) is None:
            continue
        mode, quoted = stat.S_IMODE(status.st_mode), shell_line(each)
        if mode & needed != needed or (each == home and mode & 0o077):
            who = "is open to other users" if mode & needed == needed else "is closed to its owner"
            problem, remedy = f"{each} {who} (mode {mode:03o})", f"Run `chmod {needed:o} {quoted}`."
            yield Problem(problem, remedy, partial(_change_mode, each, needed))


def filesystem(context: DoctorContext) -> Iterator[Problem]:
    home = os.path.realpath(context.settings.home)
    if kind := _shared_filesystem(home):
        yield Problem(
            f"{home} is on a shared filesystem ({kind}), where SQLite's WAL can be corrupted",
            "Set AGENTSTATE_HOME to a local disk. `agentstate relay` joins machines.",
        )


def space(context: DoctorContext) -> Iterator[Problem]:
    home = context.settings.home
    if lack := _lack_of_space(home):
        yield Problem(
            f"The disk that holds {home} {lack}, so broadcasts and receipts cannot be stored",
            f"Free some space there (`df {shell_line(home)}` names the disk), or set"
            " AGENTSTATE_HOME to another local disk.",
        )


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
            if _lack_of_space(context.settings.home):
                raise Skipped("the disk is full") from None
            problem, _, remedy = str(explain(path, error)).rpartition("; ")
            if "doctor" in remedy:
                remedy = "check the disk, and any quota or limit on the size of files"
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

    path, version = context.database, context.schema_version()
    problem = f"{path} is in format {version}, and this agentstate uses {SCHEMA_VERSION}"
    if version > SCHEMA_VERSION:
        yield Problem(problem, "Upgrade agentstate. Until then its hooks deliver nothing.")
    elif version < SCHEMA_VERSION:
        yield Problem(problem, f"{_FIX}, which keeps a backup.", bring_up_to_date)
    elif changed := _changed_objects(context):
        problem = f"{path} has lost or changed {one_line(', '.join(changed), 200)}"
        yield Problem(problem, _REBUILD, lambda: salvage.rebuild(path))


def shortfall(context: DoctorContext) -> Iterator[Problem]:
    """What a rebuild could not carry. The run that made the rebuild cannot dismiss this."""

    def dismiss(note: Path) -> str:
        note.replace(f"{note}.seen")
        return f"Moved the note of that loss to {note}.seen"

    for note in sorted(Path(context.settings.home).glob(f"*{salvage.SHORTFALL}")):
        is_earlier = note.stat().st_mtime < context.started_at - _CLOCK_TICK
        yield Problem(
            f"Rebuilding the database {read_text(str(note))}",
            "See with `agentstate list` that every freeze is still there, and broadcast again what"
            f" is missing. The damaged file is {note.with_suffix('')}. Another"
            " `agentstate doctor --fix` dismisses this.",
            partial(dismiss, note) if is_earlier else None,
        )


def wal(context: DoctorContext) -> Iterator[Problem]:
    def checkpoint() -> str:
        with context.store() as store, store.write():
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
    with context.store():
        try:
            with closing(connect(context.database, LOCK_TIMEOUT)) as connection:
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise Skipped("the database cannot be written") from None
            yield Problem(
                f"Another process has held the write lock of {context.database} for over"
                f" {LOCK_TIMEOUT:g} s, so hooks deliver nothing",
                "End its transaction. It is often a sqlite3 shell or a database browser.",
            )


def _changed_objects(context: DoctorContext) -> list[str]:
    """The tables, indexes and views that are not as the migrations make them. Extras are fine."""
    query = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"
    with closing(sqlite3.connect(":memory:")) as model, context.store() as store:
        for script in upgrade.scripts():
            model.executescript(script.read_text(encoding="utf-8"))
        actual = dict(store.rows(query))
        return [name for name, sql in model.execute(query) if actual.get(name) != sql]


def deferred(context: DoctorContext) -> Iterator[Problem]:
    """Events that hooks could not record. The next hook that gets the write lock applies them."""
    directory, ages = context.settings.path(DEFERRED), []
    for name in backlog(context.settings.home):
        with suppress(OSError):
            ages.append(time.time() - os.stat(os.path.join(directory, name)).st_mtime)
    if ages and max(ages) > _LONG_WAIT:
        yield Problem(
            f"{count(len(ages), 'hook event')} could not be recorded for {span(max(ages))}",
            "Fix any finding above. They are recorded, in order, at any agent's next hook.",
            is_note=True,
        )


def clear_leftovers(context: DoctorContext) -> Iterator[str]:
    """Remove markers and wake files that nothing waits on. Being harmless, they fail no check."""
    home = context.settings.home
    with context.store() as store:
        reserved = store.column("SELECT token FROM injections WHERE state = 'claimed' AND open = 1")
        watched = {wake.file_of(home, agent.session_id) for agent in registry.running(store)}
    markers = (path for path in Path(home).glob("*.sent") if path.stem not in reserved)
    wake_files = (path for path in Path(home, "wake").glob("*") if str(path) not in watched)
    removed = 0
    for path in (*markers, *wake_files):
        with suppress(FileNotFoundError):
            # A new file may belong to a session that the database has yet to hear of.
            if path.stat().st_mtime < time.time() - DAY:
                path.unlink()
                removed += 1
    if removed:
        yield f"Removed {count(removed, 'leftover file')}"


def _foreign_files(context: DoctorContext) -> Iterator[str]:
    """What the user whose hooks these are does not own. Under `sudo`, that is not root."""
    settings, home = context.settings, Path(context.settings.home)
    above = (each.stat().st_uid for each in (home, home.parent) if each.exists())
    owner = os.geteuid() or next(filter(None, above), 0)
    places = (Place(client, "user") for client in clients.NAMES)
    hook_files = (Path(place.path(settings)) for place in places)
    for path in (home, *home.glob("*"), *home.glob("*/*"), *hook_files):
        with suppress(OSError):
            # Settings may be root's by design, as in a read-only store, if they can be read.
            is_foreign = path.lstat().st_uid != owner and not path.is_symlink()
            if is_foreign and (path.is_relative_to(home) or not path.stat().st_mode & stat.S_IROTH):
                yield str(path)


def _hand_back(paths: list[str]) -> str:
    for path in paths:
        give_to_owner(path)
    return f"Gave {', '.join(paths)} back to the user"


def _lack_of_space(home: str) -> str | None:
    if not os.path.isdir(home):
        return None
    if (free := shutil.disk_usage(home).free) < LOW_SPACE:
        return f"has only {free >> 10:,} KB free"
    try:  # A quota, or a lack of inodes, shows only in a write.
        with TemporaryFile(dir=home, buffering=0) as file:
            file.write(bytes(1 << 16))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"refuses a new file ({error.strerror})"
    return None


def _change_mode(path: str, mode: int) -> str:
    os.chmod(path, mode)
    return f"Set the mode of {path} to {mode:o}"


def _shared_filesystem(path: str) -> str | None:
    mounts = psutil.disk_partitions(all=True)  # A later mount hides an earlier one.
    fold = str.casefold if sys.platform == "darwin" else str  # macOS ignores letter case.
    home = Path(fold(path))
    above = {each.mountpoint: each for each in mounts if home.is_relative_to(fold(each.mountpoint))}
    if not above:
        return None
    mount = above[max(above, key=len)]
    if "remote" in mount.opts.split(","):  # This is how Windows marks a network drive.
        return "a network drive"
    return mount.fstype if _SHARED.fullmatch(mount.fstype) else None
