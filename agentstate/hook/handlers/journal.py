"""The handlers that ask for looks. They read a few files, and leave git to `looking`."""

from __future__ import annotations

import os
import time

from agentstate import events
from agentstate.base import detached, startup
from agentstate.base.errors import StoreError
from agentstate.base.hints import Iterable
from agentstate.base.lazy import load
from agentstate.base.text import encodable
from agentstate.calls import life, table
from agentstate.calls.table import Call
from agentstate.git.checkout import place_of, top_of
from agentstate.hook import reach
from agentstate.hook.context import Contribution, Hook
from agentstate.journal import queue, saves, tables
from agentstate.journal.queue import Sighting
from agentstate.settings import Settings

_LOOKING = "agentstate.hook.handlers.looking"
_IS_KNOWN = "SELECT 1 FROM checkouts WHERE top = ?"
_MOST_CHECKED = 100
"""How many of a checkout's latest uncommitted files are checked round each shell call."""
_STALE = 10.0
"""After this many seconds with no look, the person may well have saved what a script will reach."""
_HEAD_START = 0.025
"""Seconds for the client to send its next request, before git competes for the processor."""
_PAUSE = 0.5
"""A call that took more seconds than this to be let through has waited for a person."""


def protect(hook: Hook) -> Contribution | None:
    """A few small files go into the queue. Anything more needs a look first."""
    context = hook.judged[-1]
    runs_git = any(command.program == "git" for command in context.commands)
    names_history = any(each.path.endswith("/.git") for each in context.named_writes)
    if not ((runs_git or names_history) and context.may_discard) and _were_queued(hook):
        return None
    found: Contribution | None = load(f"{_LOOKING}:protect")(hook)
    return found


def _doomed(hook: Hook) -> list[str]:
    if not (hook.judged and hook.settings.rescue_enabled):
        return []
    return list(filter(os.path.lexists, reach.doomed(hook.judged[-1])))


def _were_queued(hook: Hook) -> bool:
    """Whether each file that a call deletes or replaces is now in the journal or in its queue."""
    doomed = _doomed(hook)
    if doomed and not _fit(doomed, hook.settings):
        return False
    try:
        for top, names in _by_checkout([] if hook.is_dry_run else doomed).items():
            known = tables.files(hook.store, top, names).values()
            kept = {(file.path, file.stamp) for file in known if not file.is_unstored}
            seen = (queue.sight(top, name) for name in names)
            if unkept := [each for each in seen if (each.path, each.stamp) not in kept]:
                _request(
                    hook.settings, top, queue.NAMED, unkept, hook.calls[-1].key, is_only_copy=True
                )
    except (OSError, StoreError):
        return False
    return True


