"""Telling whether a client's process still runs, although pids are reused and homes are shared."""

from __future__ import annotations

import os
import time

_PROC = "/proc"
_UNKNOWN = "-"
_HOST_NAMESPACE = "pid:[4026531836]"
"""Linux gives its first pid namespace this number on every machine."""


def describe(pid: int | None) -> dict[str, object]:
    """The columns that identify a process: `process` is its boot, pid namespace and start time."""
    started = None if pid is None else start_time(pid)
    process = None if started is None else " ".join((*_place(), started))
    return {"pid": pid, "process": process, "machine": _machine()}


def is_alive(pid: int, process: str, machine: str | None, seen_for: float) -> bool | None:
    """None if that cannot be told from here. `seen_for` is the seconds since its last event."""
    boot, namespace, started = process.split(" ")
    here = _place()
    if boot != here[0]:
        # Another boot id is a restart only on the same machine, and only if all was quiet since.
        is_comparable = _UNKNOWN not in (boot, here[0]) and machine in (None, _machine())
        return False if is_comparable and seen_for > _uptime() else None
    if namespace != here[1]:
        return None
    found = start_time(pid)
    return found is not None and (found == started or _UNKNOWN in (found, started))


def is_in_our_container(process: str) -> bool:
    """Whether this is the host, and the process is in one of the host's containers."""
    return (process.split(" ")[0], _HOST_NAMESPACE) == _place()


def exists(pid: int) -> bool:
    return start_time(pid) is not None


def command_line(pid: int) -> list[str]:
    """Empty if it cannot be read."""
    try:
        if _has_proc():
            with open(f"{_PROC}/{pid}/cmdline", "rb") as file:
                return file.read(1 << 16).decode("utf-8", "replace").split("\0")
        import psutil
    except (OSError, ImportError):
        return []
    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error:
        return []


def _has_proc() -> bool:
    return os.path.exists(f"{_PROC}/self/stat")


def _machine() -> str | None:
    return os.uname().nodename if hasattr(os, "uname") else None


def _uptime() -> float:
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def _place() -> tuple[str, str]:
    """This boot and this pid namespace, outside which a pid means nothing."""
    try:
        with open(f"{_PROC}/sys/kernel/random/boot_id", "rb", buffering=0) as file:
            return file.read(8).decode(), os.readlink(f"{_PROC}/self/ns/pid")
    except OSError:
        return _UNKNOWN, _UNKNOWN


def start_time(pid: int) -> str | None:
    """What tells a process from a later one with its pid. None if there is no such process."""
    if not _has_proc():
        return _start_time_without_proc(pid)
    try:
        with open(f"{_PROC}/{pid}/stat", "rb", buffering=0) as file:
            fields = file.readall().rpartition(b")")[2].split()
        return None if fields[0] in (b"Z", b"X") else fields[19].decode()
    except PermissionError:
        return _UNKNOWN
    except (OSError, IndexError):
        return None


def _start_time_without_proc(pid: int) -> str | None:
    try:
        import psutil
    except ImportError:  # The plugin runs on a bare Python.
        return _UNKNOWN if _answers_signals(pid) else None
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # On macOS, `create_time()` moves with the boot time, which steps after a sleep. The time
        # by which psutil itself tells processes apart does not.
        started = process._ident[1]  # type: ignore[attr-defined]
        return _UNKNOWN if started is None else f"{started:.2f}"
    except psutil.AccessDenied:
        return _UNKNOWN
    except psutil.Error:
        return None


def _answers_signals(pid: int) -> bool:
    if os.name == "nt":  # There, signal 0 would end the process.
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
