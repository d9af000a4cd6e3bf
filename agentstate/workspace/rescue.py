"""The list of rescue copies: uncommitted files that were kept before a call discarded them.

`rescue_archive` makes a copy's archive, and `rescue_restore` puts its files back.
"""

from __future__ import annotations

import os

from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import write_atomically
from agentstate.base.record import Record
from agentstate.base.startup import dump_json, load_json
from agentstate.base.times import DAY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from agentstate.settings import Settings
    from agentstate.shell.script import Command
    from agentstate.store.connection import Store

DIRECTORY = "rescue"
LIFE = 7 * DAY
_WAITING = ".row"


class RescueCopy(Record):
    """The uncommitted files that one call was about to discard."""

    id: str
    kept_at: float
    """In seconds since the epoch."""
    agent: str | None
    """The key of the agent that made the call, or None for the operator."""
    caller: str
    """That agent, as people are told it."""
    command: str
    """The start of the call, with secrets masked."""
    size: int
    """Of the files, in bytes."""
    not_kept: int
    """How many more files there were, which did not fit or could not be read."""
    paths: tuple[str, ...]
    """Absolute."""


def archive_of(store: Store, copy_id: str) -> str:
    return os.path.join(store.home, DIRECTORY, f"{copy_id}.tar")


def uncovered(settings: Settings, paths: Sequence[str]) -> list[str]:
    """Those of the files that a copy would leave out. Nothing is written."""
    if not settings.rescue_enabled:
        return list(paths)
    sizes, left_out, spare = [], [], settings.rescue_max_bytes
    for path in paths:
        if os.path.islink(path) or os.access(path, os.R_OK):
            sizes.append((os.lstat(path).st_size, path))
        elif os.path.exists(path):
            left_out.append(path)
    for size, path in sorted(sizes):
        if (spare := spare - size) < 0:
            left_out.append(path)
    return left_out


def add(store: Store, copy: RescueCopy, checkouts: dict[str, Any]) -> None:
    """List a copy. If the database cannot be written, its row waits in a file for `prune`."""
    columns = {**copy.as_dict(), "paths": dump_json(list(copy.paths))}
    row = [*columns.values(), dump_json(checkouts)]
    try:
        _insert(store, row)
    except StoreError:
        write_atomically(archive_of(store, copy.id) + _WAITING, dump_json(row).encode())


def _insert(store: Store, row: list[Any]) -> None:
    store.execute(
        f"INSERT INTO rescue_copies ({', '.join(RescueCopy._fields)}, checkouts)"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9"
        " WHERE NOT EXISTS (SELECT 1 FROM rescue_copies WHERE id = ?1)",
        *row,
    )


def copies(store: Store, now: float, copy_id: str | None = None) -> list[RescueCopy]:
    """Newest first."""
    rows = store.rows(
        f"SELECT {', '.join(RescueCopy._fields)} FROM rescue_copies"
        " WHERE kept_at > ?1 AND (?2 IS NULL OR id = ?2) ORDER BY kept_at DESC, rowid DESC",
        *(now - LIFE, copy_id),
    )
    return [_copy(*row) for row in rows]


def _copy(*columns: Any) -> RescueCopy:
    copy = RescueCopy(*columns)
    return copy.replace(paths=tuple(load_json(columns[-1])))


def get(store: Store, copy_id: str, now: float) -> RescueCopy:
    for copy in copies(store, now, copy_id.strip().lower()):
        return copy
    raise InputError(f"no rescue copy has the id {copy_id[:40]!r}: see `agentstate rescue`")


def checkouts_of(store: Store, copy: RescueCopy) -> dict[str, Any]:
    """For each checkout, its newest `commits` and its `staged` blobs when the copy was made."""
    found: dict[str, Any] = load_json(
        store.value("SELECT checkouts FROM rescue_copies WHERE id = ?", copy.id) or "{}"
    )
    return found


def targets(store: Store, commands: Iterable[Command], now: float) -> Iterator[str]:
    """The files that any `agentstate rescue ID` among these commands would write."""
    for command in commands:
        words = command.words
        if "rescue" not in words or "--delete" in words or "--help" in words:
            continue
        place = words.index("rescue")
        if "agentstate" in words[:place]:
            try:
                for word in words[place + 1 :][:10]:
                    for copy in copies(store, now, word.strip().lower()):
                        yield from copy.paths
            except (StoreError, InputError):  # Then the command cannot find the copy either.
                return


def delete(store: Store, ids: Sequence[str]) -> None:
    for copy_id in ids:
        try:
            os.unlink(archive_of(store, copy_id))
        except FileNotFoundError:
            pass
    if ids:
        store.execute_many("DELETE FROM rescue_copies WHERE id = ?", [(each,) for each in ids])


def prune(store: Store, now: float) -> None:
    """List the copies whose rows are waiting, and delete those of over 7 days ago.

    An archive that a killed hook left with no row is deleted at the same age.
    """
    directory, old = os.path.join(store.home, DIRECTORY), []
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        path = os.path.join(directory, name)
        try:
            if name.endswith(_WAITING):
                with open(path, encoding="utf-8") as file:
                    _insert(store, load_json(file.read()))
                os.unlink(path)
            elif name.endswith(".tar") and os.stat(path).st_mtime <= now - LIFE:
                old.append(name.removesuffix(".tar"))
        except FileNotFoundError:  # Another process has just done the same.
            pass
    old += store.column("SELECT id FROM rescue_copies WHERE kept_at <= ?", now - LIFE)
    delete(store, old)
