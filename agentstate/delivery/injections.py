"""The `injections` table: what became of each hook's output, and so of each delivery in it."""

from __future__ import annotations

import os
import time

from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import size_of
from agentstate.base.hints import Sequence
from agentstate.base.text import encodable
from agentstate.broadcasts import deliveries
from agentstate.store.connection import PRUNE_STEP, Store

Piece = tuple[int, int, str]
"""A range of characters, and the state of the injection that carried it."""

MAX_SENDS = 3
_ANCHOR_BYTES = 1024
_ANCHOR_MODULUS = 2**61 - 31
"""The remainder after division by this prime is a checksum that needs no import."""
_PROGRESS = ("claimed", "sent", "seen")


def add(store: Store, token: str, key: str, event: str, transcript: str | None, now: float) -> None:
    offset = size_of(transcript or "")
    store.execute(
        "INSERT INTO injections (token, agent, event, state, open, claimed_at, claimed_tick,"
        " transcript, offset, anchor) VALUES (?, ?, ?, 'claimed', 1, ?, ?, ?, ?, ?)",
        token,
        key,
        event,
        now,
        time.monotonic(),
        transcript,
        offset,
        anchor(transcript, offset),
    )


def anchor(transcript: str | None, offset: int) -> str:
    """A checksum of the bytes before an offset, which changes if the file is rewritten."""
    if not (transcript and offset and os.path.isfile(transcript)):
        return ""
    try:
        with open(transcript, "rb") as file:
            file.seek(max(offset - _ANCHOR_BYTES, 0))
            data = file.read(min(offset, _ANCHOR_BYTES))
    except OSError:
        return ""
    return f"{int.from_bytes(data) % _ANCHOR_MODULUS:x}"


def save_place(
    store: Store, token: str, transcript: str, offset: int, *, prompted: bool, rewritten: bool
) -> None:
    """Note how far the transcript has been searched for an injection."""
    store.execute(
        "UPDATE injections SET offset = ?, anchor = ?, prompted = ?, rewritten = ? WHERE token = ?",
        offset,
        anchor(transcript, offset),
        prompted,
        rewritten,
        token,
    )


def pieces_of(store: Store, key: str, broadcast_id: str) -> list[Piece]:
    return store.rows(
        "SELECT start, stop, state FROM pieces p JOIN injections USING (token)"
        " WHERE p.agent = ? AND broadcast = ? AND stop > start",
        key,
        broadcast_id,
    )


def first_gap(pieces: Sequence[Piece], length: int) -> tuple[int, int] | None:
    """The first range of characters that has not arrived and is not on its way."""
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
    """Work out each delivery that an injection carries anew, from all of that delivery's pieces."""
    found: dict[tuple[str, str, int, bool], list[Piece]] = {}
    for key, broadcast_id, length, acked, *piece in store.rows(
        "SELECT p.agent, p.broadcast, length, acked_at NOT NULL, p.start, p.stop, i.state"
        " FROM pieces own CROSS JOIN deliveries USING (agent, broadcast)"
        " CROSS JOIN broadcasts ON id = own.broadcast CROSS JOIN pieces p USING (agent, broadcast)"
        " CROSS JOIN injections i ON i.token = p.token"
        " WHERE own.token = ? AND own.stop > own.start AND p.stop > p.start",
        token,
    ):
        found.setdefault((key, broadcast_id, length, acked), []).append(tuple(piece))
    progress = []
    for (key, broadcast_id, length, acked), pieces in found.items():
        is_out = any(state in ("sent", "seen") for _, _, state in pieces)
        progress.append(((key, broadcast_id), state_of(pieces, length, acked), is_out))
    deliveries.set_progress(store, progress)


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
    """Acknowledge what an injection carried, for its recipient alone. Returns their ids."""
    token = encodable(token.strip().lower())
    with store.write():
        key = store.value("SELECT agent FROM injections WHERE token = ?", token)
        if key is None:
            raise InputError(
                f"no injection has the token {token[:40]!r}: use the one on the last line of the"
                " messages, not a broadcast's id"
            )
        ids = store.column("SELECT broadcast FROM pieces WHERE token = ?", token)
        deliveries.acknowledge(store, [(key, broadcast_id) for broadcast_id in ids], now)
        settle(store, token, "seen")  # Only its recipient can know the token.
    return ids


def prune(store: Store, before: float) -> None:
    """An injection is kept for as long as a receipt rests on it."""
    store.execute(
        "DELETE FROM injections WHERE token IN (SELECT token FROM injections i WHERE claimed_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM pieces p WHERE p.token = i.token AND stop > start)"
        f" LIMIT {PRUNE_STEP})",
        before,
    )
