"""The handlers that note where and when a call may change files. They never run git."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents.calls import id_of
from agentstate.base.errors import StoreBusyError
from agentstate.base.text import encodable
from agentstate.git.checkout import place_of, top_of
from agentstate.workspace import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import ToolCall
    from agentstate.guards.context import CallContext
    from agentstate.hook.context import HookContext

_MAX_WATCHED = 1000
_PATIENCE = 0.1
_READERS = frozenset(
    ("cat", "cd", "diff", "echo", "grep", "head", "ls", "pwd", "rg", "sleep", "tail", "wc", "which")
)
_GIT_READERS = frozenset(("blame", "branch", "diff", "fetch", "log", "push", "show", "status"))


def record(run: HookContext) -> None:
    event, call = run.event, run.event.tool
    if event.name != events.PRE_TOOL:
        from agentstate.hook.handlers import finished_calls

        finished_calls.record(run)
    elif call and call.command and not _only_reads(call.command) and (top := _checkout(event.cwd)):
        runs.start(run.store, id_of(call), _run_in(top, run, call))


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


def after_verdict(run: HookContext) -> None:
    """Add what the guards learnt by reading the call: where it runs, and which files it names."""
    if not (run.judged and run.is_recipient):
        return
    context = run.judged[-1]
    try:
        with run.store.batch(_PATIENCE):
            if run.is_denied:
                runs.cancel(run.store, run.caller.key, id_of(context.call))
            elif not context.call.command:
                from agentstate.workspace import authorship

                for top, names in _named_files(context).items():
                    authorship.before_change(run.store, run.caller.key, top, list(names))
            elif not _only_reads(context.call.command):
                _watch(run, context)
    except StoreBusyError:
        pass  # The call's start is on record, and file times will have to do.


def _named_files(context: CallContext) -> dict[str, dict[str, bool]]:
    """By checkout, the files that the call would change, and whether it would revert them."""
    writes = context.named_writes
    paths = {write.path: False for write in writes[:_MAX_WATCHED] if write.certain}
    if impact := context.impact_so_far:
        paths.update(dict.fromkeys(impact.known_to_be_reverted()[:_MAX_WATCHED], True))
    found: dict[str, dict[str, bool]] = {}
    tops: dict[str, str | None] = {}
    for path, reverts in paths.items():
        if place := place_of(path.rstrip("/"), tops):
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
    from agentstate.workspace import authorship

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
