"""The handlers, the order that they run in, and the loop that runs them."""

from __future__ import annotations

import os

from agentstate import config, events
from agentstate.base.files import drop_boxes
from agentstate.base.record import Record
from agentstate.events import Reply
from agentstate.hook import recording

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agentstate.hook.context import Contribution, HookContext

# Rewrites come before the guards that judge them, and delivery fills the budget that is left.
RECORD, PREPARE, EXTEND, GUARD, ADMIT, DELIVER = range(6)


class Handler(Record):
    name: str
    stage: int
    call: Callable[[HookContext], Contribution | None]
    guards: bool = False
    """If it crashes, the call that it was judging is put to the user."""


def answer(run: HookContext, handlers: tuple[Handler, ...]) -> Reply:
    if run.event.name == events.BEFORE_RUN:
        handlers = (Handler("recheck", GUARD, _recheck),)
    else:
        recording.record(run, RECORDERS)
    for handler in handlers:
        run.attempt(handler)
    if not run.contributions:
        return Reply(run.messages, watch_paths=run.watch_paths, wake=run.wake, refusal=run.refusal)
    from agentstate.hook.reply import compose

    return compose(run).replace(refusal=run.refusal)


# Each of these imports its module only for an event that needs it.

_STARTS = (events.SESSION_START, events.SUBAGENT_START)
_READERS = ("Read", "Grep", "Glob")
_SESSION_EDGES = (events.SESSION_START, events.SESSION_END)
_ANY_HOLD = "SELECT 1 FROM broadcasts WHERE holds NOT NULL AND live_until > ?"


def _feed(run: HookContext) -> None:
    if run.event.name in (*_STARTS, events.PROMPT, run.client.MID_TURN):
        from agentstate.hook.handlers import feed

        if run.is_recipient:
            run.attempt(Handler("feed", PREPARE, feed.refresh))
        if run.event.name in _STARTS:
            run.attempt(Handler("manifesto", PREPARE, feed.manifesto))


def _extensions(run: HookContext) -> None:
    if config.has_handlers(run.settings, run.caller.project):
        from agentstate.hook.handlers import extensions

        extensions.run_declared(run)


def _guards(run: HookContext) -> Contribution | None:
    if run.event.name != events.PRE_TOOL:
        return None
    from agentstate.hook.handlers import guards

    return guards.judge(run)


def _allowances(run: HookContext) -> Contribution | None:
    if run.event.name != events.PRE_TOOL or all(each.severity == "LOW" for each in run.findings):
        return None
    from agentstate.guards import decisions

    if not decisions.has_allowance(run.store, run.now):
        return None
    from agentstate.hook.handlers import allowances

    return allowances.apply(run)


def _recheck(run: HookContext) -> Contribution | None:
    if not (run.calls and run.store.value(_ANY_HOLD, run.now)):
        return None
    from agentstate.hook.handlers import recheck

    return recheck.judge(run)


def _will_run_shell(run: HookContext) -> bool:
    is_shell = run.event.name == events.PRE_TOOL and run.calls and run.calls[-1].command
    return bool(is_shell) and not run.is_denied


def _take_locks(run: HookContext) -> Contribution | None:
    if not (run.settings.guard_locks and _will_run_shell(run)):
        return None
    places = (place for call in run.judged[-1:] for place in (call, *call.visits()))
    if not any(
        file.has("locks") for each in places for file in config.files(run.settings, each.project)
    ):
        return None
    from agentstate.hook.handlers import locks

    return locks.admit(run)


def _rescue(run: HookContext) -> Contribution | None:
    if not (run.settings.rescue_enabled and _will_run_shell(run)):
        return None
    if not (run.judged and run.judged[-1].may_discard):
        return None
    from agentstate.hook.handlers import rescue

    return rescue.keep(run)


def _changes_after_verdict(run: HookContext) -> None:
    call = run.calls[-1] if run.event.name == events.PRE_TOOL and run.calls else None
    if call and (call.command or call.writes):
        from agentstate.hook.handlers import changes

        changes.after_verdict(run)


def _mention_claims(run: HookContext) -> None:
    if any(finding.rule_id.startswith("CLAIMED") for finding in run.findings):
        from agentstate.hook.handlers import overlaps

        overlaps.mention_claims(run)


def _held_call(run: HookContext) -> None:
    if run.finished_calls and run.store.value(_ANY_HOLD, run.now):
        from agentstate.hook.handlers import delivery

        # It reads commands, which is too slow to do under the write lock.
        run.after_reply.append(lambda: delivery.note_held_call(run))


