"""The handler that confirms earlier injections and reserves the next."""

from __future__ import annotations

from agentstate import events
from agentstate.broadcasts import inbox
from agentstate.clients import transcripts_of
from agentstate.delivery import arrival, confirm, reserve
from agentstate.hook import recording
from agentstate.hook.budgets import repeats_before_tools, request_for
from agentstate.hook.context import Contribution, Hook
from agentstate.hook.reply import budget_for_messages


def record(hook: Hook) -> None:
    """Bring the caller's inbox in line with the event."""
    store, caller, host = hook.store, hook.caller, hook.settings.host_name
    channels = inbox.configured_channels(hook.settings, caller)
    if caller.is_running and not inbox.is_current(store, caller, channels, host):
        arrival.address(store, caller, channels, host, hook.roster, hook.now)
    name = hook.event.name
    if name == events.COMPACTING or (
        name == events.SESSION_START and hook.event.source == "compact"
    ):
        arrival.compacted(store, caller, hook.now)


def deliver(hook: Hook) -> Contribution | None:
    store, key = hook.store, hook.caller.key
    if store.value("SELECT 1 FROM injections WHERE agent = ? AND open = 1", key):
        confirm.confirm(store, key, transcripts_of(hook.client.NAME))
    is_refused = any(said.refusal for said in hook.said)
    if is_refused or not (hook.settings.broadcasts_enabled and _is_due(hook)):
        return None
    # A compaction that was recorded after this delivery would have it sent again.
    if hook.standing.is_deferred and not recording.replay(store, recording.PATIENCE):
        return None

    request = request_for(hook.caller, hook.event.name, budget_for_messages(hook), hook.settings)
    request = request.replace(transcript=transcripts_of(hook.client.NAME).path(hook.event))
    reserved = reserve.reserve(store, request, hook.now)
    shown = f"You said, from elsewhere: {reserved.told}" if reserved and reserved.told else ""
    return Contribution(reserved=reserved, warning=shown)


def _is_due(hook: Hook) -> bool:
    store, key, name, settings = hook.store, hook.caller.key, hook.event.name, hook.settings
    if name == events.PROMPT:
        interval = settings.reminder_interval
        return inbox.has_news(store, key, hook.now) or inbox.has_reminders(
            store, key, interval, hook.now
        )
    if name == events.PRE_TOOL and repeats_before_tools(settings, hook.client):
        return reserve.has_repeats(store, key, settings.pretool_min_severity, hook.now)
    # The client drops the context of a SubagentStart that resumes an agent.
    first_start = name == events.SUBAGENT_START and hook.standing.is_new
    carries = first_start or name in (events.SESSION_START, hook.client.MID_TURN)
    return carries and inbox.has_news(store, key, hook.now)
