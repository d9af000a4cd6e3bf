"""What to tell an agent about a port that is taken, or that another worktree's server has."""

from __future__ import annotations

import errno
import re
import socket
from collections.abc import Iterator
from itertools import chain

from agentstate.agents import registry
from agentstate.base.text import encodable, one_line
from agentstate.events import Agent
from agentstate.git import checkout
from agentstate.processes import programs
from agentstate.processes.owners import Ownership
from agentstate.processes.table import Process, ProcessTable

_IN_USE = re.compile(
    r"address (is )?already in use|eaddrinuse|addrinuse|already allocated"
    r"|port\b.{0,40}\bin use|already running on port",
    re.IGNORECASE,
)
_PORT = re.compile(r"""(?::|\bport[ :=]+|['"], )(\d{2,5})\b""", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.-])\d{2,5}(?!\w|\.\d)")
_LOCAL_ADDRESS = re.compile(r"(?:\blocalhost|\b127\.0\.0\.1|\b0\.0\.0\.0|\[::1\])[: ](\d{2,5})\b")
_LAST_PORT = 65535
_MOST_TOLD = 3


def free_after(port: int, table: ProcessTable) -> int:
    candidates = chain(range(max(port + 1, 1024), _LAST_PORT), range(1024, port))
    return next((each for each in candidates if not _is_taken(each, table)), 0)


def _is_taken(port: int, table: ProcessTable) -> bool:
    """Another user's server, such as Docker's proxy, is not in the table, but keeps its port."""
    if port in table.listeners:
        return True
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def complaints(output: str) -> list[str]:
    """The lines that say that a port is taken."""
    return [line for line in output.splitlines() if _IN_USE.search(line)]


def taken(output: str, command: str, caller: Agent, table: ProcessTable) -> list[int]:
    """The ports that a call could not have. Python's error, for one, does not say which."""
    listeners = table.listeners
    if named := _numbers(_PORT, "\n".join(complaints(output)), above=79):
        return [port for port in named if _is_taken(port, table)][-1:]
    for text in (command, output):
        if found := [port for port in _numbers(_NUMBER, text, above=1023) if port in listeners]:
            return found[:_MOST_TOLD]
    if "already in use" not in output.lower():
        return []
    return [port for port, each in listeners.items() if _checkout_of(each, caller)][:_MOST_TOLD]


def _numbers(pattern: re.Pattern[str], text: str, above: int) -> list[int]:
    numbers = dict.fromkeys(map(int, pattern.findall(text)))
    return [each for each in numbers if above < each <= _LAST_PORT]


def requested(text: str) -> list[int]:
    """The ports of this machine that a text addresses."""
    return list(dict.fromkeys(map(int, _LOCAL_ADDRESS.findall(text))))


def of_other_worktrees(
    ports: list[int], caller: Agent, table: ProcessTable
) -> Iterator[tuple[int, Process, str]]:
    """Those on which a server runs from another checkout of the caller's repository."""
    for port in ports:
        servers = table.listeners.get(port, [])
        if (top := _checkout_of(servers, caller)) and top != caller.worktree:
            yield port, servers[0], encodable(top)


def _checkout_of(servers: list[Process], caller: Agent) -> str | None:
    """Where the first runs, if that is in the caller's repository or in a clone of it."""
    top = checkout.top_of(servers[0].cwd) if servers and servers[0].cwd else None
    if top is None:
        return None
    is_clone = caller.repository and checkout.origin_of(top) == caller.repository
    return top if is_clone or checkout.project_of(top) == caller.project else None


def tell_taken(port: int, caller: Agent, owners: Ownership) -> str:
    free = free_after(port, owners.table)
    if port not in owners.table.listeners:
        return f"Port {port} is taken, and not by an agent. Take port {free}, which is free."
    server = owners.table.listeners[port][0]
    owner = owners.of(server)
    agent = owners.agent_of(owner)
    if agent and agent.key == caller.key:
        advice = f"Use that server, end it with `kill {server.pid}`, or take port {free}"
    elif owner.is_orphan:
        advice = f"End it with `kill {server.pid}`, or take port {free}"
    else:
        advice = f"Leave it running and take port {free}"
    return f"Port {port} is taken by {_whose(server, caller, owners)}. {advice}, which is free."


def tell_other_worktree(
    port: int, server: Process, top: str, caller: Agent, owners: Ownership
) -> str:
    return (
        f"Port {port} is served from another worktree, {one_line(top, 200)}, by"
        f" {_whose(server, caller, owners)}, so it does not run your code. Start your own server:"
        f" port {free_after(port, owners.table)} is free."
    )


def _whose(server: Process, caller: Agent, owners: Ownership) -> str:
    agent, shown = owners.agent_of(owners.of(server)), programs.describe(server)
    if agent is None:
        return f"the user's {shown}"
    if not agent.is_running:
        return f"{shown}, which {registry.label(agent)} left behind when it ended"
    return f"your own {shown}" if agent.key == caller.key else f"{registry.label(agent)}'s {shown}"
