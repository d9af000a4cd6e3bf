"""The states of a call, and what moves it from one to the next.

    judged ──> waiting ──> running ──> background
       └──────────┴───────────┴────────────┴──> done, failed, refused or interrupted

A call may skip any step, because clients report few of them and any report may be lost. So it also
ends when its agent moves on, stops or is gone. In the background it lasts until its task or its
terminal ends.
"""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents import registry
from agentstate.base import processes
from agentstate.base.hints import Sequence
from agentstate.calls import table
from agentstate.calls.table import BACKGROUND, DONE, INTERRUPTED, RUNNING, WAITING, Call
from agentstate.events import Agent, Event, Outcome, Roster, ToolCall
from agentstate.store.connection import Store

MOST_AT_ONCE = 64
"""For one agent. Some clients never report the end of a call that was refused."""
_HOOK_DELAY = 0.5
"""The seconds that a hook may take to start, once its call has ended."""
_BETWEEN_CALLS = (*events.STARTS, events.TOOL_BATCH, events.TEAMMATE_IDLE)
_SAME_PROCESS = ("clear", "compact", "resume")
"""A session that ends for one of these reasons leaves its client, and its tasks, running."""
_CONCERNED = (
    "ended_at IS NULL AND (terminal = ?1 OR task NOT NULL AND terminal IN"
    " (SELECT terminal FROM conversations WHERE pid = ?2 AND agent_id IS NULL))"
)
"""The calls of a terminal, and the tasks that its process began before it resumed this session."""
_WAS_IN_PROCESS = (
    "SELECT 1 FROM conversations WHERE pid = ?2 AND process = ?3"
    " AND terminal = (SELECT terminal FROM conversations WHERE key = ?1)"
)


def ended(call: Call, state: str, now: float) -> Call:
    return call.replace(state=state, ended_at=now)


def at_prompt(call: Call) -> Call:
    prompt = call.prompt if call.state == WAITING else os.urandom(3).hex()
    return call.replace(state=WAITING, was_asked=True, prompt=prompt)


def begin(store: Store, call: Call) -> None:
    """Record a call that has had its verdict. It takes the place of an earlier try with its id."""
    if call.ended_at is None:
        earlier = [each for each in table.unfinished(store, call.agent) if not each.task]
        for each in earlier:
            if each.id == call.id or each in earlier[: 1 - MOST_AT_ONCE]:
                table.update(store, ended(each, INTERRUPTED, call.started_at))
    table.insert(store, call)


def has_new_process(store: Store, event: Event, roster: Roster) -> bool:
    """Whether a session starts in another process than its terminal had, as /resume does not.

    This is asked before the event is recorded, which overwrites the session's process.
    """
    if event.name != events.SESSION_START or event.source != "resume":
        return event.name == events.SESSION_START and event.source == "startup"
    found = processes.describe(roster.pid)
    return not store.value(_WAS_IN_PROCESS, event.session_id, found["pid"], found["process"])


def follow(
    store: Store, event: Event, roster: Roster, now: float, *, in_new_process: bool
) -> list[Call]:
    """Move the calls of the caller's terminal on by one event. Returns those that have changed."""
    caller = event.caller
    assert caller
    calls = table.select(store, _CONCERNED, caller.terminal, roster.pid)
    own = [call for call in calls if call.agent == caller.key and not call.task]
    outcomes = {find(own, outcome.call): outcome for outcome in event.outcomes}
    subject = find(own, event.tool) if event.tool else next(reversed(own), None)
    changed = []
    for call in calls:
        if call.task and in_new_process and call.terminal == caller.terminal:
            moved = ended(call, INTERRUPTED, now)
        elif call.task:
            moved = _task_after(call, event, now)
        elif call in outcomes:
            moved = _returned(call, outcomes[call], now)
        elif call in own:
            moved = _own_after(call, call is subject, event, roster, now)
            # A parallel call's hook may have recorded its prompt since the caller was read.
            moved = with_agent(moved, registry.get(store, call.agent), now)
        elif event.name in events.STOPS or event.source == "clear":
            moved = with_agent(call, registry.get(store, call.agent), now)
        else:
            continue
        if moved != call:
            table.update(store, moved)
            changed.append(moved)
    if event.name in events.STOPS:
        table.trim(store, caller.key)
    return changed


def find(calls: Sequence[Call], made: ToolCall) -> Call | None:
    """A call by its id. A report with none means the latest with the same input, or tool."""
    found = [call for call in calls if call.id == made.key]
    if not (found or made.id):
        same_tool = [call for call in calls if call.tool == made.name]
        fingerprint = made.fingerprint
        found = [call for call in same_tool if call.fingerprint == fingerprint] or same_tool
    return found[-1] if found else None


def with_agent(call: Call, agent: Agent | None, now: float) -> Call:
    """A call in the foreground, as its agent's state shows it to be."""
    if call.ended_at is not None:
        return call
    if agent is None or agent.status != "working":
        return ended(call, INTERRUPTED, now)
    return call.replace(state=RUNNING) if call.state == WAITING and not agent.needs else call


def _returned(call: Call, outcome: Outcome, now: float) -> Call:
    if call.was_asked and call.approved_at is None and outcome.seconds is not None:
        call = call.replace(approved_at=max(call.started_at, now - outcome.seconds - _HOOK_DELAY))
    if outcome.task and call.is_shell:
        return call.replace(state=BACKGROUND, task=outcome.task)
    return ended(call, outcome.result, now)


def _own_after(call: Call, is_subject: bool, event: Event, roster: Roster, now: float) -> Call:
    """One of the caller's calls, after an event that does not report its end."""
    if is_subject and event.needs in ("permission", "question"):
        return at_prompt(call)
    if is_subject and event.name == events.BEFORE_RUN:
        return call.replace(state=RUNNING, approved_at=now)
    if event.name == events.TOOL_BATCH and not event.outcomes:
        return ended(call, DONE, now)  # A batch that names no call stands for them all.
    is_over = event.name in _BETWEEN_CALLS or (
        event.name == events.PROMPT and roster.follows_escape(event, now)
    )
    if is_over is None:  # It may still run and hold a lock, but is no longer shown.
        return call.replace(summary=None)
    return ended(call, INTERRUPTED, now) if is_over else call


def _task_after(call: Call, event: Event, now: float) -> Call:
    still_running = event.background if event.name == events.STOP else None
    is_unlisted = still_running is not None and call.task not in still_running
    if call.task in event.ended_tasks or is_unlisted:
        return ended(call, DONE, now)
    is_gone = event.name == events.SESSION_END and event.source not in _SAME_PROCESS
    return ended(call, INTERRUPTED, now) if is_gone else call
