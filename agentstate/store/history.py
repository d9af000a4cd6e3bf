"""The `history` table: the facts of the log that no other table remembers."""

from __future__ import annotations

from agentstate.base.text import one_line
from agentstate.store.connection import PRUNE_STEP, Store

_SUMMARY_BYTES = 300


def note(
    store: Store, kind: str, at: float, agent_key: str | None, handle: str | None, summary: str
) -> None:
    """`handle` is the session's, with no `@`. The summary must have its secrets masked already."""
    statement = "INSERT INTO history (at, kind, agent, handle, summary) VALUES (?, ?, ?, ?, ?)"
    store.execute(statement, at, kind, agent_key, handle, one_line(summary, _SUMMARY_BYTES))


def prune(store: Store, before: float) -> None:
    store.execute(
        f"DELETE FROM history WHERE id IN (SELECT id FROM history WHERE at < ? LIMIT {PRUNE_STEP})",
        before,
    )
