"""The guard that keeps an agent from ending processes that are not its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from agentstate.agents import registry
from agentstate.events import Agent
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding
from agentstate.processes import kills, ports, programs
from agentstate.processes.kills import Kill
from agentstate.processes.owners import CALL, CLIENT, Owner, Ownership
from agentstate.processes.table import Process

_MOST_NAMED = 3
_MOST_OWNERS = 4
_MOST_OWN = 100
_OF_CLIENT = re.compile(r"\bkill\b[^;&|\n]{0,200}\$\{?(PPID|CLAUDE_PID|OPENCODE_PID)\b")


def judge(context: CallContext) -> Iterator[Finding]:
    assert context.script
    owners = Ownership(context.store)
    for kill in kills.find(context.script, owners.table, context.settings.environ):
        if _names_client(kill, context):
            client = owners.client_of(context.caller)
            kill = kill.replace(hits=(*kill.hits, client)) if client else kill
        if finding := _Victims(kill, owners, context).finding():
            yield finding


def _names_client(kill: Kill, context: CallContext) -> bool:
    """The shell reader does not know these variables, which hold the client's pid."""
    is_direct = kill.command.program == "kill" and not kill.command.wrappers
    return is_direct and bool(_OF_CLIENT.search(context.call.command or ""))


class _Victims:
    """What one kill would hit, sorted by whose it is."""

    def __init__(self, kill: Kill, owners: Ownership, context: CallContext) -> None:
        self._kill, self._owners, self._caller = kill, owners, context.caller
        self._own: list[Process] = []
        self._persons: list[Process] = []
        self._others: dict[str, list[Process]] = {}
        """Other agents' processes, under the words that name their owner."""
        for process in kill.hits:
            if not _only_carries(process, context, owners):
                self._sort(process, owners.of(process))

    def _sort(self, process: Process, owner: Owner) -> None:
        if client := self._client(process, owner):
            self._others.setdefault(client, []).append(process)
        elif owner.session is None:
            self._persons.append(process)
        elif not owner.is_orphan:
            agent = self._owners.agent_of(owner)
            assert agent
            if not _may_end(self._caller, agent):
                self._others.setdefault(f"{registry.label(agent)}'s", []).append(process)
            elif owner.role == CALL:
                self._own.append(process)

    def _client(self, process: Process, owner: Owner) -> str | None:
        """How to name it if it is a client, even one that no hook has told of, or launched one."""
        if owner.role == CLIENT and owner.session:
            is_own = owner.session.terminal == self._caller.terminal
            return (
                "your own client," if is_own else f"the client of {registry.label(owner.session)},"
            )
        return "a client," if owner.session is None and programs.client_of(process) else None

    def finding(self) -> Finding | None:
        program = self._kill.command.program
        others = {name: shown for name, each in self._others.items() if (shown := self._list(each))}
        if others:
            named = [f"{name} {shown}" for name, shown in others.items()]
            whose = "; ".join(named[:_MOST_OWNERS]) + "; and more" * (len(named) > _MOST_OWNERS)
            message = f"This `{program}` would end {whose}. {self._advice()}"
            is_guess = not self._kill.command.certain
            return Finding("KILL-OTHERS", HIGH, message, ask=is_guess, source=" ".join(others))
        if not self._kill.is_by_number and (shown := self._list(self._persons)):
            message = f"This `{program}` would end the user's {shown}. {self._advice()}"
            return Finding("KILL-USERS", HIGH, message, ask=True, source=program)
        return None

    def _list(self, processes: Sequence[Process]) -> str:
        """The processes that a signal would reach, in words. Empty if there are none."""
        is_root = "sudo" in self._kill.command.wrappers or "doas" in self._kill.command.wrappers
        reached = (each for each in processes if each.is_running and (is_root or each.is_ours))
        named = list(islice(reached, _MOST_NAMED + 1))
        shown = ", ".join(programs.describe(each) for each in named[:_MOST_NAMED])
        return shown + " and more" * (len(named) > _MOST_NAMED)

    def _advice(self) -> str:
        if own := [str(each.pid) for each in self._own[:_MOST_OWN]]:
            signal = [f"-{self._kill.signal}"] if self._kill.signal else []
            return f"To end only your own, run `{' '.join(('kill', *signal, *own))}`."
        advice = "None of what it would hit is yours."
        if taken := self._kill.ports:
            return f"{advice} Port {ports.free_after(taken[0], self._owners.table)} is free."
        return f"{advice} `agentstate processes` lists whose each is."


def _may_end(caller: Agent, owner: Agent) -> bool:
    """Inside one session, only a subagent is kept from another's, or from another worktree's."""
    if owner.terminal != (caller.terminal or caller.session_id):
        return False
    if caller.agent_id is None or caller.key in (owner.key, owner.parent):
        return True
    return owner.agent_id is None and owner.worktree == caller.worktree


def _only_carries(process: Process, context: CallContext, owners: Ownership) -> bool:
    """Whether it is this check or a shell that runs it, which match the pattern by quoting it."""
    if process.pid == os.getpid():
        return True
    is_parent = process.pid == os.getppid() and owners.of(process).role != CLIENT
    return is_parent and context.is_dry_run and "agentstate" in process.command
