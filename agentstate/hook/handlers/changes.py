"""The handlers that note where and when a call may change files. They never run git."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreBusyError
from agentstate.base.text import encodable
from agentstate.git.checkout import place_of, top_of
from agentstate.shell.reading import only_reads
from agentstate.workspace import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import ToolCall
    from agentstate.guards.context import CallContext
    from agentstate.hook.context import Hook

_MAX_WATCHED = 1000
_PATIENCE = 0.1


def _checkout(directory: str) -> str | None:
    is_usable = "\0" not in directory and encodable(directory) == directory
    return top_of(directory) if is_usable else None


def _run_in(top: str, hook: Hook, call: ToolCall) -> runs.Run:
    return runs.Run(hook.caller.key, top, hook.now, "stash" in (call.command or ""))


def watch(hook: Hook) -> None:
    """Note where the call runs, and which files it names."""
    if not hook.judged:
        return
    context = hook.judged[-1]
    try:
        with hook.store.batch(_PATIENCE):
            if not context.call.command:
                from agentstate.workspace import authorship

                for top, names in _named_files(context).items():
                    authorship.before_change(hook.store, hook.caller.key, top, list(names))
            elif not only_reads(context.call.command, context.call.shell):
                _watch(hook, context)
    except StoreBusyError:
        pass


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


def _watch(hook: Hook, context: CallContext) -> None:
    from agentstate.shell.programs import without_global_options

    call, store, key = context.call, hook.store, hook.caller.key
    working = (each for each in context.commands if each.program not in ("cd", "pushd"))
    directories = {without_global_options(command).cwd for command in working}
    # A directory with a gap in it is not known, and the call may have stayed where it was.
    tops = {_checkout(context.cwd if "\0" in each else each) for each in directories}
    places = {**{top: {} for top in tops if top}, **_named_files(context)}
    if "stash" in (call.command or ""):
        from agentstate.workspace import stashes

        for top in places:
            stashes.before_command(store, top, call.key)
    from agentstate.workspace import authorship

    for top, names in places.items():
        authorship.before_change(store, key, top, list(names))
        watched = {}
        for name, reverts in names.items():
            status = authorship.stat(os.path.join(top, name))
            watched[name] = (
                (status.st_ctime_ns, status.st_ino, reverts) if status else (0, 0, reverts)
            )
        runs.start(store, call.key, _run_in(top, hook, call).replace(watched=watched))
