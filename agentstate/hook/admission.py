"""Settling the verdict on a call and recording the call, in one transaction."""

from __future__ import annotations

from agentstate import events
from agentstate.base.errors import StoreBusyError, StoreError
from agentstate.base.lazy import load
from agentstate.calls import life, table
from agentstate.calls.describing import describe
from agentstate.hook import reach, recording, stops
from agentstate.hook.context import Contribution, Hook


def admit(hook: Hook) -> Hook:
    """The result has the ruling. Most calls meet no objection and need no lock."""
    may_need_lock, may_race = _may_need_lock(hook), _may_race_for_stash(hook)
    if hook.event.name == events.PRE_TOOL:
        hook = hook.replace(admitted=_proposed(hook))
    if not (hook.findings or may_need_lock or may_race):
        return _recorded(hook) if hook.event.name == events.PRE_TOOL else hook

    hook, locks = stops.locks_needed(hook) if may_need_lock else (hook, {})
    try:
        recording.require_order(hook.store, recording.PATIENCE)
        with hook.store.batch(recording.PATIENCE), hook.store.write():
            if may_race:
                found = load("agentstate.guards.work.stash_races:judge_again")(hook.judged[-1])
                hook = hook.adding(Contribution(tuple(set(found).difference(hook.findings))))
            ruled = hook.replace(ruling=stops.rule(hook, locks))
            _record(ruled)
        return ruled
    except StoreError as error:
        return _unrecorded(hook.replace(ruling=stops.rule_unaided(hook, locks, error)), error)


def _may_need_lock(hook: Hook) -> bool:
    is_guarded = hook.event.name == events.PRE_TOOL and hook.settings.guard_locks
    return is_guarded and any(context.may_need_lock for context in hook.judged[-1:])


def _may_race_for_stash(hook: Hook) -> bool:
    is_guarded = hook.event.name == events.PRE_TOOL and hook.settings.guard_others_work
    return is_guarded and any(context.runs_git("stash") for context in hook.judged[-1:])


def _recorded(hook: Hook) -> Hook:
    try:
        if hook.standing.is_deferred:
            raise StoreBusyError("its event has yet to be applied")
        with hook.store.batch(recording.CALL_PATIENCE):
            _record(hook)
    except StoreError as error:
        return _unrecorded(hook, error)
    return hook


def _record(hook: Hook) -> None:
    if hook.event.name == events.BEFORE_RUN:
        calls = table.unfinished(hook.store, hook.caller.key)
        if hook.is_refused and (call := life.find(calls, hook.calls[-1])):
            table.update(hook.store, life.ended(call, table.REFUSED, hook.now))
    elif hook.standing.is_recipient or hook.standing.is_deferred:
        life.begin(hook.store, _described(hook))


def _unrecorded(hook: Hook, error: StoreError) -> Hook:
    if not isinstance(error, StoreBusyError):
        hook.report("recording", error)
    elif hook.event.name == events.PRE_TOOL:
        recording.defer(hook, _described(hook))
    return hook


def _proposed(hook: Hook) -> table.Call:
    with_text = hook.settings.records_activity
    call = describe(hook.calls[-1], hook.caller, hook.event.cwd, hook.now, with_text=with_text)
    if call.may_write and hook.judged:
        call = reach.located(call, hook.judged[-1])
    return call


def _described(hook: Hook) -> table.Call:
    call = hook.admitted
    assert call
    if hook.is_refused:
        return life.ended(call, table.REFUSED, hook.now)
    if hook.event.needs:  # In some clients a question is a call that fires no other event.
        return life.at_prompt(call)
    return call.replace(was_asked=True) if hook.ruling.verdict else call
