"""Keeping a feed from flooding a conversation."""

from __future__ import annotations

from agentstate.base.times import DAY
from agentstate.broadcasts import writing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.store.connection import Store

_FRAMING = 100


def weigh(store: Store, key: str, entry_ids: list[str], allowance: int, now: float) -> None:
    """Admit feed entries, in order, until the conversation's allowance runs out.

    The rest stay pending but are passed over until a compaction renews the allowance.
    """
    used, told = store.row("SELECT feed_bytes, feed_cut FROM inboxes WHERE agent = ?", key)
    admitted = 0
    for entry_id in entry_ids:
        size, channel = store.row(
            "SELECT length(CAST(text AS BLOB)), channel FROM broadcasts WHERE id = ?", entry_id
        )
        if used + size + _FRAMING > allowance:
            if not told:
                command = f"agentstate list --channel {channel}" if channel else "agentstate list"
                text = (
                    f"The feed has more than fits here ({len(entry_ids) - admitted} left out, and"
                    f" later changes may be too). To see it all, run: {command}"
                )
                writing.notify(store, [key], text, now + DAY, now)
            told = True
            break
        used += size + _FRAMING
        admitted += 1
    store.execute_many(
        "UPDATE deliveries SET allowance = ? WHERE agent = ? AND broadcast = ?",
        [
            ("within" if place < admitted else "over", key, entry_id)
            for place, entry_id in enumerate(entry_ids)
        ],
    )
    store.execute(
        "UPDATE inboxes SET feed_bytes = ?, feed_cut = ? WHERE agent = ?", used, told, key
    )
