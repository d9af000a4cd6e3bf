"""The handlers that record who changes what. They never run git."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents.calls import id_of
from agentstate.base.errors import StoreBusyError
from agentstate.base.text import encodable
from agentstate.clients import fields
from agentstate.git.checkout import stashed_at, top_of
from agentstate.workspace import authorship, runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import ToolCall
    from agentstate.guards.context import CallContext
    from agentstate.hook.context import Contribution, HookContext

_STOPS = (events.STOP, events.STOP_FAILURE, events.SUBAGENT_STOP, events.SESSION_END)
_MAX_WATCHED = 1000
_PATIENCE = 0.1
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
_READERS = frozenset(
    ("cat", "cd", "diff", "echo", "grep", "head", "ls", "pwd", "rg", "sleep", "tail", "wc", "which")
)
_GIT_READERS = frozenset(("blame", "branch", "diff", "fetch", "log", "push", "show", "status"))


def record(run: HookContext) -> Contribution | None:
    event, call = run.event, run.event.tool
    if call and event.name == events.PRE_TOOL:
        if call.command and not _only_reads(call.command) and (top := _checkout(event.cwd)):
            runs.start(run.store, id_of(call), _run_in(top, run, call))
    elif call and event.name in (events.POST_TOOL, events.TOOL_FAILURE):
        if call.command:
            _command_ended(run, call)
        for path in _written(run, call) if event.name == events.POST_TOOL else ():
            authorship.record_edit(run.store, run.caller.key, path, run.now)
    elif not call:
        if event.name == events.TOOL_BATCH and run.ended_calls:
            _batch_ended(run)
        _turn_moved_on(run)
        _end_tasks(run)
    return None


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


def _checkout(directory: str) -> str | None:
    is_usable = "\0" not in directory and encodable(directory) == directory
    return top_of(directory) if is_usable else None


def _only_reads(command: str) -> bool:
    """Whether it plainly changes no file, so that a change made meanwhile is not blamed on it."""
    text = command.replace("2>&1", "").replace(">/dev/null", "").replace("> /dev/null", "")
    if any(mark in text for mark in (">", "(", "`", "--output")):
        return False
    steps = (step.split() for step in text.translate(str.maketrans(";&|", "\n\n\n")).split("\n"))
    return all(
        words[0] in _READERS or (words[0] == "git" and not _GIT_READERS.isdisjoint(words[1:2]))
        for words in steps
        if words
    )


def _run_in(top: str, run: HookContext, call: ToolCall) -> runs.Run:
    return runs.Run(run.caller.key, top, run.now, "stash" in (call.command or ""))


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


def after_verdict(run: HookContext) -> Contribution | None:
    """Add what the guards learnt by reading the call: where it runs, and which files it names."""
    if not (run.judged and run.is_recipient):
        return None
    context = run.judged[-1]
    try:
        with run.store.batch(_PATIENCE):
            if run.is_denied:
                runs.cancel(run.store, run.caller.key, id_of(context.call))
            elif not context.call.command:
                for top, names in _named_files(context).items():
                    authorship.before_change(run.store, run.caller.key, top, list(names))
            elif not _only_reads(context.call.command):
                _watch(run, context)
    except StoreBusyError:
        pass  # The call's start is on record, and file times will have to do.
    return None


def _named_files(context: CallContext) -> dict[str, dict[str, bool]]:
    """By checkout, the files that the call would change, and whether it would revert them."""
    writes = context.named_writes
    paths = {write.path: False for write in writes[:_MAX_WATCHED] if write.certain}
    if context.impact:
        paths.update(dict.fromkeys(context.impact.known_to_be_reverted()[:_MAX_WATCHED], True))
    found: dict[str, dict[str, bool]] = {}
    for path, reverts in paths.items():
        if place := authorship.place(path.rstrip("/")):
            found.setdefault(place[0], {})[place[1]] = reverts
    return found


def _watch(run: HookContext, context: CallContext) -> None:
    from agentstate.shell.programs import without_global_options

    call, store, key = context.call, run.store, run.caller.key
    working = (each for each in context.commands if each.program not in ("cd", "pushd"))
    directories = {without_global_options(command).cwd for command in working}
    # A directory with a gap in it is not known, and the call may have stayed where it was.
    tops = {_checkout(context.cwd if "\0" in each else each) for each in directories}
    places = {**{top: {} for top in tops if top}, **_named_files(context)}
    if "stash" in (call.command or ""):
        from agentstate.workspace import stashes

        for top in places:
            stashes.before_command(store, top, id_of(call))
    elif places.keys() == {_checkout(context.cwd)} - {None} and not any(places.values()):
        return  # `record` had it right.
    runs.cancel(store, key, id_of(call))
    for top, names in places.items():
        authorship.before_change(store, key, top, list(names))
        watched = {}
        for name, reverts in names.items():
            status = authorship.stat(os.path.join(top, name))
            watched[name] = (
                (status.st_ctime_ns, status.st_ino, reverts) if status else (0, 0, reverts)
            )
        runs.start(store, id_of(call), _run_in(top, run, call).replace(watched=watched))
