"""The handler that credits agents with what their calls changed. It never runs git."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents.calls import id_of
from agentstate.base.text import encodable
from agentstate.clients import fields
from agentstate.git.layout import stashed_at
from agentstate.workspace import authorship, runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import ToolCall
    from agentstate.hook.context import HookContext

_STOPS = (events.STOP, events.STOP_FAILURE, events.SUBAGENT_STOP, events.SESSION_END)
_HOOK_DELAY = 5.0
"""The longest that a hook is expected to take to start, once its call has ended."""
_REFUSALS = (
    "<tool_use_error>",
    "PreToolUse:",
    "The user doesn't want to proceed",
    "Claude requested permissions",
    "Permission to use",
    "Permission for this",
)
"""How the result of a call that never ran starts. A batch has no other sign of that."""


def record(run: HookContext) -> None:
    event, call = run.event, run.event.tool
    if call and event.never_ran:
        runs.cancel(run.store, run.caller.key, id_of(call))
    elif call and event.name in (events.POST_TOOL, events.TOOL_FAILURE):
        if call.command:
            _command_ended(run, call)
        for path in _written(run, call) if event.name == events.POST_TOOL else ():
            authorship.record_edit(run.store, run.caller.key, path, run.now)
    elif not call:
        if event.name == events.TOOL_BATCH:
            _batch_ended(run)
        _turn_moved_on(run)
    _end_tasks(run)


def _written(run: HookContext, call: ToolCall) -> list[str]:
    paths = (os.path.join(run.event.cwd, run.settings.expand(path)) for path in call.writes)
    return [os.path.realpath(encodable(path.replace("\0", ""))) for path in paths]


def _batch_ended(run: HookContext) -> None:
    """End the calls that had no event of their own, as under hooks that 0.1.0 installed."""
    starts = {call.id: call.started_at for call in run.ended_calls}
    for listed in fields.objects(run.event.payload, "tool_calls"):
        call_id, name = fields.word(listed, "tool_use_id"), fields.word(listed, "tool_name")
        if not (name and call_id) or call_id not in starts:
            continue
        call = run.client.tool_call(
            name, fields.mapping(listed, "tool_input"), call_id, run.event.cwd
        )
        # Calls that change files run one at a time.
        end = min((start for start in starts.values() if start > starts[call_id]), default=run.now)
        if (fields.text(listed, "tool_response") or "").startswith(_REFUSALS):
            runs.cancel(run.store, run.caller.key, call_id)
        elif call.command:
            _returned(run, call, 0, end)
        else:
            for path in _written(run, call):
                status = authorship.stat(path)
                if status and status.st_ctime >= starts[call_id] - runs.CLOCK_TICK:
                    authorship.record_edit(run.store, run.caller.key, path, end)


def _command_ended(run: HookContext, call: ToolCall) -> None:
    """The client's own timing leaves out the wait at a permission prompt."""
    milliseconds = run.event.payload.get("duration_ms")
    took = milliseconds / 1000 + _HOOK_DELAY if isinstance(milliseconds, (int, float)) else run.now
    _returned(run, call, run.now - took, run.now)


def _returned(run: HookContext, call: ToolCall, start: float, end: float) -> None:
    call_id = id_of(call)
    _finish(run, call_id, start, end)
    if (task_id := run.event.started_tasks.get(call_id)) or call.background:
        runs.continue_as(run.store, run.caller.key, call_id, task_id or call_id, end)


def _finish(run: HookContext, call_id: str, start: float, end: float | None) -> None:
    for ended in runs.finish(run.store, run.caller.key, call_id, start, end):
        authorship.after_command(run.store, ended, run.now)
        if stashed_at(ended.checkout) >= int(ended.started_at):
            from agentstate.workspace import stashes

            stashes.after_command(run.store, ended)


def _turn_moved_on(run: HookContext) -> None:
    """End the calls that had no event of their own: they were refused or interrupted."""
    store, key, name = run.store, run.caller.key, run.event.name
    refused = {call.id: call.at_prompt for call in run.ended_calls}
    is_over = name == events.TOOL_BATCH or name in _STOPS
    for call_id in runs.in_progress(store, key):
        if refused.get(call_id):
            runs.cancel(store, key, call_id)
        elif is_over or call_id in refused:
            runs.end_by(store, key, call_id, run.now)
            _finish(run, call_id, 0, None)
    if name in _STOPS:
        authorship.trim(store, key)


def _end_tasks(run: HookContext) -> None:
    event, store, key = run.event, run.store, run.caller.key
    is_all_over = event.background == () or event.name == events.SESSION_END
    if is_all_over or event.ended_tasks:
        for task_id in runs.in_background(store, key, run.now):
            if is_all_over or task_id in event.ended_tasks:
                runs.end_by(store, key, task_id, run.now)
