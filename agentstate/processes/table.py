"""One reading of the machine's process table. Each fact is fetched when it is first asked for."""

from __future__ import annotations

import os
import socket
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import psutil

from agentstate.base.processes import exists
from agentstate.base.record import Record

_Fact = TypeVar("_Fact")
_HAS_PROC = sys.platform == "linux"


class Process:
    """A fact is empty if the process has ended, or if the system keeps it from this user."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    @cached_property
    def _real(self) -> psutil.Process:
        return psutil.Process(self.pid)

    def _file(self, name: str) -> str:
        """Some facts are wanted of every process, and psutil takes three times as long."""
        try:
            with open(f"/proc/{self.pid}/{name}", "rb", buffering=0) as file:
                return os.fsdecode(file.readall())
        except OSError:
            return ""

    @cached_property
    def _status(self) -> tuple[str, int, int]:
        """Its name, its parent's pid, and the clock ticks from the boot to its start."""
        head, _, rest = self._file("stat").rpartition(")")
        if fields := rest.split(None, 20):
            return head.partition("(")[2], int(fields[1]), int(fields[19])
        return "", 0, 0

    @cached_property
    def name(self) -> str:
        """Linux keeps 15 characters of it."""
        if _HAS_PROC:
            return self._status[0]
        return _read(lambda: self._real.name(), "")

    @cached_property
    def argv(self) -> list[str]:
        if _HAS_PROC:
            return text.rstrip("\0").split("\0") if (text := self._file("cmdline")) else []
        return _read(lambda: self._real.cmdline(), [])

    @property
    def command(self) -> str:
        return " ".join(self.argv).strip() or self.name

    @cached_property
    def environ(self) -> dict[str, str]:
        """As it was at the start. macOS hides that of its own programs, such as `/bin/sh`."""
        if _HAS_PROC:
            return dict(pair.partition("=")[::2] for pair in self._file("environ").split("\0")[:-1])
        return _read(lambda: self._real.environ(), {})

    @cached_property
    def cwd(self) -> str:
        return _read(lambda: self._real.cwd(), "")

    @cached_property
    def parent_pid(self) -> int:
        if _HAS_PROC:
            return self._status[1]
        return _read(lambda: self._real.ppid(), 0)

    @cached_property
    def group(self) -> int:
        return _read(lambda: os.getpgid(self.pid), 0) if os.name == "posix" else 0

    @cached_property
    def leader_pid(self) -> int:
        """The first process of its session, in the system's sense of that word."""
        return _read(lambda: os.getsid(self.pid), 0) if os.name == "posix" else 0

    @property
    def is_leader(self) -> bool:
        return self.leader_pid == self.pid

    @cached_property
    def terminal(self) -> str:
        return (_read(lambda: self._real.terminal(), None) or "") if os.name == "posix" else ""

    @cached_property
    def user(self) -> str:
        return _read(lambda: self._real.username(), "")

    @cached_property
    def started_at(self) -> float:
        """psutil counts from Linux's boot time in whole seconds, too coarse to match a call."""
        if sys.platform != "linux":
            return _read(lambda: self._real.create_time(), 0.0)
        booted_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted_at + self._status[2] / os.sysconf("SC_CLK_TCK") if self._status[2] else 0.0

    @property
    def memory(self) -> int:
        return _read(lambda: self._real.memory_info().rss, 0)

    @property
    def open_paths(self) -> list[str]:
        return _read(lambda: [self.cwd, *(file.path for file in self._real.open_files())], [])

    @property
    def is_ours(self) -> bool:
        """Whether this user may signal it."""
        if os.name != "posix" or os.geteuid() == 0:
            return True
        return _read(lambda: self._real.uids().real, -1) == os.geteuid()

    @property
    def is_running(self) -> bool:
        return _read(lambda: self._real.status(), psutil.STATUS_ZOMBIE) != psutil.STATUS_ZOMBIE


def _read(fetch: Callable[[], _Fact], otherwise: _Fact) -> _Fact:
    try:
        return fetch()
    except (psutil.Error, OSError):
        return otherwise


class Socket(Record):
    pid: int
    protocol: str
    port: int
    peer_port: int | None
    state: str
    """Such as `LISTEN` or `ESTABLISHED`."""

    @property
    def is_listening(self) -> bool:
        return self.state == psutil.CONN_LISTEN


class ProcessTable:
    def __init__(self) -> None:
        self._known: dict[int, Process | None] = {}

    @staticmethod
    def pids() -> list[int]:
        return psutil.pids()

    def get(self, pid: int) -> Process | None:
        if pid not in self._known:
            self._known[pid] = Process(pid) if 0 < pid < 1 << 31 and exists(pid) else None
        return self._known[pid]

    def among(self, pids: Iterable[int]) -> list[Process]:
        return [process for pid in dict.fromkeys(pids) if (process := self.get(pid))]

    @cached_property
    def everything(self) -> list[Process]:
        pids = [pid for pid in psutil.pids() if pid]
        self._known |= {pid: Process(pid) for pid in pids if not self._known.get(pid)}
        return self.among(pids)

    def ancestors(self, process: Process) -> list[Process]:
        """Nearest first."""
        found = [process]
        while (parent := self.get(found[-1].parent_pid)) and parent not in found:
            found.append(parent)
        return found[1:]

    def with_descendants(self, processes: Iterable[Process]) -> list[Process]:
        children: dict[int, list[Process]] = {}
        for process in self.everything:
            children.setdefault(process.parent_pid, []).append(process)
        found = list(processes)
        for process in found:
            found += children.pop(process.pid, ())
        return found

    @cached_property
    def sockets(self) -> list[Socket]:
        """Those of other users' processes are left out, unless this is root."""
        held: list[tuple[int | None, Any]]
        try:
            held = [(each.pid, each) for each in psutil.net_connections()]
        except psutil.AccessDenied:  # macOS tells only root of all at once.
            held = []
            for pid in psutil.pids():
                with suppress(psutil.Error):
                    held += ((pid, each) for each in psutil.Process(pid).net_connections())
        return [
            Socket(
                pid,
                "tcp" if each.type == socket.SOCK_STREAM else "udp",
                each.laddr.port,
                each.raddr.port if each.raddr else None,
                each.status,
            )
            for pid, each in held
            if pid and each.laddr
        ]

    @cached_property
    def listeners(self) -> dict[int, list[Process]]:
        """By TCP port."""
        pids: dict[int, list[int]] = {}
        for each in self.sockets:
            if each.is_listening:
                pids.setdefault(each.port, []).append(each.pid)
        return {port: found for port in sorted(pids) if (found := self.among(pids[port]))}
