"""The handler that confirms earlier injections and claims the next."""

from __future__ import annotations

from agentstate import events
from agentstate.broadcasts import audience, inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.base.text import Room
    from agentstate.broadcasts.claiming import Request
    from agentstate.events import Client
    from agentstate.runtime.run import Run
    from agentstate.settings import Settings


def deliver(run: Run) -> None:
    store, caller = run.store, run.caller
    if caller.is_running:
        _keep_addressed(run)
    if inbox.has_open_injections(store, caller.key):
        from agentstate.broadcasts.confirming import confirm

        confirm(store, caller.key, run.client.transcripts())
    if run.event.name == events.SESSION_START and run.event.source == "compact":
        from agentstate.broadcasts.arrival import compacted

        compacted(store, caller, run.settings.host_name, run.now)
    if run.settings.broadcasts_enabled and _is_due(run):
        _claim(run)


def repeats_before_tools(settings: Settings, client: Client) -> bool:
    return settings.critical_on_pretool and client.HEARS_BEFORE_TOOL


def request_for(key: str, event: str, room: Room, settings: Settings) -> Request:
    from agentstate.broadcasts.claiming import Request

    return Request(
        key,
        event,
        room,
        feed_allowance=settings.feed_allowance,
        reminder_interval=settings.reminder_interval if event == events.PROMPT else None,
        least_severity=settings.pretool_min_severity if event == events.PRE_TOOL else None,
    )


def _keep_addressed(run: Run) -> None:
    channels = audience.configured_channels(run.settings, run.caller)
    host = run.settings.host_name
    if inbox.addressed_as(run.store, run.caller.key) != inbox.signature(run.caller, channels, host):
        from agentstate.broadcasts.arrival import address

        address(run.store, run.caller, channels, host, run.roster, run.now)


def _is_due(run: Run) -> bool:
    store, key, name, settings = run.store, run.caller.key, run.event.name, run.settings
    if name == events.PROMPT:
        interval = settings.reminder_interval
        return inbox.has_unseen(store, key) or inbox.has_reminders(store, key, interval, run.now)
    if name == events.PRE_TOOL and repeats_before_tools(settings, run.client):
        from agentstate.broadcasts.claiming import has_repeats

        return has_repeats(store, key, settings.pretool_min_severity, run.now)
    # The client drops the context of a SubagentStart that resumes an agent.
    first_start = name == events.SUBAGENT_START and run.is_new
    carries = first_start or name in (events.SESSION_START, run.client.MID_TURN)
    return carries and inbox.has_unseen(store, key)


def _claim(run: Run) -> None:
    from agentstate.broadcasts import claiming, ledger

    room = run.budget
    if run.results:
        from agentstate.runtime.composing import room_for_messages

        room = room_for_messages(run)
    request = request_for(run.caller.key, run.event.name, room, run.settings)
    request = request.replace(transcript=run.client.transcripts().path(run.event))
    if claim := claiming.claim(run.store, request, run.now):
        run.messages = claim.text
        run.after_reply.insert(0, lambda: ledger.mark_sent(run.store, claim.token))
