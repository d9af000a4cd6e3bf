"""The handler that follows a turn which a wake-up began."""

from agentstate import events
from agentstate.agents import registry
from agentstate.broadcasts import deliveries, replies
from agentstate.broadcasts.columns import lines
from agentstate.extensions import notify
from agentstate.hook.context import Contribution, Hook

_WITHDRAWN = "agentstate: the message that was to wake this session has been withdrawn."


def follow_woken_turn(hook: Hook) -> Contribution | None:
    """Refuse a wake-up that has become needless, and take the turn's last words as an answer."""
    store, event, key = hook.store, hook.event, hook.caller.key
    causes = lines(store.value("SELECT woken_for FROM inboxes WHERE agent = ?", key))
    if event.is_nudge and not _is_needless(hook, causes):
        return None
    with store.write():
        deliveries.update_inbox(store, key, woken_for=None)
        if event.is_nudge:
            registry.set_status(store, [key], "idle")
            return Contribution(refusal=_WITHDRAWN)
        words = event.last_words if event.name == events.STOP else None
        if words is None:
            return None
        sent = replies.take_last_words(store, hook.settings, hook.caller, causes, words, hook.now)
    notify.of_messages(hook.settings, sent)
    return None


def _is_needless(hook: Hook, causes: tuple[str, ...]) -> bool:
    """Whether all that a wake-up was for has ended unsent."""
    query = (
        "SELECT live_until > ? OR shown_at NOT NULL FROM deliveries JOIN broadcasts"
        " ON id = broadcast WHERE agent = ? AND broadcast = ?"
    )
    store, key, now = hook.store, hook.caller.key, hook.now
    return not any(store.value(query, now, key, broadcast_id) for broadcast_id in causes)
