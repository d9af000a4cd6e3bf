"""A copy of the live holds, which binds calls when the database or the package cannot.

It is three files in the home, which exist only while a hold is live or scheduled. `holds.db` has
the rows that `holds.in_force` reads, and can be opened from a sandbox. `holds.live` has a line for
each hold with its start and end in seconds, for `hooks/package_gone.sh`, which has only a shell.
`holds.rules` says for which holds the stand-ins were written, so that few refreshes look at those.
"""

from __future__ import annotations

import os
import time

from agentstate.base import files
from agentstate.base.errors import StoreError
from agentstate.base.lazy import load
from agentstate.store.connection import Store, connect

DATABASE = files.HOLDS_COPY
TIMES = "holds.live"
RULES = "holds.rules"

_LIVE = "FROM broadcasts INDEXED BY broadcasts_holding WHERE holds NOT NULL AND live_until > ?1"
_TABLES = {
    "broadcasts": f"SELECT * {_LIVE}",
    "deliveries": "SELECT agent, broadcast FROM deliveries"
    f" WHERE broadcast IN (SELECT id {_LIVE} AND fixed_at NOT NULL)",
    "inboxes": "SELECT agent, inherited, opened_at, opened_after, closed_after FROM inboxes"
    " WHERE closed_after IS NULL AND (inherited != ''"
    f" OR EXISTS (SELECT 1 {_LIVE} AND fixed_at NOT NULL))",
    "subscriptions": f"SELECT * FROM subscriptions WHERE EXISTS (SELECT 1 {_LIVE})",
}


def read(home: str) -> Store | None:
    """The copy, as a store for the functions of `holds`. None if no hold is live."""
    return Store.frozen(home, DATABASE) if os.path.exists(os.path.join(home, DATABASE)) else None


def follow(store: Store) -> None:
    """Refresh the copy once the open transaction, or else the next, has committed."""
    store.after_commit(refresh, store)


def refresh(store: Store) -> None:
    """Make the copy match the database. A failure is logged, since the change itself stands."""
    now = time.time()
    try:
        # Two writers may finish in either order, so each looks again after it has written.
        while changed := {
            path: data for path, data in _contents(store, now).items() if data != _on_disk(path)
        }:
            if os.path.join(store.home, RULES) in changed:
                place_stand_ins(store, now)
            for path, data in changed.items():
                if data:
                    files.write_atomically(path, data)
                else:
                    os.unlink(path)
    except FileNotFoundError:
        pass  # Another writer has removed the copy, and will look again.
    except (OSError, StoreError) as error:
        from agentstate.base import log

        log.record(store.home, "copy of holds", error)


def place_stand_ins(store: Store, now: float) -> None:
    """Write the stand-ins, and again if another writer has changed the holds meanwhile."""
    placed = None
    while placed != (rows := store.rows(f"SELECT holds, live_until {_LIVE}", now)):
        rules = [rule for text, _ in rows for rule in text.split("\n")]
        until = max((end for _, end in rows), default=0)
        load("agentstate.broadcasts.stand_ins:write")(store.home, rules, until)
        placed = rows


def _contents(store: Store, now: float) -> dict[str, bytes]:
    """What each file should hold, by its path. An empty one should not exist."""
    spans = store.rows(f"SELECT ifnull(starts_at, 0), live_until, holds {_LIVE}", now)
    times = "".join(f"{int(start)} {int(end) + 1}\n" for start, end, _ in spans)
    rules = "".join(f"{int(end)} {holds}\n" for _, end, holds in spans)
    return {
        os.path.join(store.home, DATABASE): _database(store, now) if spans else b"",
        os.path.join(store.home, TIMES): times.encode(),
        os.path.join(store.home, RULES): rules.encode(),
    }


def _database(store: Store, now: float) -> bytes:
    copy = connect(":memory:", 0)
    try:
        for table, query in _TABLES.items():
            names, rows = store.named_rows(query, now)
            copy.execute(f"CREATE TABLE {table} ({', '.join(names)})")
            copy.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", rows)
        # Nobody knows yet who will be running when a scheduled hold starts: it binds all it names.
        copy.execute("UPDATE broadcasts SET fixed_at = NULL WHERE starts_at > ?", (now,))
        copy.execute("CREATE INDEX broadcasts_holding ON broadcasts (live_until)")
        return copy.serialize()
    finally:
        copy.close()


def _on_disk(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""
