"""Lines for the person, which wait for a hook. This is the only module that writes `warnings`."""

from __future__ import annotations

from agentstate.base.times import DAY
from agentstate.store.connection import Store

ANY_SESSION = ""


def add(store: Store, session_id: str, text: str, now: float) -> None:
    with store.write():
        store.execute("DELETE FROM warnings WHERE raised_at < ?", now - DAY)
        store.execute("INSERT INTO warnings VALUES (?, ?, ?)", session_id, text, now)


def take(store: Store, session_id: str) -> list[str]:
    theirs = f"FROM warnings WHERE session_id IN (?, '{ANY_SESSION}')"
    with store.write():
        texts = store.column(f"SELECT text {theirs}", session_id)
        store.execute(f"DELETE {theirs}", session_id)
    return texts
