"""What each injection carried and what became of it, from which a delivery's state follows."""

from __future__ import annotations

import os

from agentstate.base.errors import InputError, StoreError
from agentstate.base.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.store.connection import Store

    Piece = tuple[int, int, str]
    """A range of characters, and the state of the injection that carried it."""

MAX_SENDS = 3
_PROGRESS = ("claimed", "sent", "seen")


def pieces_of(store: Store, key: str, entry_id: str) -> list[Piece]:
    return store.rows(
        "SELECT start, stop, state FROM pieces p JOIN injections USING (token)"
        " WHERE p.agent = ? AND broadcast = ? AND stop > start",
        *(key, entry_id),
    )


def first_gap(pieces: Sequence[Piece], length: int) -> tuple[int, int] | None:
    """The first range that no injection is still good for."""
    reached = 0
    for start, stop, state in sorted(pieces):
        if state in _PROGRESS:
            if start > reached:
                return reached, start
            reached = max(reached, stop)
    return (reached, length) if reached < length else None


def state_of(pieces: Sequence[Piece], length: int, acked: bool) -> str:
    """A delivery has got as far as the slowest of its parts."""
    if gap := first_gap(pieces, length):
        drops = sum(state == "dropped" and start <= gap[0] < stop for start, stop, state in pieces)
        return "lost" if drops >= MAX_SENDS else "pending"
    if acked:
        return "acked"
    return min((state for _, _, state in pieces if state in _PROGRESS), key=_PROGRESS.index)


def settle(store: Store, token: str, state: str, *, final: bool = True) -> None:
    """Record an injection's new state, and restate the deliveries that it carried."""
    store.execute(
        "UPDATE injections SET state = ?, open = ? WHERE token = ?", state, not final, token
    )
    restate(store, token)


def restate(store: Store, token: str) -> None:
    for key, entry_id, length, acked in store.rows(
        "SELECT agent, broadcast, length, acked_at NOT NULL FROM pieces"
        " JOIN deliveries USING (agent, broadcast) JOIN broadcasts ON id = broadcast"
        " WHERE token = ? AND stop > start",
        token,
    ):
        pieces = pieces_of(store, key, entry_id)
        store.execute(
            "UPDATE deliveries SET state = ?,"
            " sent_at = CASE WHEN ? THEN ifnull(sent_at, shown_at) END"
            " WHERE agent = ? AND broadcast = ?",
            state_of(pieces, length, acked),
            any(state in ("sent", "seen") for _, _, state in pieces),
            *(key, entry_id),
        )


def mark_sent(store: Store, token: str) -> None:
    """Record that stdout was flushed. If the database will not have it, leave word in a file."""
    try:
        with store.write():
            row = store.row("SELECT state, transcript FROM injections WHERE token = ?", token)
            if row and row[0] in ("claimed", "abandoned"):
                settle(store, token, "sent", final=row[1] is None)
    except StoreError:
        open(sent_marker(store, token), "wb").close()
        raise


def sent_marker(store: Store, token: str) -> str:
    return os.path.join(store.home, f"{token}.sent")


def acknowledge(store: Store, token: str, now: float) -> list[str]:
    """Acknowledge what an injection carried, for its recipient alone. Returns the entries' ids."""
    token = encodable(token.strip().lower())
    with store.write():
        key = store.value("SELECT agent FROM injections WHERE token = ?", token)
        if key is None:
            raise InputError(
                f"no injection has the token {token[:40]!r}: use the one on the last line of the"
                " messages, not an entry's id"
            )
        ids = store.column("SELECT broadcast FROM pieces WHERE token = ?", token)
        store.execute_many(
            "UPDATE deliveries SET acked_at = ifnull(acked_at, ?),"
            " state = CASE WHEN state IN ('sent', 'seen') THEN 'acked' ELSE state END"
            " WHERE agent = ? AND broadcast = ?",
            [(now, key, entry_id) for entry_id in ids],
        )
        settle(store, token, "seen")  # Only its recipient can know the token.
    return ids


def start_over(store: Store, condition: str, *parameters: object) -> None:
    """Make the deliveries that match a condition on `agent` and `broadcast` unseen again."""
    store.execute(f"DELETE FROM pieces WHERE {condition}", *parameters)
    store.execute(
        "UPDATE deliveries SET state = 'pending', allowance = NULL, sent_at = NULL,"
        f" shown_at = NULL, acked_at = NULL WHERE {condition}",
        *parameters,
    )
