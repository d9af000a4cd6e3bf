"""Following a turn that a wake-up began, and telling the person of what is meant for them."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import registry
from agentstate.broadcasts import deliveries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.broadcasts.messages import Broadcast
    from agentstate.hook.context import HookContext
    from agentstate.settings import Settings


def follow_woken_turn(run: HookContext, causes: tuple[str, ...]) -> None:
    """Act on the start and the end of a turn that a wake-up for these broadcasts began."""
    store, key = run.store, run.caller.key
    is_nudge = _is_nudge(run)
    if is_nudge and not _is_needless(run, causes):
        return
    words = run.event.payload.get("last_assistant_message")
    with store.write():
        deliveries.update_inbox(store, key, woken_for=None)
        if is_nudge:
            registry.set_status(store, [key], "idle")
        elif run.event.name == events.STOP and isinstance(words, str):
            from agentstate.broadcasts import replies

            sent = replies.take_last_words(store, run.settings, run.caller, causes, words, run.now)
            run.after_reply.append(lambda: tell_person(run.settings, sent))
    if is_nudge:
        run.refusal = "agentstate: the message that was to wake this session has been withdrawn."


def _is_needless(run: HookContext, causes: tuple[str, ...]) -> bool:
    """Whether all that a wake-up was for has ended unsent."""
    query = (
        "SELECT live_until > ? OR shown_at NOT NULL FROM deliveries JOIN broadcasts"
        " ON id = broadcast WHERE agent = ? AND broadcast = ?"
    )
    store, key, now = run.store, run.caller.key, run.now
    return not any(store.value(query, now, key, broadcast_id) for broadcast_id in causes)


def _is_nudge(run: HookContext) -> bool:
    """Whether the event is the prompt that a wake-up of ours caused, and holds nothing else."""
    prompt = run.event.payload.get("prompt")
    if run.event.prompt or not isinstance(prompt, str):
        return False
    return events.NUDGE in prompt and prompt.count("<task-notification>") <= 1


def tell_person(settings: Settings, broadcasts: Iterable[Broadcast]) -> None:
    """Run the notify command for each that is meant for the operator. It is already stored."""
    from agentstate.base import log
    from agentstate.base.text import one_line
    from agentstate.extensions import notify

    for each in broadcasts:
        if "operator" in each.to and each.starts_at is None:
            facts = {
                "event": "reply" if each.reply_to else "question" if each.question else "message",
                "message": f"{each.speaker}: {one_line(each.message, 200)}",
                "id": each.id,
                "reply_to": each.reply_to,
                "severity": each.severity,
            }
            try:
                notify.send(settings, facts)
            except OSError as error:
                log.record(settings.home, "notify", error)
