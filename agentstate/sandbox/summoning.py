"""Starting a session's courier, waiting for it, and dismissing it. A hook does these."""

from __future__ import annotations

import fcntl
import os
import time

from agentstate.base import detached
from agentstate.locks.locks import is_file_locked
from agentstate.sandbox import drop_box
from agentstate.settings import Settings

_PATIENCE = 5.0
"""Seconds to wait for requests that were left, so that this hook can bring their results."""


def summon(settings: Settings, session_id: str) -> None:
    """Start the session's courier, or tell the one that there is to stay."""
    path = drop_box.courier_file(settings.home, session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    presence = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        os.utime(presence)
        fcntl.flock(presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The courier inherits the lock, so a command finds it there even before it has loaded.
        courier = "agentstate.sandbox.courier:main"
        detached.call(courier, settings.home, settings.environ, session_id, stdin=presence)
    except BlockingIOError:
        pass
    finally:
        os.close(presence)


def await_requests(settings: Settings, session_id: str) -> bool:
    """Give the courier a while to empty the drop box. False if it ended and left requests."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        is_alive = is_file_locked(drop_box.courier_file(settings.home, session_id))
        if not any(drop_box.requests(settings.environ, session_id)):
            break
        if not is_alive:
            return False
        time.sleep(0.02)
    return True


def dismiss(settings: Settings, session_id: str) -> None:
    removals = [(os.rmdir, box) for box in drop_box.places(settings.environ, session_id)]
    for remove, path in (*removals, (os.unlink, drop_box.courier_file(settings.home, session_id))):
        try:
            remove(path)
        except OSError:
            pass
