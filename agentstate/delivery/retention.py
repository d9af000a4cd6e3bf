"""Forgetting what ended long ago, a small step at a time."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.store.connection import PRUNE_STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.store.connection import Store

_ENTRIES_PER_STEP = 20
"""Fewer than for other tables, since each takes its receipts with it."""


def prune(store: Store, before: float) -> None:
    """A live entry is never pruned, nor its receipts, nor the agents that those name."""
    for ended in ("live_until > 0 AND live_until < ?", "live_until = 0 AND withdrawn_at < ?"):
        store.execute(
            "DELETE FROM broadcasts WHERE rowid IN"
            f" (SELECT rowid FROM broadcasts WHERE {ended} LIMIT {_ENTRIES_PER_STEP})",
            before,
        )
    store.execute(
        "DELETE FROM injections WHERE token IN (SELECT token FROM injections i WHERE claimed_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM pieces p WHERE p.token = i.token AND stop > start)"
        f" LIMIT {PRUNE_STEP})",
        before,
    )
    registry.prune(store, before, "EXISTS (SELECT 1 FROM deliveries WHERE agent = key)")
