"""Recording what an event says, in one transaction: now or, if the lock is taken, later."""

from __future__ import annotations

import os

from agentstate import clients, events
from agentstate.agents import caller, newcomers, presence, registry
from agentstate.base.errors import StoreBusyError, StoreError
from agentstate.base.files import DEFERRED, names_in
from agentstate.calls import life
from agentstate.calls.table import Call
from agentstate.hook import deferred, table
from agentstate.hook.context import Hook, Standing
from agentstate.settings import Settings
from agentstate.store.connection import Store

CALL_PATIENCE, PATIENCE = 0.1, 1.0
"""Seconds to wait for the lock: round a tool call, which there are many of, and otherwise."""


def record(hook: Hook) -> Hook:
    """The result names the caller. Rules need one even when the database fails."""
    event, begins_to_wait = hook.event, _begins_to_wait(hook)
    patience = CALL_PATIENCE if event.tool or event.name == events.TOOL_BATCH else PATIENCE
    try:
        require_order(hook.store, patience)
        with hook.store.batch(patience):
            recorded = _apply(hook)
    except StoreBusyError:
        defer(hook, event)
        recorded = _without_writing(hook, is_deferred=True)
    except Exception as error:  # noqa: BLE001
        hook.report("identity", error)
        recorded = _without_writing(hook, is_deferred=False)
    if begins_to_wait:
        return recorded.replace(standing=recorded.standing.replace(begins_to_wait=True))
    return recorded


def require_order(store: Store, patience: float) -> None:
    """Raises StoreBusyError if earlier events are still waiting, since none may be overtaken."""
    if not replay(store, patience):
        raise StoreBusyError("earlier events have yet to be applied")


def replay(store: Store, patience: float) -> bool:
    """Apply some of what was deferred. Returns whether nothing is left."""
    is_any_waiting = names_in(os.path.join(store.home, DEFERRED)) and deferred.backlog(store.home)
    return not is_any_waiting or deferred.replay(store, _apply_late, patience)


def defer(hook: Hook, fact: events.Event | Call) -> None:
    try:
        deferred.keep(hook.settings, fact, hook.roster.pid, hook.now)
    except (OSError, StoreError) as error:
        hook.report("deferring", error)


def _apply(hook: Hook) -> Hook:
    """The caller holds the transaction, which a failure of the database must undo whole."""
    in_new_process = life.has_new_process(hook.store, hook.event, hook.roster)
    hook = _meet_caller(hook)
    if not hook.standing.is_recipient:
        return hook
    return table.run(_follow_calls(hook, in_new_process), table.RECORD, escaping=StoreError)


def _apply_late(store: Store, waiting: deferred.Waiting) -> None:
    fact = waiting.fact
    if isinstance(fact, Call):
        if agent := registry.get(store, fact.agent):
            life.begin(store, fact.replace(terminal=agent.terminal))
        return
    settings = Settings(store.home, waiting.environ, fact.cwd)
    hook = Hook.of(settings, store, clients.load(fact.client), fact, waiting.pid)
    applied = _apply(hook.replace(happened_at=waiting.at))
    store.after_commit(table.run, applied, table.FOLLOW_UP)


def _meet_caller(hook: Hook) -> Hook:
    """Work out who is calling, and store what has changed about it."""
    store, roster, with_task = hook.store, hook.roster, hook.settings.records_activity
    event = caller.in_its_session(store, hook.event, roster)
    known = registry.get(store, key := event.agent_id or event.session_id)
    if event.tool and (event.needs or (known and known.is_at_prompt)):
        with store.write():  # Parallel calls share the agent's one need, so their hooks take turns.
            known = registry.get(store, key)
    agent = caller.identify(store, event, known, roster, with_task=with_task)
    if known is None and not newcomers.is_recipient(store, event, roster):
        return hook.replace(event=event.replace(caller=agent))
    if has_changed := caller.is_news(event, known, agent, hook.now):
        with store.write():
            if (latest := registry.get(store, agent.key)) != known:
                known = latest
                agent = caller.identify(store, event, known, roster, with_task=with_task)
            agent = presence.record(store, event, known, agent, roster, hook.now)
    standing = Standing(is_recipient=True, is_new=known is None, has_changed=has_changed)
    return hook.replace(event=event.replace(caller=agent), standing=standing)


def _follow_calls(hook: Hook, in_new_process: bool) -> Hook:
    store, event = hook.store, hook.event
    changed = life.follow(store, event, hook.roster, hook.now, in_new_process=in_new_process)
    if event.name == events.PERMISSION and event.tool and not _has_prompt(store, hook.caller.key):
        from agentstate.calls.describing import describe

        # The call's own event was lost, so its prompt is the first that we hear of it.
        with_text = hook.settings.records_activity
        call = describe(event.tool, hook.caller, event.cwd, hook.now, with_text=with_text)
        life.begin(store, life.at_prompt(call))
    ended = tuple(call for call in changed if call.ended_at is not None or call.task)
    return hook.replace(ended=ended) if ended else hook


def _without_writing(hook: Hook, *, is_deferred: bool) -> Hook:
    """Work out the caller from what can be read. One that is not stored can be sent nothing yet."""
    try:
        event = caller.in_its_session(hook.store, hook.event, hook.roster)
        store, known = hook.store, registry.get(hook.store, event.agent_id or event.session_id)
    except StoreError:
        event, store, known = hook.event, None, None
    evidence = event
    if store and known is None and event.tool and not event.agent_id:
        # The holds on its terminal bind a session whose start after /clear is still waiting.
        evidence = event.replace(source=deferred.how_started(store.home, event.session_id))
    return hook.replace(
        event=event.replace(caller=caller.identify(store, evidence, known, hook.roster)),
        standing=Standing(is_recipient=known is not None, is_deferred=is_deferred),
    )


def _begins_to_wait(hook: Hook) -> bool:
    """This is asked before the event is recorded, and so needs no write lock."""
    if not (event := hook.event).needs:
        return False
    try:
        known = registry.get(hook.store, event.agent_id or event.session_id)
        if known is None or known.needs != event.needs:
            return True
        # The client's files may have shown this prompt before its hook ran, which told nobody.
        return (
            known.needs != "error" and bool(event.tool) and not _has_prompt(hook.store, known.key)
        )
    except StoreError:
        return True


def _has_prompt(store: Store, key: str) -> bool:
    return bool(registry.prompts_of(store, key))
