"""Listing what agents have left running, and ending it."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from agentstate.base import processes
from agentstate.base.masking import mask
from agentstate.base.record import Record
from agentstate.base.text import encodable, one_line
from agentstate.git import checkout
from agentstate.processes import programs
from agentstate.processes.owners import CLIENT, Owner, Ownership
from agentstate.processes.table import Process

_COMMAND_BYTES = 1000
_GRACE = 3.0
"""Seconds between the request to end and SIGKILL."""


class AgentProcess(Record):
    """A process that an agent's call started."""

    pid: int
    handle: str | None
    """Its session's, without the `@`."""
    agent: str
    """The key of the agent that started it."""
    worktree: str | None
    command: str
    """With secrets masked."""
    ports: tuple[int, ...]
    """The TCP ports that it listens on."""
    started_at: float
    memory: int
    """Resident, in bytes."""
    orphan: bool
    """Its session has ended."""
    identity: str
    """Tells it from a later process with the same pid."""


def of_agents(owners: Ownership, among: Iterable[Process]) -> Iterator[tuple[Process, Owner]]:
    """The process that asks is left out, with the shell that runs it."""
    table = owners.table
    asking = [each for own in table.among([os.getpid()]) for each in (own, *table.ancestors(own))]
    for process in among:
        owner = owners.of(process)
        if owner.is_agents and process not in asking and process.is_running:
            yield process, owner


def find(owners: Ownership, *, only_listening: bool = False) -> list[AgentProcess]:
    """Oldest first."""
    table = owners.table
    servers = dict.fromkeys(each for port in table.listeners.values() for each in port)
    found = of_agents(owners, servers if only_listening else table.everything)
    listed = (_describe(process, owner, owners) for process, owner in found)
    return sorted(listed, key=lambda each: (each.started_at, each.pid))


def _describe(process: Process, owner: Owner, owners: Ownership) -> AgentProcess:
    agent = owners.agent_of(owner)
    assert agent and owner.session
    top = checkout.top_of(process.cwd) if process.cwd else None
    return AgentProcess(
        pid=process.pid,
        handle=owner.session.handle,
        agent=agent.key,
        worktree=encodable(top) if top else agent.worktree,
        command=command_of(process, owner, owners),
        ports=tuple(port for port, each in owners.table.listeners.items() if process in each),
        started_at=round(process.started_at, 2),
        memory=process.memory,
        orphan=owner.is_orphan,
        identity=processes.start_time(process.pid) or "",
    )


def command_of(process: Process, owner: Owner, owners: Ownership) -> str:
    """A call's own shell is shown as what the agent typed, since clients wrap that in much more."""
    parent = owners.table.get(process.parent_pid)
    if parent and owners.of(parent).role == CLIENT and "-c" in process.argv:
        calls = owners.calls_of(owner)
        if len(calls) == 1 and calls[0].command:
            return one_line(calls[0].command, _COMMAND_BYTES)
    return one_line(mask(programs.as_typed(process)[: 2 * _COMMAND_BYTES]), _COMMAND_BYTES)


def stop(listed: Sequence[AgentProcess]) -> list[AgentProcess]:
    """End exactly these, unless a pid has since gone to another process. Returns any survivors."""
    left = list(listed)
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for each in filter(_is_still_there, left):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(each.pid, number)
        deadline = time.monotonic() + _GRACE
        while (left := list(filter(_is_still_there, left))) and time.monotonic() < deadline:
            time.sleep(0.02)
    return left


def _is_still_there(listed: AgentProcess) -> bool:
    return processes.start_time(listed.pid) == listed.identity
