"""Running a command under a lock, so that no part of it outlives the lock."""

import fcntl
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import psutil

from agentstate.locks.locking import HELD_VARIABLE, HeldLock

_GRACE = 5.0
"""Seconds between asking what is left of a stopped command to end, and killing it."""
_FROM_KEYS = {signal.SIGINT, signal.SIGQUIT}
_STOPPING = _FROM_KEYS | {signal.SIGHUP, signal.SIGTERM}
_PASSED_ON = _STOPPING | {signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}


def run(held: HeldLock, command: Sequence[str], environ: Mapping[str, str]) -> int:
    """The command's status as a shell gives it. Raises `OSError` if it cannot be started.

    This takes over the process's signals and forks, so it needs a process with one thread.
    """
    # With the descriptor, the command keeps the lock even if the watchdog is killed with us.
    os.set_inheritable(held.descriptor, True)
    passed_on = {each for each in _PASSED_ON if signal.getsignal(each) != signal.SIG_IGN}
    with _blocked({*passed_on, signal.SIGCHLD}) as usual_mask, _watchdog(held) as pipe:
        pid = os.posix_spawnp(
            command[0],
            list(command),
            {**environ, **held.environ},
            setsigmask=usual_mask,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these.
        )
        with suppress(BrokenPipeError):
            os.write(pipe, f"{pid} ".encode())
        with _witness(held.descriptor, pipe) as reached_group:
            status, was_stopped = _wait(pid, passed_on, reached_group)
        if was_stopped or status < 0:
            _end_remains(held, os.getsid(0), None, _GRACE)
    return 128 - status if status < 0 else status


@contextmanager
def _blocked(signals: set[signal.Signals]) -> Iterator[set[int]]:
    # Some systems discard a blocked signal that has no handler.
    handlers = {each: signal.signal(each, lambda *_: None) for each in signals}
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield set(usual_mask)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
        for each, handler in handlers.items():
            signal.signal(each, handler)


def _wait(
    pid: int, passed_on: set[signal.Signals], reached_group: Callable[[int], bool]
) -> tuple[int, bool]:
    """Pass signals on until the command ends. Returns its status, and whether one was to stop."""
    awaited, was_stopped = {*passed_on, signal.SIGCHLD}, False
    while True:
        number = signal.sigwait(awaited)
        was_stopped |= number in _STOPPING
        with suppress(PermissionError, ProcessLookupError):
            # The terminal sends a key's signal to our whole group, and so to the command too.
            is_shared = number in _FROM_KEYS and reached_group(number)
            if number != signal.SIGCHLD and not (is_shared and os.getpgid(pid) == os.getpgrp()):
                os.kill(pid, number)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status), was_stopped


@contextmanager
def _witness(*descriptors: int) -> Iterator[Callable[[int], bool]]:
    """Tells whether a signal went to our whole group, by asking a child whether it has it too.

    macOS has no `sigwaitinfo`, which would name the sender. The child closes `descriptors`.
    """
    ours, theirs = socket.socketpair()
    if (witness := os.fork()) == 0:
        try:
            signal.signal(signal.SIGTSTP, signal.SIG_IGN)
            for descriptor in (ours.detach(), *descriptors):
                os.close(descriptor)
            while asked := theirs.recv(1):
                if is_pending := asked[0] in signal.sigpending():
                    signal.sigwait({asked[0]})
                theirs.send(bytes([is_pending]))
        finally:
            os._exit(0)
    theirs.close()

    def reached_group(number: int) -> bool:
        with suppress(OSError):
            ours.send(bytes([number]))
            return ours.recv(1) == bytes([True])
        return False

    with ours:
        try:
            yield reached_group
        finally:
            os.kill(witness, signal.SIGKILL)
            os.waitpid(witness, 0)


@contextmanager
def _watchdog(held: HeldLock) -> Iterator[int]:
    """A process that kills the command if we are killed, since SIGKILL cannot be passed on.

    Write the command's pid to the pipe. The watchdog acts when the pipe closes.
    """
    session = os.getsid(0)
    reader, writer = os.pipe()
    if (watchdog := os.fork()) == 0:
        try:
            os.setsid()
            os.close(writer)
            command = None
            if pid := os.read(reader, 32):
                with suppress(psutil.Error):
                    command = psutil.Process(int(pid))
                os.read(reader, 1)
            _end_remains(held, session, command, 0)
            fcntl.flock(held.descriptor, fcntl.LOCK_UN)
        finally:
            os._exit(0)
    os.close(reader)
    try:
        yield writer
    finally:
        os.kill(watchdog, signal.SIGKILL)
        os.waitpid(watchdog, 0)
        os.close(writer)


def _end_remains(
    held: HeldLock, session: int, command: psutil.Process | None, grace: float
) -> None:
    """Return once all of the command has ended. What we may not signal is waited for."""
    deadline = time.monotonic() + grace
    seen: set[psutil.Process] = set()
    while remains := _remains(held, session, command, seen):
        for process in remains:
            with suppress(psutil.Error):
                if time.monotonic() >= deadline:
                    process.kill()
                elif process not in seen:
                    process.terminate()
        seen |= remains
        time.sleep(0.02)


def _remains(
    held: HeldLock, session: int, command: psutil.Process | None, seen: set[psutil.Process]
) -> set[psutil.Process]:
    """The command's live processes. An orphan is known by the variable that it inherited.

    A daemon, which has left the session, was started to outlive the command.
    """
    family: set[int] = set()
    with suppress(psutil.Error):
        family = {child.pid for child in command.children(recursive=True)} if command else set()
    found = {*seen, *filter(None, [command])}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid and os.getsid(pid) == session:
                process = psutil.Process(pid)
                if pid in family or held.id in process.environ().get(HELD_VARIABLE, ""):
                    found.add(process)
    return set(filter(_is_alive, found))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
