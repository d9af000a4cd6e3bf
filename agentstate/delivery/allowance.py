"""Keeping a feed from flooding an agent."""

from agentstate.base.times import DAY
from agentstate.broadcasts import deliveries, inbox, publishing
from agentstate.store.connection import Store

FRAMING_BYTES = 100


def weigh(
    store: Store, key: str, waiting: list[tuple[str, bool]], allowance: int, now: float
) -> None:
    """Admit feed broadcasts, in order, until the agent's allowance runs out.

    A new version of one that it was sent is always admitted, and costs only what it has grown by.
    The rest stay pending, but are passed over until a compaction renews the allowance. One that is
    larger than the whole allowance could never fit, and so does not hold up those after it.
    `waiting` has each one's id, and whether its delivery is stored.
    """
    query = "SELECT feed_bytes, feed_cut, feed_renewed_at FROM inboxes WHERE agent = ?"
    used, told, renewed_at = store.row(query, key) or (0, False, 0)
    is_first = not store.value("SELECT 1 FROM deliveries WHERE agent = ? AND shown_at", key)
    admitted: list[tuple[str, str]] = []
    left_out: list[tuple[str, bool]] = []
    is_full = False
    for broadcast_id, is_stored in waiting:
        if is_full and is_first:
            left_out.append((broadcast_id, is_stored))
            continue
        size, earlier = store.row(
            "SELECT length(CAST(text AS BLOB)), (SELECT length(CAST(old.text AS BLOB))"
            "  FROM broadcasts old CROSS JOIN deliveries ON agent = ?1 AND broadcast = old.id"
            "  WHERE old.sender = b.sender AND old.key = b.key AND old.live_until = 0"
            "  AND shown_at >= ?2 ORDER BY old.rowid DESC) FROM broadcasts b WHERE id = ?3",
            key,
            renewed_at,
            broadcast_id,
        )
        cost = size + FRAMING_BYTES if earlier is None else size - earlier
        if earlier is None and (is_full or used + cost > allowance):
            is_full |= cost <= allowance
            left_out.append((broadcast_id, is_stored))
        else:
            used += cost
            admitted.append((key, broadcast_id))
    deliveries.add(store, admitted)
    deliveries.update(store, admitted, allowance="within")
    deliveries.update(
        store, [(key, each) for each, has_row in left_out if has_row], allowance="over"
    )
    cut, last = told or bool(left_out), inbox.last_serial(store)
    deliveries.update_inbox(store, key, feed_bytes=used, feed_cut=cut, weighed=last)
    if left_out and not told:
        channel = store.value("SELECT channel FROM broadcasts WHERE id = ?", left_out[0][0])
        text = (
            f"The feed has more than fits here ({len(left_out)} left out, and later additions may"
            " be too). To see it all, run: agentstate list"
        )
        publishing.notify(
            store, [key], f"{text} --channel {channel}" if channel else text, now + DAY, now
        )