def _sandbox(run: HookContext) -> None:
    call, boxes = run.event.tool, drop_boxes(run.settings.environ, run.event.session_id)
    is_named = "agentstate" in ((call and call.command) or "")
    if run.is_recipient and (is_named or any(map(os.path.lexists, boxes))):
        from agentstate.hook.handlers import sandbox

        sandbox.attend(run)


def _after_call(run: HookContext) -> Contribution | None:
    ran_shell = any(call.command for call in (*run.ended_calls, *run.calls))
    if not (run.settings.guard_after_call and run.ended_calls and ran_shell):
        return None
    from agentstate.hook.handlers import after_call

    return after_call.check(run)


def _overlaps(run: HookContext) -> None:
    carries = run.event.name in (events.PROMPT, run.client.MID_TURN)
    query = (
        "SELECT 1 FROM edits a JOIN edits b USING (repository, path)"
        " JOIN conversations ON key = b.agent"
        " WHERE a.agent = ?1 AND b.agent != ?1 AND status IN ('working', 'idle') LIMIT 1"
    )
    is_on = carries and run.is_recipient and run.settings.overlaps_enabled
    if is_on and run.store.value(query, run.caller.key):
        from agentstate.hook.handlers import overlaps

        overlaps.tell(run)


def _record_changes(run: HookContext) -> None:
    call, is_step = run.event.tool, run.event.name in (events.TOOL_BATCH, events.PROMPT)
    if call:
        may_change = bool(call.command or call.writes)
    else:
        may_change = not is_step or any(each.tool not in _READERS for each in run.ended_calls)
    if may_change or run.event.ended_tasks:
        from agentstate.hook.handlers import changes

        changes.record(run)


def _record_locks(run: HookContext) -> None:
    if run.store.value("SELECT 1 FROM lock_requests LIMIT 1"):
        from agentstate.hook.handlers import locks

        locks.record(run)


def _may_have_mail(run: HookContext) -> bool:
    is_quiet = run.event.tool is not None and not (
        run.has_changed or run.settings.critical_on_pretool or run.event.name == run.client.MID_TURN
    )
    return run.is_recipient and not is_quiet


def _addressing(run: HookContext) -> None:
    if _may_have_mail(run):
        from agentstate.hook.handlers import delivery

        delivery.record(run)


def _delivery(run: HookContext) -> None:
    if _may_have_mail(run):
        from agentstate.hook.handlers import delivery

        delivery.deliver(run)


def _health(run: HookContext) -> Contribution | None:
    if not (
        run.event.name in (events.SESSION_START, events.PROMPT)
        or (run.is_new and not run.event.agent_id)
    ):
        return None
    from agentstate.hook.handlers import health

    return health.warn(run)


def _wake(run: HookContext) -> None:
    if run.event.name in (*_SESSION_EDGES, events.CWD_CHANGED, events.FILE_CHANGED):
        from agentstate.hook.handlers import wake

        wake.tend_wake_file(run)
    elif run.event.name == events.STOP and (command := run.roster.wake_command(run.caller.key)):
        from agentstate.hook.handlers import wake

        wake.leave_command(run, command)


def _upkeep(run: HookContext) -> None:
    if run.event.name in _SESSION_EDGES:
        from agentstate.hook import upkeep

        upkeep.schedule(run)


RECORDERS = (
    Handler("addressing", RECORD, _addressing),
    Handler("changes", RECORD, _record_changes),
    Handler("locks", RECORD, _record_locks),
    Handler("held-call", RECORD, _held_call),
)
"""What an event changes in the database. These run in one transaction, which may come late."""
BUILT_IN: tuple[Handler, ...] = (
    Handler("health", PREPARE, _health),
    Handler("feed", PREPARE, _feed),
    Handler("extensions", EXTEND, _extensions, guards=True),
    Handler("guards", GUARD, _guards, guards=True),
    Handler("allowances", GUARD, _allowances, guards=True),
    Handler("locks", ADMIT, _take_locks),
    Handler("rescue", ADMIT, _rescue),
    Handler("changes", ADMIT, _changes_after_verdict),
    Handler("claims", ADMIT, _mention_claims),
    Handler("sandbox", ADMIT, _sandbox),
    Handler("after-call", DELIVER, _after_call),
    Handler("overlaps", DELIVER, _overlaps),
    Handler("delivery", DELIVER, _delivery),
    Handler("wake", DELIVER, _wake),
    Handler("upkeep", DELIVER, _upkeep),
)
JUDGING = tuple(handler for handler in BUILT_IN if handler.guards)
"""All that a verdict depends on."""
