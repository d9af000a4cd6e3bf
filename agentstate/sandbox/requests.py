"""Carrying out one request from a sandbox, in a process that the courier made for it."""

import fcntl
import io
import json
import os
import sys
import threading
import time
from typing import Any, BinaryIO

import pydantic

from agentstate.agents import registry
from agentstate.api.service import ACTING
from agentstate.api.state import State
from agentstate.base import log
from agentstate.base.errors import InputError
from agentstate.base.text import one_line, shell_line
from agentstate.base.times import HOUR
from agentstate.broadcasts import publishing, senders
from agentstate.cli import cli, status_of
from agentstate.locks import locks
from agentstate.locks.locking import HELD_VARIABLE
from agentstate.sandbox import crossing
from agentstate.settings import Settings
from agentstate.store.connection import Store

_LIFE = HOUR
"""A request that nobody waits for lasts this long, and so does the notice of its result."""


class _SandboxRequest(pydantic.BaseModel, extra="forbid", strict=True):
    argv: list[str] = pydantic.Field(min_length=1)
    cwd: str
    agents: list[str]
    """The keys of those who may have made it. Only the session's own count."""
    held: str
    stdin: str


def is_awaited(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def carry_out(file: BinaryIO, settings: Settings, session_id: str, awaited: bool) -> None:
    """Answer in the file if the command is waiting, and else tell its agent in a line."""
    try:
        request = _SandboxRequest(**json.loads(file.read(crossing.MAX_REQUEST_BYTES)))
    except (ValueError, TypeError, RecursionError):
        log.record(settings.home, "sandbox courier", "a request could not be read, and was dropped")
        _reply(file, status=1, stdout="", stderr="agentstate: the request was not valid\n")
        return
    output, errors = io.StringIO(), io.StringIO()
    sys.stdin = io.TextIOWrapper(io.BytesIO(request.stdin.encode(errors="replace")))
    sys.stdout, sys.stderr = output, errors
    status = 1
    try:
        status = status_of(lambda: _perform(request, file, settings, session_id, awaited))
    finally:
        _reply(file, status=status, stdout=output.getvalue(), stderr=errors.getvalue())
    # A successful `ack` is not reported, since the report would need acknowledging in turn.
    if not awaited and (status or request.argv[0] != "ack"):
        said = f"{output.getvalue()} {errors.getvalue().removeprefix('agentstate: ')}"
        _tell(request, status, said, settings, session_id)


def _perform(
    request: _SandboxRequest, file: BinaryIO, settings: Settings, session_id: str, awaited: bool
) -> object:
    given = crossing.parse(request.argv)
    if not awaited and time.time() - os.fstat(file.fileno()).st_mtime > _LIFE:
        raise InputError("it was left more than an hour ago, so it was not done")
    if not awaited and (request.argv[0] == "lock" or "wait" in given):
        raise InputError("it was no longer waiting for its answer, so it was not done")
    with Store(settings.home) as store:
        keys = _members(store, request, session_id)
        if registry.get(store, keys[0]) is None:
            raise InputError("the hooks have not seen this session: run `agentstate doctor`")
        ACTING.set(senders.of_command(store, session_id, keys))
    os.chdir(request.cwd)
    if request.argv[0] == "lock":
        _hold(request, given, file)
        return 0
    return cli.main(request.argv, prog_name="agentstate", standalone_mode=False)


def _members(store: Store, request: _SandboxRequest, session_id: str) -> list[str]:
    named = (registry.get(store, key) for key in request.agents[:100])
    return [each.key for each in named if each and each.session_id == session_id] or [session_id]


def _hold(request: _SandboxRequest, given: dict[str, Any], file: BinaryIO) -> None:
    """Hold a lock for as long as the request's file is locked. The command is only shown."""
    has_let_go, is_held = threading.Event(), threading.Event()

    def watch() -> None:
        fcntl.flock(file, fcntl.LOCK_SH)
        has_let_go.set()
        if not is_held.is_set():  # The command died while queueing, so leave the queue too.
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    os.environ[HELD_VARIABLE] = request.held
    options = {"wait": given.get("wait", False), "timeout": given.get("timeout")}
    shown = shell_line(*given.get("words", ()))
    with State() as state, state.lock(given.get("name", ""), command=shown, **options) as held:
        is_held.set()
        _reply(file, held=held.id, environ=held.environ)
        has_let_go.wait()


def _reply(file: BinaryIO, **fields: object) -> None:
    file.write(json.dumps(fields).encode() + b"\n")


def _tell(
    request: _SandboxRequest, status: int, said: str, settings: Settings, session_id: str
) -> None:
    command = one_line(locks.shown_command(shell_line(*request.argv)), 80)
    outcome = "failed" if status else "is done"
    text = f"Your queued `agentstate {command}` {outcome}: {one_line(said, 800)}"
    with Store(settings.home) as store:
        now = time.time()
        publishing.notify(store, _members(store, request, session_id), text, now + _LIFE, now)
