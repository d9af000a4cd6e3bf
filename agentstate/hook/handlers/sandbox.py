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
    from agentstate.hook.context import HookContext

_PATIENCE = 5.0
"""Seconds to wait for requests that were left, so that this hook can bring their results."""
_AWAITING = ("lock", "--wait", "--show")
"""The words of the commands that are of no use without an answer."""
_BOOTSTRAP = (
    "import os, sys; sys.path[:] = sys.argv.pop().split(os.pathsep)\n"
    "from agentstate.cli._courier import main; main(*sys.argv[1:])"
)


def attend(run: HookContext) -> None:
    if os.name != "posix":
        return
    environ, session_id = run.settings.environ, run.event.session_id
    if any(drop_box.requests(environ, session_id)):
        _summon(run)
        _await_courier(run)
    elif _may_need_answer(run):
        _summon(run)
    if run.event.name == events.SESSION_END:
        _dismiss(run)


def _await_courier(run: HookContext) -> None:
    from agentstate.workspace.locks import is_file_locked

    session_id, deadline = run.event.session_id, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        is_alive = is_file_locked(drop_box.courier_file(run.settings.home, session_id))
        if not any(drop_box.requests(run.settings.environ, session_id)):
            return
        if not is_alive:
            run.report("sandbox", "the courier ended and left requests undone")
            return
        time.sleep(0.02)


def _may_need_answer(run: HookContext) -> bool:
    command = run.calls[-1].command if run.event.name == events.PRE_TOOL and run.calls else None
    if not command or run.is_denied:
        return False
    words = command.partition("agentstate")[2].replace("=", " ").split()
    is_named = any(word in _AWAITING for word in words)
    return is_named or drop_box.exists(run.settings.environ, run.event.session_id)


def _summon(run: HookContext) -> None:
    """Start the session's courier, or tell the one that there is to stay."""
    import fcntl

    path = drop_box.courier_file(run.settings.home, run.event.session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        os.utime(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _start(run, descriptor)
    except BlockingIOError:
        pass
    finally:
        os.close(descriptor)


def _start(run: HookContext, descriptor: int) -> None:
    """It inherits the lock, so a command finds it there even before it has loaded."""
    import subprocess
    import threading

    paths = os.pathsep.join([*filter(os.path.isabs, sys.path), os.path.dirname(PACKAGE)])
    python = (sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP)
    process = subprocess.Popen(
        [*python, run.event.session_id, str(descriptor), paths],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=run.settings.home,
        env={**run.settings.environ, "AGENTSTATE_HOME": run.settings.home},
        pass_fds=[descriptor],
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()  # No zombie in a long-lived process.


def _dismiss(run: HookContext) -> None:
    session_id = run.event.session_id
    removals = [(os.rmdir, box) for box in drop_boxes(run.settings.environ, session_id)]
    for remove, path in (
        *removals,
        (os.unlink, drop_box.courier_file(run.settings.home, session_id)),
    ):
        try:
            remove(path)
        except OSError:
            pass
