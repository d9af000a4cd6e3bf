"""The handler that credits agents with what their calls changed. It never runs git."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.base.text import encodable
from agentstate.calls import table
from agentstate.git.layout import stashed_at
from agentstate.workspace import authorship, runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.hook.context import Hook


def record(hook: Hook) -> None:
    reported = {each.call.key: each.call for each in hook.event.outcomes}
    for call in hook.ended:
        # Calls that change files run one at a time.
        later = (each.started_at for each in hook.ended if each.started_at > call.started_at)
        end = min(later, default=hook.now) if call.id in reported else hook.now
        made = reported.get(call.id)
        if call.state == table.REFUSED or (call.state == table.INTERRUPTED and call.was_asked):
            runs.cancel(hook.store, call.agent, call.id)
        elif call.is_shell:
            _command_ended(hook, call, end, made)
        elif made and call.state == table.DONE:
            _edit_ended(hook, call, end, made)
    if hook.event.name in events.STOPS:
        authorship.trim(hook.store, hook.caller.key)


def _edit_ended(hook: Hook, call: table.Call, end: float, made: events.ToolCall) -> None:
    for spelled in made.writes:
        path = os.path.join(call.cwd, hook.settings.expand(spelled))
        path = os.path.realpath(encodable(path.replace("\0", "")))
        status = authorship.stat(path)
        is_fresh = status and status.st_ctime >= call.started_at - runs.CLOCK_TICK
        if is_fresh or hook.event.name == events.POST_TOOL:
            authorship.record_edit(hook.store, call.agent, path, end)


def _command_ended(hook: Hook, call: table.Call, end: float, made: events.ToolCall | None) -> None:
    store = hook.store
    if made is None:
        runs.end_by(store, call.agent, call.task or call.id, end)
    for ended in runs.finish(store, call.agent, call.id, 0, end if made else None):
        authorship.after_command(store, ended, hook.now)
        if stashed_at(ended.checkout) >= int(ended.started_at):
            from agentstate.workspace import stashes

            stashes.after_command(store, ended)
    if made and (call.task or made.background):
        runs.continue_as(store, call.agent, call.id, call.task or call.id, end)
