"""Judging a command that a script runs, for the stand-in of a held program."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from agentstate import clients, events
from agentstate.agents import newcomers
from agentstate.base.errors import StoreError
from agentstate.base.record import FrozenDict
from agentstate.base.text import encodable, shell_line
from agentstate.calls.table import Call
from agentstate.events import Agent, Event, ToolCall
from agentstate.guards import decisions, engine
from agentstate.guards.context import CallContext
from agentstate.guards.findings import reason
from agentstate.hook import script_notes, stops
from agentstate.hook.context import Contribution, Hook
from agentstate.hook.script_notes import Note
from agentstate.processes import programs
from agentstate.processes.owners import CALL, Owner, Ownership
from agentstate.settings import Settings
from agentstate.store.connection import Store

_TOOL = "script"
"""What the log gives as the tool. No hold on a real tool covers it."""


def is_stopped(home: str, words: Sequence[str]) -> bool:
    """If so, this has said why on stderr."""
    settings = Settings.of_process(home)
    if settings.disabled or not settings.guard_holds:
        return False
    with Store(home, for_hook=True) as store:
        owners = Ownership(store)
        owner = owners.of_this_process()
        if owner.role != CALL or _is_typed_by_person(owner, owners):
            return False
        agent = owners.agent_of(owner) or _unrecorded(owner, settings)
        command, calls = encodable(shell_line(*words)), owners.calls_of(owner)
        hook = _judged(store, settings, agent, command, settings.cwd, time.time(), calls)
        why = _ruled(hook) if hook.findings else ""
    if why:
        sys.stderr.write(f"agentstate stopped `{words[0]}`. {why}\n")
    return bool(why)


def log_late(hook: Hook, agent: Agent, note: Note) -> str:
    """Judge a command again as of its own time, where the log can be written. Gives the reason."""
    again = _judged(
        hook.store, hook.settings, agent, note.command, note.cwd, min(note.at, hook.now), ()
    )
    with hook.store.write():
        return stops.rule(again, {}).reason


def _is_typed_by_person(owner: Owner, owners: Ownership) -> bool:
    """What follows `!` in Claude Code runs in the agent's shell, but as no call."""
    parent = owner.job and owners.table.get(owner.job.parent_pid)
    if not (parent and owner.session and programs.client_of(parent) == "claude"):
        return False
    return owners.is_from_no_call(owner)


def _unrecorded(owner: Owner, settings: Settings) -> Agent:
    """The agent as far as its variables and its directory tell."""
    assert owner.mark
    client, session_id = owner.mark.client, owner.mark.session_id
    event = Event(events.PRE_TOOL, session_id or client, settings.cwd, client)
    return newcomers.first_record(None, event, clients.load(client).roster(settings.environ))


def _judged(
    store: Store,
    settings: Settings,
    agent: Agent,
    command: str,
    cwd: str,
    now: float,
    under: Sequence[Call],
) -> Hook:
    """`under` has the calls that may be running it. What the person let those do is left out."""
    call = ToolCall(_TOOL, FrozenDict({"command": command}), command=command)
    findings = [
        finding.replace(ask=False)  # Nobody can be asked from inside a script.
        for finding in engine.judge_holds(CallContext(call, agent, cwd, settings, now, store))
        if not any(decisions.was_hold_waived(store, each, finding) for each in under)
    ]
    event = Event(events.PRE_TOOL, agent.session_id, cwd, agent.client, tool=call, caller=agent)
    hook = Hook.of(settings, store, clients.load(agent.client), event).replace(happened_at=now)
    return hook.adding(Contribution(tuple(findings)))


def _ruled(hook: Hook) -> str:
    """The reason to stop the command, if any is left after the operator's allowances."""
    try:
        with hook.store.write():
            return stops.rule(hook, {}).reason
    except StoreError:
        assert hook.event.tool and hook.event.tool.command
        note = Note(hook.caller.key, hook.event.tool.command, hook.event.cwd, hook.now)
        script_notes.leave(hook.settings.environ, hook.event.session_id, note)
        return reason(stops.less_allowances(hook)[1], hook.caller)
