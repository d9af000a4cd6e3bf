"""The handler that confirms earlier injections and reserves the next."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import registry
from agentstate.broadcasts import audience, deliveries
from agentstate.broadcasts.messages import lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.agents.calls import Call
    from agentstate.base.text import Budget
    from agentstate.broadcasts.messages import Broadcast
    from agentstate.delivery.reserve import Request
    from agentstate.events import Agent, Client
    from agentstate.hook.context import HookContext
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

_PUBLISHING_SECONDS = 5.0
"""How long a hold may take from its timestamp to its commit."""


def record(run: HookContext) -> None:
    """Bring the caller's inbox in line with the event."""
    store, caller, host = run.store, run.caller, run.settings.host_name
    channels = audience.configured_channels(run.settings, caller)
    if caller.is_running and not audience.is_current(store, caller, channels, host):
        from agentstate.delivery.arrival import address

        address(store, caller, channels, host, run.roster, run.now)
    if run.event.name == events.SESSION_START and run.event.source == "compact":
        from agentstate.delivery.arrival import compacted

        compacted(store, caller, run.now)


def deliver(run: HookContext) -> None:
    if run.store.value("SELECT 1 FROM injections WHERE agent = ? AND open = 1", run.caller.key):
        from agentstate.delivery.confirm import confirm

        confirm(run.store, run.caller.key, run.client.transcript_reader())
    if run.event.name in (events.PROMPT, events.STOP):
        _follow_woken_turn(run)
    if run.settings.broadcasts_enabled and not run.refusal and _is_due(run):
        _reserve(run)


def _follow_woken_turn(run: HookContext) -> None:
    """Act on the start and the end of a turn that a wake-up began."""
    store, key = run.store, run.caller.key
    causes = lines(store.value("SELECT woken_for FROM inboxes WHERE agent = ?", key))
    is_nudge = bool(causes) and _is_nudge(run)
    if not causes or (is_nudge and not _is_needless(run, causes)):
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
    if not (isinstance(prompt, str) and prompt.startswith("<task-notification>")):
        return False
    from agentstate.broadcasts.wake import NUDGE

    return NUDGE in prompt and prompt.count("<task-notification>") == 1


def repeats_before_tools(settings: Settings, client: Client) -> bool:
    return settings.critical_on_pretool and client.HEARS_BEFORE_TOOL


def request_for(key: str, event: str, budget: Budget, settings: Settings) -> Request:
    from agentstate.delivery.reserve import Request

    return Request(
        key,
        event,
        budget,
        feed_allowance=settings.feed_allowance,
        reminder_interval=settings.reminder_interval if event == events.PROMPT else None,
        least_severity=settings.pretool_min_severity if event == events.PRE_TOOL else None,
    )


def _is_due(run: HookContext) -> bool:
    store, key, name, settings = run.store, run.caller.key, run.event.name, run.settings
    if name == events.PROMPT:
        interval = settings.reminder_interval
        return audience.has_news(store, key, run.now) or deliveries.has_reminders(
            store, key, interval, run.now
        )
    if name == events.PRE_TOOL and repeats_before_tools(settings, run.client):
        from agentstate.delivery.reserve import has_repeats

        return has_repeats(store, key, settings.pretool_min_severity, run.now)
    # The client drops the context of a SubagentStart that resumes an agent.
    first_start = name == events.SUBAGENT_START and run.is_new
    carries = first_start or name in (events.SESSION_START, run.client.MID_TURN)
    return carries and audience.has_news(store, key, run.now)


def _reserve(run: HookContext) -> None:
    from agentstate.delivery import injections, reserve

    budget = run.budget
    if run.contributions:
        from agentstate.hook.reply import budget_for_messages

        budget = budget_for_messages(run)
    request = request_for(run.caller.key, run.event.name, budget, run.settings)
    request = request.replace(transcript=run.client.transcript_reader().path(run.event))
    if reservation := reserve.reserve(run.store, request, run.now):
        run.messages = reservation.text
        run.after_reply.insert(0, lambda: injections.mark_sent(run.store, reservation.token))


def held_calls(
    store: Store, settings: Settings, broadcast_id: str, now: float
) -> list[tuple[Agent, Call]]:
    """The calls in progress on this machine that a broadcast's holds cover."""
    from agentstate import clients
    from agentstate.agents import liveness
    from agentstate.guards.holds import held_by

    if not store.value("SELECT holds NOT NULL FROM broadcasts WHERE id = ?", broadcast_id):
        return []
    found = []
    for call in liveness.running_calls(store):
        if agent := registry.get(store, call.agent):
            # A record has one list of paths. The client knows whether this tool only reads them.
            probe = {"file_path": "file"}
            reads = clients.load(agent.client).tool_call(call.tool, probe, None, call.cwd).reads
            made = events.ToolCall(
                call.tool, command=call.command or None, writes=() if reads else call.paths
            )
            if broadcast_id in held_by(store, settings, agent, made, call.cwd, now):
                found.append((agent, call))
    return found


def note_held_call(run: HookContext) -> None:
    """Log a call that ran although a hold covers it, having passed the guards before the hold."""
    if not (run.event.tool and run.ended_calls):
        return
    call, store = run.ended_calls[0], run.store
    # A serial is the time in microseconds at which a broadcast was last published.
    if not store.value(
        "SELECT 1 FROM broadcasts INDEXED BY broadcasts_holding WHERE holds NOT NULL"
        " AND live_until > ? AND max(serial / 1e6, ifnull(starts_at, 0)) > ?",
        *(run.now, call.started_at - _PUBLISHING_SECONDS),
    ):
        return
    from agentstate.guards.holds import held_by
    from agentstate.store import history

    agent = run.caller
    for broadcast_id in held_by(store, run.settings, agent, run.event.tool, call.cwd, run.now):
        summary = f"{call.summary or call.tool} ran under the hold of {broadcast_id}"
        history.note(
            store, "ran", run.now, agent.key, agent.handle or agent.session_handle, summary
        )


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
