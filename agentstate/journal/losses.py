"""Losses: work that a call removed. This is the only module that writes `rescue_copies` and
`lost_files`."""

from __future__ import annotations

import os
import time

from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import read_text, remove
from agentstate.base.hints import Iterable, Iterator, Mapping, Sequence
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.base.startup import dump_json, load_json
from agentstate.base.text import one_line
from agentstate.base.times import DAY
from agentstate.journal.tables import NOT_KEPT, SHREDDED, File, stored
from agentstate.shell.script import Command
from agentstate.store.connection import Store

LIFE = 7 * DAY
_COMMAND_BYTES = 200


class RescueCopy(Record):
    """One loss: the uncommitted files that a call removed work from, as they were before it."""

    id: str
    kept_at: float
    """In seconds since the epoch."""
    agent: str | None
    """The key of the agent that made the call, or None if no agent is known to have."""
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


class LostFile(Record):
    """One file of a loss. The schema explains each field."""

    checkout: str
    path: str
    content: str
    mode: int
    size: int
    folders: str = ""
    base: str = ""
    steps: str = ""
    weave: str = ""
    left_behind: str = ""
    victims: tuple[str, ...] = ()

    @classmethod
    def of(cls, top: str, file: File, left_behind: str) -> LostFile:
        shared = {name: value for name, value in file.as_dict().items() if name in cls._names}
        return cls(top, left_behind=left_behind, **shared)

    @property
    def as_file(self) -> File:
        return File(
            **{name: value for name, value in self.as_dict().items() if name in File._names}
        )

    @property
    def location(self) -> str:
        return os.path.join(self.checkout, self.path)


def add(
    store: Store,
    files: Sequence[LostFile],
    agent: str | None,
    caller: str,
    command: str,
    call: int | None = None,
    untold: str | None = None,
) -> str:
    """Returns the loss's id. With `untold`, it is announced in that checkout once `call` ends."""
    kept = [each for each in files if each.content[:1] not in (NOT_KEPT, SHREDDED)]
    store.execute(
        f"INSERT INTO rescue_copies ({', '.join(RescueCopy._fields)}, checkouts, call, untold)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, '{}', ?, ?)",
        loss := new_id(),
        time.time(),
        agent,
        caller,
        one_line(command, _COMMAND_BYTES),
        sum(each.size for each in kept),
        len(files) - len(kept),
        dump_json(sorted(each.location for each in kept)),
        call,
        untold,
    )
    _add_files(store, loss, kept)
    return loss


def _add_files(store: Store, loss: str, files: Iterable[LostFile]) -> None:
    rows = (
        {**each.as_dict(), "path": stored(each.path), "victims": dump_json(list(each.victims))}
        for each in files
    )
    store.execute_many(
        f"INSERT OR IGNORE INTO lost_files VALUES (?{', ?' * len(LostFile._fields)})",
        [(loss, *row.values()) for row in rows],
    )


def copies(store: Store, now: float, condition: str = "1", *parameters: object) -> list[RescueCopy]:
    """Newest first."""
    rows = store.rows(
        f"SELECT {', '.join(RescueCopy._fields)} FROM rescue_copies"
        f" WHERE kept_at > ? AND {condition} ORDER BY kept_at DESC, rowid DESC",
        now - LIFE,
        *parameters,
    )
    return [RescueCopy(*row).replace(paths=tuple(load_json(row[-1]))) for row in rows]


def files(store: Store, condition: str, *parameters: object) -> list[LostFile]:
    """Oldest first."""
    query = f"SELECT {', '.join(LostFile._fields)} FROM lost_files WHERE {condition}"
    return [
        LostFile(top, os.fsdecode(path), *rest).replace(victims=tuple(load_json(victims)))
        for top, path, *rest, victims in store.rows(f"{query} ORDER BY +rowid", *parameters)
    ]


def settle(store: Store, loss: str, still_lost: Sequence[LostFile]) -> None:
    """Leave a loss with only these of its files, and with nobody still to be told."""
    if not still_lost:
        delete(store, [loss])
        return
    store.execute("DELETE FROM lost_files WHERE loss = ?", loss)
    _add_files(store, loss, still_lost)
    store.execute(
        "UPDATE rescue_copies SET untold = NULL, paths = ?, size = ? WHERE id = ?",
        dump_json(sorted(each.location for each in still_lost)),
        sum(each.size for each in still_lost),
        loss,
    )


def move(store: Store, top: str, new_top: str, names: Mapping[str, str]) -> None:
    """What these files have lost is to be put back where they are now."""
    for loss in store.column("SELECT DISTINCT loss FROM lost_files WHERE checkout = ?", top):
        moved = [
            each.replace(checkout=new_top, path=names[each.path])
            if each.checkout == top and each.path in names
            else each
            for each in files(store, "loss = ?", loss)
        ]
        if any(each.checkout == new_top for each in moved):
            settle(store, loss, moved)


def delete(store: Store, ids: Iterable[str]) -> None:
    rows = [(each,) for each in ids]
    for (copy_id,) in rows:
        remove(archive_of(store, copy_id))
    store.execute_many("DELETE FROM lost_files WHERE loss = ?", rows)
    store.execute_many("DELETE FROM rescue_copies WHERE id = ?", rows)


def forget_contents(store: Store, ids: str) -> None:
    """Take the files with these contents, given as JSON, out of their losses."""
    theirs = "content IN (SELECT value FROM json_each(?))"
    with store.write():
        touched = store.column(f"SELECT DISTINCT loss FROM lost_files WHERE {theirs}", ids)
        store.execute(f"DELETE FROM lost_files WHERE {theirs}", ids)
        for loss in touched:
            settle(store, loss, files(store, "loss = ?", loss))


def archive_of(store: Store, copy_id: str) -> str:
    """Where release 0.2.0 kept a copy's files."""
    return os.path.join(store.home, "rescue", f"{copy_id}.tar")


def list_waiting(store: Store) -> None:
    """When the database was locked, release 0.2.0 left a copy's row in a file beside it."""
    folder = os.path.dirname(archive_of(store, ""))
    for name in os.listdir(folder) if os.path.isdir(folder) and not store.is_copy else ():
        if name.endswith(".row"):
            store.execute(
                f"INSERT INTO rescue_copies ({', '.join(RescueCopy._fields)}, checkouts) SELECT"
                " ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9"
                " WHERE ?1 NOT IN (SELECT id FROM rescue_copies)",
                *load_json(read_text(os.path.join(folder, name))),
            )
            remove(os.path.join(folder, name))


def targets(store: Store, commands: Iterable[Command], now: float) -> Iterator[str]:
    """The files that any `agentstate rescue ID` among these commands would write."""
    for command in commands:
        words = command.words
        if "rescue" not in words or not {"--delete", "--diff", "--help"}.isdisjoint(words):
            continue
        place = words.index("rescue")
        operands = [word for word in words[place + 1 :] if not word.startswith("-")]
        if "agentstate" not in words[:place] or not operands:
            continue
        wanted = operands[0].strip().lower()
        chosen = tuple(os.path.normpath(os.path.join(command.cwd, each)) for each in operands[1:])
        try:
            found = [path for copy in copies(store, now, "id = ?", wanted) for path in copy.paths]
            query = "SELECT checkout || '/' || path FROM file_versions WHERE id = ?"
            found += store.column(query, wanted)
        except (StoreError, InputError):  # Then the command cannot find the copy either.
            return
        yield from [path for path in found if path in chosen] or found
