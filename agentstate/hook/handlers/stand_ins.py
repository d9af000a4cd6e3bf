"""The handlers that make holds bind what an agent's scripts run."""

from __future__ import annotations

import os

from agentstate.agents import registry
from agentstate.base import files
from agentstate.base.lazy import load
from agentstate.base.text import shell_line
from agentstate.broadcasts import hold_copy
from agentstate.hook import script_notes
from agentstate.hook.context import Contribution, Hook


def put_on_path(hook: Hook) -> None:
    """The client runs the file that it names here before each of the session's commands."""
    path, directory = hook.roster.environment_file, files.stand_ins(hook.settings.home)
    if path and os.name == "posix" and os.pathsep not in directory:
        files.make_directory(directory)
        line = os.fsencode(f'export PATH={shell_line(directory)}:"$PATH"\n')
        with open(path, "a+b") as file:
            file.seek(0)
            if line not in (before := file.read()):
                file.write(b"\n" * bool(before) + line)


def clear(hook: Hook) -> None:
    """A stand-in stays past its hold's expiry, or while a shell may still call it by its path."""
    hold_copy.place_stand_ins(hook.store, hook.now)


def log_notes(hook: Hook) -> Contribution | None:
    """Only now is there an id by which the operator can allow what was stopped."""
    reasons = []
    for note in script_notes.take(hook.settings.environ, hook.event.session_id):
        agent = registry.get(hook.store, note.agent)
        agent = agent if agent and agent.terminal == hook.caller.terminal else hook.caller
        reasons.append(load("agentstate.hook.stand_in:log_late")(hook, agent, note))
    if last := next(filter(None, reversed(reasons)), None):
        return Contribution(notice=f"A hold stopped a script of yours. {last.splitlines()[-1]}")
    return None