def _fit(paths: list[str], settings: Settings) -> bool:
    room = min(queue.MAX_SIGHTED_BYTES, settings.rescue_max_bytes, settings.journal_max_bytes // 20)
    if len(paths) > _MOST_CHECKED:
        return False
    for path in paths:
        if not (os.path.isfile(path) and os.access(path, os.R_OK) and encodable(path) == path):
            return False
        room -= os.lstat(path).st_size
    if room < 0 or not os.access(settings.home, os.W_OK):
        return False
    disk = os.statvfs(settings.home)
    return disk.f_bavail * disk.f_frsize > queue.DISK_RESERVE


def before_call(hook: Hook) -> None:
    """Note what has changed since the last look, so that none of it is put down to this call."""
    call, has_waited = hook.admitted, hook.event.name == events.BEFORE_RUN
    if has_waited:
        call = life.find(table.unfinished(hook.store, hook.caller.key), hook.calls[-1])
    if call is None or (has_waited and hook.now - call.started_at < _PAUSE):
        return
    calls = [call]
    if call.is_shell and call.places:  # A client may report no end until the whole batch has run.
        calls += table.unfinished(hook.store, call.agent)
    protected = _doomed(hook)
    for top in call.places:
        saved = _catch_up(hook, top, has_waited) if call.is_shell else []
        seen = {each.path: each for each in (*_changed(hook, top, calls), *saved)}.values()
        if changed := [each for each in seen if f"{top}/{each.path}" not in protected]:
            # A look during the call must see both ends of a move, or it would find a loss.
            named = _by_checkout(call.named if call.is_shell else ()).get(top, [])
            _request(hook.settings, top, queue.NAMED, changed, call.id, named)


def _catch_up(hook: Hook, top: str, has_waited: bool) -> list[Sighting]:
    """Wait for a look that is pending or overdue, or else sight what has been saved since."""
    known = tables.checkout(hook.store, top)
    looked_at = known.looked_at if known else 0
    is_overdue = has_waited or not known or (looked_at and hook.now - looked_at > _STALE)
    if is_overdue or queue.is_due(hook.store.home, top):
        load(f"{_LOOKING}:wait_for")(hook, top, queue.WHOLE if is_overdue else queue.NAMED)
    if is_overdue or not hook.judged:
        return []
    names = reach.mentioned(hook.judged[-1], top)
    if looked_at and saves.file_count(top) <= saves.FEW:
        names.update(saves.since(top, looked_at, hook.settings.home))
    stamps = {path: file.stamp for path, file in tables.files(hook.store, top, names).items()}
    seen = (queue.sight(top, name) for name in names)
    recent = (each for each in seen if each.changed_at > max(looked_at - saves.CLOCK_TICK, 0))
    return [each for each in recent if each.stamp != stamps.get(each.path)]


def race_call(hook: Hook) -> None:
    """Where there are too many files to check before a command, they are checked as it starts."""
    call = hook.admitted
    assert call
    for top in (top for top in call.places if saves.FEW < saves.file_count(top) <= saves.MANY):
        if (known := tables.checkout(hook.store, top)) and 0 < known.looked_at < call.started_at:
            named = _by_checkout(call.named).get(top, [])
            arguments = (top, known.looked_at, call.started_at, call.id, named)
            if startup.is_hurried:
                _detach(hook, f"{__name__}:sight_saves", *arguments)
            else:
                sight_saves(*arguments, hook.settings)


def sight_saves(
    top: str, after: float, before: float, call: str, named: list[str], own: Settings | None = None
) -> None:
    """Each file is queued as soon as it is found, since the call may be about to reach it."""
    settings = own or Settings.of_process()
    for path in saves.since(top, after, settings.home):
        if 0 < (seen := queue.sight(top, path)).changed_at < before - saves.CLOCK_TICK / 2:
            _request(settings, top, queue.NAMED, [seen], call, named)


def after_event(hook: Hook) -> None:
    """Ask for the looks that an event calls for, with the files as its calls left them."""
    for top, calls in _due(hook).items():
        is_shell = any(call.is_shell for call in calls)
        extent = queue.NESTED if _is_fresh(hook) else queue.WHOLE if is_shell else queue.NAMED
        changed = _changed(hook, top, calls) if calls else []
        _request(hook.settings, top, extent, changed)
        if is_shell and _may_be_a_loss(hook, top, changed):
            load(f"{_LOOKING}:wait_for")(hook, top, extent)


def after_late_event(hook: Hook) -> None:
    for top in _due(hook):
        queue.add(hook.store.home, top, queue.WHOLE)


def start_looks(hook: Hook) -> None:
    """A client waits for a script to exit, so there the looks get a process of their own."""
    if tops := list(_due(hook)):
        if startup.is_hurried:
            _detach(hook, f"{_LOOKING}:look_detached", tops)
        else:
            if hook.is_in_worker:
                time.sleep(_HEAD_START)
            load(f"{_LOOKING}:look_after_reply")(hook.store, hook.settings, tops)


def watch_prompt(hook: Hook) -> None:
    """No script hook runs when the person approves a call, so the checkout is watched till then."""
    made = hook.event.tool
    call = life.find(table.unfinished(hook.store, hook.caller.key), made) if made else None
    may_discard = call and call.is_shell and (call.named or "git" in call.command)
    if call and may_discard and call.places and not hook.roster.shim_serves(events.PRE_TOOL):
        _detach(hook, f"{_LOOKING}:watch_detached", call.number)


def show_warnings(hook: Hook) -> Contribution:
    texts = load("agentstate.journal.warnings:take")(hook.store, hook.caller.session_id)
    return Contribution(warning="\n".join(f"agentstate: {text}" for text in texts))


def _detach(hook: Hook, target: str, *arguments: object) -> None:
    detached.call(target, hook.settings.home, hook.settings.environ, *arguments)


def _is_fresh(hook: Hook) -> bool:
    return hook.event.name in (*events.STARTS, events.PROMPT) and not hook.event.agent_id


def _due(hook: Hook) -> dict[str, list[Call]]:
    """The checkouts to look at, each with the calls that have just ended there."""
    found: dict[str, list[Call]] = {}
    for call in hook.ended:
        for top in call.places if call.may_write and call.state != table.REFUSED else ():
            found.setdefault(top, []).append(call)
    cwd = hook.event.cwd
    if hook.event.name in (*events.STARTS, events.PROMPT) and encodable(cwd) == cwd:
        here = top_of(cwd.replace("\0", ""))
        if here and (_is_fresh(hook) or not hook.store.value(_IS_KNOWN, here)):
            found.setdefault(here, [])
    return found


def _changed(hook: Hook, top: str, calls: list[Call]) -> list[Sighting]:
    """Of the files that these calls name or could have reached, those not as last seen."""
    named = _by_checkout(path for call in calls for path in call.named).get(top, [])
    stamps = dict.fromkeys(named, "unseen")
    if any(call.is_shell for call in calls):
        stamps |= tables.stamps(hook.store, top, _MOST_CHECKED)
    stamps |= {path: file.stamp for path, file in tables.files(hook.store, top, named).items()}
    seen = (queue.sight(top, path) for path in stamps)
    return [each for each in seen if each.stamp != stamps[each.path]]


def _by_checkout(paths: Iterable[str]) -> dict[str, list[str]]:
    tops: dict[str, str | None] = {}
    found: dict[str, list[str]] = {}
    for top, name in filter(None, (place_of(path, tops) for path in paths)):
        found.setdefault(top, []).append(name)
    return found


def _request(
    settings: Settings,
    top: str,
    extent: int,
    changed: list[Sighting],
    before_call: str = "",
    paths: Iterable[str] = (),
    *,
    is_only_copy: bool = False,
) -> None:
    private: list[str] = []
    if changed:
        exclusions = load("agentstate.journal.exclusions:Exclusions")(settings, top)
        private += (each.path for each in changed if exclusions.covers(each.path))
    carried = (each for each in changed if each.path not in private)
    names = (*private, *paths)
    queue.add(settings.home, top, extent, carried, names, before_call, is_only_copy=is_only_copy)


def _may_be_a_loss(hook: Hook, top: str, changed: list[Sighting]) -> bool:
    """Whether someone else's file has gone or shrunk. The agent should hear of that at once."""
    query = (
        "SELECT 1 FROM files JOIN authorship USING (checkout, path)"
        " WHERE checkout = ? AND path = ? AND size > ? AND agent != ?"
    )
    return any(
        hook.store.value(query, top, tables.stored(each.path), each.size, hook.caller.key)
        for each in changed
    )
