"""Noticing agents whose client died without sending SessionEnd."""

from __future__ import annotations

import os

from agentstate.agents import registry
from agentstate.events import Roster
from agentstate.store.connection import Store

SILENCE = 86400.0
"""An agent whose process cannot be checked is taken for ended after this long."""


def attach(store: Store, key: str, pid: int | None) -> None:
    """Note which process an agent lives in."""
    started = None if pid is None else _start_time(pid)
    process = None if started is None else " ".join((*_place(), started))
    registry.update(store, key, pid=pid, process=process)


def reap(store: Store, roster: Roster, now: float) -> None:
    """End the agents that are gone. One ended by mistake runs again at its next event."""
    place = _place()
    verdicts: dict[tuple[int, str], bool | None] = {}
    members: dict[str, set[str] | None] = {}
    gone = []
    for key, pid, process, last_seen_at, name, team in store.rows(
        "SELECT key, pid, process, last_seen_at, name,"
        " CASE WHEN kind = 'teammate' AND agent_id NOT NULL THEN team END"
        f" FROM conversations WHERE {registry.RUNNING} AND host IS NULL"
    ):
        if (pid, process) not in verdicts:
            verdicts[pid, process] = _is_alive(pid, process, place) if process else None
        alive = verdicts[pid, process]
        if alive is None:
            alive = now - last_seen_at < SILENCE
        if alive and team:  # An in-process teammate's exit shows only in its team's file.
            if team not in members:
                found = roster.team(team)
                members[team] = {member.name for member in found.members} if found else None
            alive = name in (members[team] or (name,))
        if not alive:
            gone.append((key, last_seen_at))
    if gone:
        registry.end_if_unchanged(store, gone)


def was_killed(store: Store, key: str) -> bool:
    """Whether an agent's process is known to be dead, even if nobody has reaped it yet."""
    row = store.row(
        "SELECT pid, process FROM conversations WHERE key = ? AND process NOT NULL", key
    )
    return row is not None and _is_alive(row[0], row[1], _place()) is False


def _is_alive(pid: int, process: str, place: tuple[str, str]) -> bool | None:
    boot, namespace, started = process.split(" ")
    if boot != place[0]:
        return False
    return _start_time(pid) == started if namespace == place[1] else None


def _place() -> tuple[str, str]:
    """This boot and this pid namespace, outside which a pid means nothing."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb", buffering=0) as file:
            return file.read(8).decode(), os.readlink("/proc/self/ns/pid")
    except OSError:
        return "-", "-"


def _start_time(pid: int) -> str | None:
    """None if there is no such process, and "-" if there is one but its age is not known."""
    try:
        if os.path.exists("/proc/self/stat"):
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                fields = file.readall().rpartition(b")")[2].split()
            return None if fields[0] in (b"Z", b"X") else fields[19].decode()
        if os.name == "nt":  # There, signal 0 would end the process.
            return None
        os.kill(pid, 0)
    except PermissionError:
        pass
    except (OSError, IndexError, OverflowError):
        return None
    return "-"
