"""The process that carries out one session's sandboxed requests, outside the sandbox.

A hook starts it, and it ends with the session or when it has been idle for a while. A request is
untrusted data: it is checked against `crossing`, and runs as an agent of that session.
"""

import os
import stat
import time
from contextlib import suppress
from typing import BinaryIO

from agentstate.agents import registry
from agentstate.base import log
from agentstate.base.times import MINUTE
from agentstate.calls import observing
from agentstate.sandbox import drop_box
from agentstate.settings import Settings
from agentstate.store.connection import Store

_POLL = 0.05
_IDLE, _IDLE_IN_SANDBOX = 30, 5 * MINUTE
"""Seconds that a courier stays with nothing to do, before and after the session's first request."""
_MAX_CHILDREN = 32


def main(session_id: str) -> None:
    """Standard input is the courier's file, locked. A request's process needs that stream."""
    settings, presence = Settings.of_process(), os.dup(0)
    os.dup2(1, 0)
    try:
        _Courier(settings, session_id, presence).serve()
    except Exception as error:  # noqa: BLE001 - nobody reads this process's stderr.
        log.record(settings.home, "sandbox courier", error)


class _Courier:
    def __init__(self, settings: Settings, session_id: str, presence: int) -> None:
        self._settings, self._session_id, self._presence = settings, session_id, presence
        self._children: set[int] = set()

    def serve(self) -> None:
        while True:
            for box, name in drop_box.requests(self._settings.environ, self._session_id):
                if len(self._children) < _MAX_CHILDREN:
                    self._take(box, name)
            self._children = {pid for pid in self._children if not os.waitpid(pid, os.WNOHANG)[0]}
            if not (self._children or self._is_wanted()):
                break
            time.sleep(_POLL)
        if os.fstat(self._presence).st_nlink:
            os.unlink(drop_box.courier_file(self._settings.home, self._session_id))

    def _is_wanted(self) -> bool:
        status = os.fstat(self._presence)
        in_sandbox = drop_box.exists(self._settings.environ, self._session_id)
        if not status.st_nlink:
            return False
        if time.time() - status.st_mtime < (_IDLE_IN_SANDBOX if in_sandbox else _IDLE):
            return True
        os.utime(self._presence)
        with Store(self._settings.home) as store:  # A call may wait long at a permission prompt.
            keys = {each.key for each in registry.in_session(store, self._session_id)}
            running = {call.agent for call in observing.in_progress(store)}
        return bool(running & {self._session_id, *keys})

    def _take(self, box: int, name: str) -> None:
        """Carry a request out at most once. Those that nobody waits for are done in order."""
        taken = name.removesuffix(drop_box.WAITING) + drop_box.TAKEN
        try:
            if name.endswith(drop_box.WAITING):
                os.rename(name, taken, src_dir_fd=box, dst_dir_fd=box)
                os.utime(self._presence)
                flags = os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(taken, flags, dir_fd=box), "r+b", buffering=0) as file:
                    status = os.fstat(file.fileno())
                    if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                        self._fork(file)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                log.record(self._settings.home, "sandbox courier", error)
        for leftover in (name, taken):
            with suppress(OSError):
                os.unlink(leftover, dir_fd=box)

    def _fork(self, file: BinaryIO) -> None:
        """Each request has a process, since it sets the directory and the standard streams."""
        from agentstate.sandbox import requests  # It is large, and most couriers get none.

        is_awaited = requests.is_awaited(file)
        if (pid := os.fork()) == 0:
            try:
                os.close(self._presence)
                requests.carry_out(file, self._settings, self._session_id, is_awaited)
            except Exception as error:  # noqa: BLE001
                log.record(self._settings.home, "sandbox courier", error)
            finally:
                os._exit(0)
        if is_awaited:
            self._children.add(pid)
        else:
            os.waitpid(pid, 0)
