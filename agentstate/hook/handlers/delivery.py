"""The handler that confirms earlier injections and reserves the next."""

from __future__ import annotations

from agentstate import events
from agentstate.broadcasts import inbox
from agentstate.broadcasts.columns import lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.base.text import Budget
    from agentstate.delivery.reserve import Request
    from agentstate.events import Agent, Client
    from agentstate.hook.context import HookContext
    from agentstate.settings import Settings

_PATIENCE = 1.0


def record(run: HookContext) -> None:
    """Bring the caller's inbox in line with the event."""
    store, caller, host = run.store, run.caller, run.settings.host_name
    channels = inbox.configured_channels(run.settings, caller)
    if caller.is_running and not inbox.is_current(store, caller, channels, host):
        from agentstate.delivery.arrival import address

        address(store, caller, channels, host, run.roster, run.now)
    name = run.event.name
    if name == events.COMPACTING or (
        name == events.SESSION_START and run.event.source == "compact"
    ):
        from agentstate.delivery.arrival import compacted

        compacted(store, caller, run.now)


def deliver(run: HookContext) -> None:
    if run.store.value("SELECT 1 FROM injections WHERE agent = ? AND open = 1", run.caller.key):
        from agentstate.delivery.confirm import confirm

        confirm(run.store, run.caller.key, run.client.transcript_reader())
    if run.event.name in (events.PROMPT, events.STOP):
        query = "SELECT woken_for FROM inboxes WHERE agent = ?"
        if causes := lines(run.store.value(query, run.caller.key)):
            from agentstate.hook.handlers.questions import follow_woken_turn

            follow_woken_turn(run, causes)
    if run.settings.broadcasts_enabled and not run.refusal and _is_due(run) and _catch_up(run):
        _reserve(run)


def repeats_before_tools(settings: Settings, client: Client) -> bool:
    return settings.critical_on_pretool and client.HEARS_BEFORE_TOOL


def request_for(agent: Agent, event: str, budget: Budget, settings: Settings) -> Request:
    from agentstate.delivery.reserve import Request

    return Request(
        agent.key,
        event,
        budget,
        feed_allowance=settings.feed_allowance,
        reminder_interval=settings.reminder_interval if event == events.PROMPT else None,
        least_severity=settings.pretool_min_severity if event == events.PRE_TOOL else None,
        is_reminded=agent.agent_id is None or settings.critical_on_pretool,
    )


def _is_due(run: HookContext) -> bool:
    store, key, name, settings = run.store, run.caller.key, run.event.name, run.settings
    if name == events.PROMPT:
        interval = settings.reminder_interval
        return inbox.has_news(store, key, run.now) or inbox.has_reminders(
            store, key, interval, run.now
        )
    if name == events.PRE_TOOL and repeats_before_tools(settings, run.client):
        from agentstate.delivery.reserve import has_repeats

        return has_repeats(store, key, settings.pretool_min_severity, run.now)
    # The client drops the context of a SubagentStart that resumes an agent.
    first_start = name == events.SUBAGENT_START and run.is_new
    carries = first_start or name in (events.SESSION_START, run.client.MID_TURN)
    return carries and inbox.has_news(store, key, run.now)


def _catch_up(run: HookContext) -> bool:
    """Whether the caller's events are all recorded. A late compaction would repeat what is sent."""
    if not run.is_deferred:
        return True
    from agentstate.hook import deferred, pipeline

    return deferred.replay(run.store, pipeline.RECORDERS, _PATIENCE)


def _reserve(run: HookContext) -> None:
    from agentstate.delivery import reserve

    budget = run.budget
    if run.contributions:
        from agentstate.hook.reply import budget_for_messages

        budget = budget_for_messages(run)
    request = request_for(run.caller, run.event.name, budget, run.settings)
    request = request.replace(transcript=run.client.transcript_reader().path(run.event))
    if reservation := reserve.reserve(run.store, request, run.now):
        run.messages, run.token = reservation.text, reservation.token


def note_held_call(run: HookContext) -> None:
    """Log the calls that this event ends, if a hold came into force while they were in progress."""
    from agentstate.broadcasts.holds import SINCE

    if run.store.value(
        "SELECT 1 FROM broadcasts INDEXED BY broadcasts_holding WHERE holds NOT NULL"
        f" AND live_until > ? AND {SINCE} > ?",
        *(run.now, min(call.started_at for call in run.finished_calls)),
    ):
        from agentstate.hook.handlers.held_calls import log_ended

        log_ended(run)
