"""Subscriptions made from the command line."""

from collections.abc import Sequence

from agentstate.base.errors import InputError
from agentstate.broadcasts import addressing, deliveries, hold_copy
from agentstate.broadcasts.audience import EVERYONES_CHANNELS
from agentstate.broadcasts.drafts import check_channel
from agentstate.store.connection import Store


def subscribe(store: Store, channel: str, targets: Sequence[str], now: float) -> None:
    """Agents that are already running get the channel's live broadcasts too."""
    with store.write():
        rows = [(_name(channel), target, now) for target in targets]
        store.execute_many("INSERT OR IGNORE INTO subscriptions VALUES (?, ?, ?)", rows)
        deliveries.reset_inboxes(store)
        hold_copy.follow(store)


def unsubscribe(store: Store, channel: str, targets: Sequence[str]) -> int:
    """Remove these targets' subscriptions or, given none, everyone's. Returns how many."""
    statement = "DELETE FROM subscriptions WHERE channel = ?1 AND ?2 IN (target, '')"
    rows = [(_name(channel), target) for target in targets or ("",)]
    with store.write():
        removed = store.execute_many(statement, rows)
        addressing.drop_misaddressed(store, "channel NOT IN (?, ?)", *EVERYONES_CHANNELS)
        hold_copy.follow(store)
    return removed


def subscriptions(store: Store) -> list[tuple[str, str]]:
    """Each channel and target."""
    return store.rows("SELECT channel, target FROM subscriptions")


def _name(channel: str) -> str:
    name = "*" if channel.strip() == "*" else check_channel(channel)
    if name is None:
        raise InputError("the channel name is blank: give a name, or * for all channels")
    return name
