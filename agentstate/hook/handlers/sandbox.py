"""The handler that has a sandboxed agent's requests carried out, by starting its courier.

A call's text decides only whether a courier listens. What it does comes from a command that ran.
"""

from __future__ import annotations

import os
import sys
import time

from agentstate import events
from agentstate.base.files import PACKAGE, drop_boxes
from agentstate.hook import drop_box

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.hook.context import Hook

_PATIENCE = 5.0
"""Seconds to wait for requests that were left, so that this hook can bring their results."""
_AWAITING = ("lock", "--wait", "--show")
"""The words of the commands that are of no use without an answer."""
_BOOTSTRAP = (
    "import os, sys; sys.path[:] = sys.argv.pop().split(os.pathsep)\n"
    "from agentstate.cli._courier import main; main(*sys.argv[1:])"
)


def attend(hook: Hook) -> None:
    if os.name != "posix":
        return
    environ, session_id = hook.settings.environ, hook.event.session_id
    if any(drop_box.requests(environ, session_id)):
        _summon(hook)
        _await_courier(hook)
    elif _may_need_answer(hook):
        _summon(hook)
    if hook.event.name == events.SESSION_END:
        _dismiss(hook)


def _await_courier(hook: Hook) -> None:
    from agentstate.workspace.locks import is_file_locked

    session_id, deadline = hook.event.session_id, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        is_alive = is_file_locked(drop_box.courier_file(hook.settings.home, session_id))
        if not any(drop_box.requests(hook.settings.environ, session_id)):
            return
        if not is_alive:
            hook.report("sandbox", "the courier ended and left requests undone")
            return
        time.sleep(0.02)


def _may_need_answer(hook: Hook) -> bool:
    command = hook.calls[-1].command if hook.event.name == events.PRE_TOOL and hook.calls else None
    if not command or hook.is_refused:
        return False
    words = command.partition("agentstate")[2].replace("=", " ").split()
    is_named = any(word in _AWAITING for word in words)
    return is_named or drop_box.exists(hook.settings.environ, hook.event.session_id)


def _summon(hook: Hook) -> None:
    """Start the session's courier, or tell the one that there is to stay."""
    import fcntl

    path = drop_box.courier_file(hook.settings.home, hook.event.session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        os.utime(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _start(hook, descriptor)
    except BlockingIOError:
        pass
    finally:
        os.close(descriptor)


def _start(hook: Hook, descriptor: int) -> None:
    """It inherits the lock, so a command finds it there even before it has loaded."""
    import subprocess
    import threading

    paths = os.pathsep.join([*filter(os.path.isabs, sys.path), os.path.dirname(PACKAGE)])
    python = (sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP)
    process = subprocess.Popen(
        [*python, hook.event.session_id, str(descriptor), paths],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=hook.settings.home,
        env={**hook.settings.environ, "AGENTSTATE_HOME": hook.settings.home},
        pass_fds=[descriptor],
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()  # No zombie in a long-lived process.


def _dismiss(hook: Hook) -> None:
    session_id = hook.event.session_id
    removals = [(os.rmdir, box) for box in drop_boxes(hook.settings.environ, session_id)]
    for remove, path in (
        *removals,
        (os.unlink, drop_box.courier_file(hook.settings.home, session_id)),
    ):
        try:
            remove(path)
        except OSError:
            pass
