"""Telling which client's agent is running a command."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING

from agentstate.agents import registry
from agentstate.clients import claude, fields
from agentstate.clients.plain import PlainRoster

if TYPE_CHECKING:
    from agentstate.events import Agent, Roster
    from agentstate.store.connection import Store

UNKNOWN_GEMINI = "gemini"
"""Stands for a session that could not be found. Its command is still no operator's."""
_MAX_DEPTH = 64


def roster(environ: Mapping[str, str], store: Store) -> Roster:
    """The roster of the client whose agent is running this command. The operator gets Claude's."""
    of_claude = claude.roster(environ)
    codex = fields.word(environ, "CODEX_SESSION_ID") or fields.word(environ, "CODEX_THREAD_ID")
    gemini = UNKNOWN_GEMINI if fields.word(environ, "GEMINI_CLI") else None
    named = {"codex": codex, "gemini": gemini, "claude": of_claude.session_id()}
    sessions = {client: session_id for client, session_id in named.items() if session_id}
    client = next(iter(sessions), "claude")
    # Gemini names no session, and a client that another one started has the variables of both.
    if (gemini or len(sessions) > 1) and (nearest := _nearest(store, sessions)):
        client = nearest.client
        if client == "gemini":
            sessions[client] = nearest.session_id
    return of_claude if client == "claude" else PlainRoster(sessions[client], None, None)


def _nearest(store: Store, clients: Container[str]) -> Agent | None:
    """The session of the closest ancestor of this process that is one of these clients."""
    for pid in _ancestors():
        condition = f"pid = ? AND agent_id IS NULL AND {registry.RUNNING}"
        for agent in registry.select(store, f"{condition} ORDER BY last_seen_at DESC", pid):
            if agent.client in clients:
                return agent
    return None


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    for _ in range(_MAX_DEPTH):
        if not pid:
            return
        yield pid
        pid = _parent(pid)


def _parent(pid: int) -> int:
    """0 if there is none, or no way to tell."""
    try:
        if os.path.exists("/proc/self/stat"):
            with open(f"/proc/{pid}/stat", "rb") as file:
                return int(file.read().rpartition(b")")[2].split()[1])
        return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)], timeout=5))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return 0
