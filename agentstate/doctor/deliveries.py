"""Deliveries that the client dropped until we gave up."""

from agentstate.store.connection import Store


def lost(store: Store, now: float) -> dict[str, int]:
    """How many agents each live entry has failed to reach, by its id."""
    return dict(
        store.rows(
            "SELECT id, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
            " WHERE live_until > ? AND state = 'lost' GROUP BY id",
            now,
        )
    )
