"""What each agent has been told of conflicts and claims, so that it is told once.

An agent's rows are deleted with the agent.
"""

from __future__ import annotations

from agentstate.base.hints import Iterable
from agentstate.base.times import DAY
from agentstate.broadcasts import publishing
from agentstate.store.connection import Store


def was_told(store: Store, key: str, subject: str) -> bool:
    return bool(store.value("SELECT 1 FROM mentions WHERE agent = ? AND subject = ?", key, subject))


def starting_with(store: Store, key: str, prefix: str) -> list[str]:
    query = "SELECT subject FROM mentions WHERE agent = ? AND instr(subject, ?) = 1"
    return store.column(query, key, prefix)


def forget(store: Store, key: str, subjects: Iterable[str]) -> None:
    rows = [(key, subject) for subject in subjects]
    store.execute_many("DELETE FROM mentions WHERE agent = ? AND subject = ?", rows)


def record(store: Store, key: str, subjects: Iterable[str], now: float) -> None:
    rows = [(key, subject, now) for subject in subjects]
    store.execute_many("INSERT OR REPLACE INTO mentions VALUES (?, ?, ?)", rows)


def send(store: Store, key: str, subject: str, text: str, now: float, life: float = DAY) -> None:
    """Queue a line for the agent's next delivery. It wakes nobody."""

    with store.write():
        record(store, key, [subject], now)
        publishing.notify(store, [key], text, now + life, now)
