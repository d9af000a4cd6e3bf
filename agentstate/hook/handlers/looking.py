"""The looks that hooks make: after the reply, while a call waits, or before it destroys work."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from agentstate.base import log
from agentstate.base.errors import AgentStateError, StoreBusyError
from agentstate.base.lazy import load
from agentstate.base.text import first_few, one_line
from agentstate.base.times import MINUTE
from agentstate.calls import observing, table
from agentstate.git.checkout import place_of, top_of
from agentstate.git.run import GitError
from agentstate.guards.context import CallContext
from agentstate.guards.effects import git_commands as do
from agentstate.guards.findings import HIGH, Finding
from agentstate.hook import reach, recording
from agentstate.hook.context import Contribution, Hook
from agentstate.journal import looks, protecting, retention, watching
from agentstate.paths.disk import relative
from agentstate.settings import Settings
from agentstate.store.connection import Store

_PATIENCE = 8.0
"""Seconds that a call waits for a look. A client abandons a slow hook and runs the call."""
_LONGEST_WATCH = 30 * MINUTE
_SHOWN = 3


def wait_for(hook: Hook, top: str, extent: int) -> None:
    """A request that cannot be met now stays in the queue."""
    with suppress(StoreBusyError):
        looks.look(hook.store, hook.settings, top, extent, _PATIENCE)


def look_after_reply(store: Store, settings: Settings, tops: list[str]) -> None:
    with suppress(StoreBusyError):
        store.renew()
        recording.replay(store, recording.PATIENCE)  # The calls in question may be among these.
        for top in tops:
            looks.look(store, settings, top)
        for other in {other for top in tops for other in looks.disturbed(store, top)} - {*tops}:
            store.renew()
            looks.catch_up(store, settings, other)
        for top in tops if settings.overlaps_enabled else ():
            store.renew()
            with suppress(GitError):  # The look has told the person that git fails.
                load("agentstate.branches.survey:after_look")(store, settings, top, time.time())
        retention.tidy_if_due(store, settings, time.time())


def look_detached(tops: list[str]) -> None:
    settings = Settings.of_process()
    with Store(settings.home) as store:
        try:
            if os.path.exists(store.path):
                look_after_reply(store, settings, tops)
        except (OSError, AgentStateError) as error:
            log.record(settings.home, "journal", error)
        os._exit(0)  # Closing would delete the WAL, which the next hook must then make and sync.


def watch_detached(number: int) -> None:
    """Watch a call's checkouts for as long as it waits for the person."""
    settings, deadline = Settings.of_process(), time.monotonic() + _LONGEST_WATCH
    with Store(settings.home) as store, suppress(OSError, AgentStateError):
        (call,) = table.select(store, "number = ?", number)

        def is_waiting() -> bool:
            calls = observing.in_progress(store, call.agent) if os.path.exists(store.path) else []
            is_there = any(each.number == number and each.state == table.WAITING for each in calls)
            return is_there and time.monotonic() < deadline

        watching.watch(store, settings, call.places, is_waiting)


def protect(hook: Hook) -> Contribution | None:
    """Keep what a call is about to destroy. If something cannot be kept, the person decides."""
    context = hook.judged[-1]
    lost: dict[str, str] = {}
    for top, (paths, is_whole) in _at_risk(context).items():
        stake = protecting.Stake(
            top, paths, is_whole, hook.caller, context.now, context.listing(top)
        )
        if hook.is_dry_run:
            lost |= protecting.predict(hook.store, hook.settings, stake)
        else:
            lost |= protecting.keep(hook.store, hook.settings, stake, _PATIENCE)
    lost |= dict.fromkeys(_histories(hook, context), "it has commits that no remote has")
    return Contribution((_cannot_keep(lost, context),)) if lost else None


def _at_risk(context: CallContext) -> dict[str, tuple[set[str], bool]]:
    """By checkout: the paths that the call destroys, and whether it may reach any others."""
    impact = context.impact if context.may_discard else None
    doomed = reach.doomed(context)
    whole = set()
    if impact:
        outcomes = impact.outcomes(do.DISCARD, do.DELETE)
        taken = (each.path(file).rstrip("/") for each in outcomes for file in each.files)
        doomed += (path for path in taken if reach.is_work(path, context))
        whole = {each.top for each in impact.operations if each.action != do.DELETE}
    found: dict[str, tuple[set[str], bool]] = {top: (set(), True) for top in whole}
    tops: dict[str, str | None] = {}
    for path in filter(os.path.lexists, dict.fromkeys(doomed)):
        is_checkout = os.path.isdir(path) and top_of(path) == path
        if place := (path, "") if is_checkout else place_of(path, tops) or _place_by_bytes(path):
            found.setdefault(place[0], (set(), False))[0].add(place[1])
    return found


def _place_by_bytes(path: str) -> tuple[str, str] | None:
    """`place_of` refuses a name that is not UTF-8, which the journal can hold."""
    top = top_of(os.path.dirname(path))
    name = os.path.relpath(path, top) if top else ""
    return (top, name) if top and name.partition("/")[0] != ".git" else None


def _histories(hook: Hook, context: CallContext) -> Iterator[str]:
    """The git directories that the call deletes, with commits that exist nowhere else."""
    if not (impact := context.impact_so_far):
        return
    outcomes = impact.outcomes(do.DISCARD, do.DELETE)
    trees = [each.path(f)[:-1] for each in outcomes for f in each.files if f.path[-1] == "/"]
    trees += (each.path for each in context.named_writes if each.removes and each.certain)
    tops = {each.top for each in impact.operations} | {each.removesuffix("/.git") for each in trees}
    for top in tops:
        is_there = os.path.isdir(history := os.path.join(top, ".git")) and reach.is_work(
            top, context
        )
        is_doomed = is_there and any(relative(history, each) is not None for each in trees)
        if is_doomed and protecting.has_only_copy(hook.store, context.git(top), hook.caller):
            yield history


def _cannot_keep(lost: dict[str, str], context: CallContext) -> Finding:
    names = first_few([one_line(context.shown(path), 100) for path in sorted(lost)], _SHOWN)
    reasons = "; ".join(list(dict.fromkeys(lost.values()))[:2])
    message = f"This would destroy {names}, of which no copy can be kept: {reasons}."
    return Finding("NOT-KEPT", HIGH, message, ask=True)
