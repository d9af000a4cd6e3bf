"""The handlers that follow a turn from the person's prompt to what it leaves for them."""

from __future__ import annotations

from agentstate.agents import registry, turns, words
from agentstate.base.lazy import load
from agentstate.broadcasts.columns import TOLD_BY_PERSON
from agentstate.calls import table
from agentstate.hook.context import Hook

_CAUSES = "FROM inboxes JOIN broadcasts ON instr(woken_for, id) WHERE agent = ?"
"""The messages for which the agent was woken, until that turn ends."""


def note_start(hook: Hook) -> None:
    if not hook.event.ended_tasks:  # The news that a task has ended continues a turn.
        turns.begin(hook.store, hook.caller.terminal or hook.caller.session_id, hook.now)


def begin(hook: Hook) -> None:
    """A wake-up counts as the person's prompt only if it brings what they told this agent."""
    store, key = hook.store, hook.caller.key
    if hook.event.prompt or store.value(f"SELECT 1 {_CAUSES} AND {TOLD_BY_PERSON}", key):
        registry.attend(store, key, hook.now)


def end(hook: Hook) -> None:
    store, agent, message = hook.store, hook.caller, hook.event.last_words or ""
    asks = _has_audience(hook) and words.question(message) and not _is_small_talk(hook)
    said = words.ending(message) if hook.settings.records_activity else None
    with store.write():
        stopped_by = turns.obstacle(store, agent, hook.now)
        turns.finish(store, agent, said, asks=bool(asks), stopped_by=stopped_by)


def review(hook: Hook) -> None:
    """This follows the reply, since the look at the turn's last call may still be under way."""
    store, agent = hook.store, hook.caller
    if hook.standing.is_deferred or not _has_audience(hook) or turns.left(store, agent.key):
        return
    others = registry.in_session(store, agent.key)
    if any(each.kind == "subagent" and each.status == "working" for each in others):
        return  # Its next turn, which their results begin, finishes the work.
    since = turns.attended_at(store, agent.key)
    writing = "ended_at >= ? AND session_id = ? AND may_write AND state != 'refused'"
    calls = table.select(store, writing, since, agent.session_id)
    if calls and load("agentstate.journal.outcome:left_work")(store, hook.settings, calls, since):
        with store.write():
            if turns.attended_at(store, agent.key) == since:
                turns.leave(store, agent.key, "review", agent.last_seen_at)


def _has_audience(hook: Hook) -> bool:
    """A teammate answers to its lead, and a headless run to the program that started it."""
    return hook.caller.acts_as_main and not hook.roster.is_headless


def _is_small_talk(hook: Hook) -> bool:
    """Whether the agent was woken for a message that is not the person's own, and did nothing."""
    store, key = hook.store, hook.caller.key
    woken_at, is_told = store.row(f"SELECT min(created_at), max({TOLD_BY_PERSON}) {_CAUSES}", key)
    if woken_at is None or is_told:
        return False
    since = max(woken_at, turns.attended_at(store, key))
    return not table.select(store, "agent = ? AND started_at >= ?", key, since)
