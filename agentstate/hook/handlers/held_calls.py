"""The handler that logs a call which ran although a hold had come into force since its verdict."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.broadcasts.holds import SINCE
from agentstate.calls import table
from agentstate.guards import gate
from agentstate.hook.context import Hook
from agentstate.store import history

_NEWER_HOLD = (
    "SELECT 1 FROM broadcasts INDEXED BY broadcasts_holding"
    f" WHERE holds NOT NULL AND live_until > ? AND {SINCE} > ?"
)


def log(hook: Hook) -> None:
    store = hook.store
    for call in hook.ended:
        has_run = call.ended_at and (call.task or call.state in (table.DONE, table.FAILED))
        if has_run and store.value(_NEWER_HOLD, hook.now, call.started_at):
            _log(hook, call)


def _log(hook: Hook, call: table.Call) -> None:
    store, agent = hook.store, registry.get(hook.store, call.agent) or hook.caller
    whole = call.replace(command=hook.whole_command(call))
    if not (ids := gate.holds_on(store, hook.settings, agent, whole, hook.now)):
        return
    if call.was_asked and not call.task and hook.roster.was_refused(hook.event, call.id):
        table.correct_to_refused(store, call)
        return
    what = call.summary or call.tool
    handle = agent.handle or agent.session_handle
    for broadcast_id in ids:
        summary = f"{what} ran under the hold of {broadcast_id}"
        history.note(store, "ran", hook.now, agent.key, handle, summary)
