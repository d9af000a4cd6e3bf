"""Running a command inside a client's sandbox, where the home cannot be written.

A command that may cross leaves a request in the session's drop box, and the courier carries it out.
If a courier is there already, the answer is added to the request's file while the command waits.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import click

from agentstate import clients
from agentstate.agents import surroundings
from agentstate.api.service import ON_COPY
from agentstate.base.errors import AgentStateError, InputError, StoreError
from agentstate.base.files import remove
from agentstate.base.ids import new_id
from agentstate.calls import table
from agentstate.cli import cli
from agentstate.cli._messages import read_message
from agentstate.cli._output import say
from agentstate.cli.lock import run_held
from agentstate.locks import locks
from agentstate.locks.locking import HELD_VARIABLE, HeldLock
from agentstate.sandbox import drop_box
from agentstate.sandbox.crossing import CROSSING, MAX_REQUEST_BYTES, parse
from agentstate.settings import Settings
from agentstate.store.connection import Store

_REPORTING = (
    "agents",
    "branches",
    "changes",
    "check",
    "diff",
    "history",
    "inbox",
    "list",
    "log",
    "overlaps",
    "rescue",  # It writes only the checkout, where the look after its call finds the change.
    "show",
    "status",
)
_POLL = 0.02


def session_of(settings: Settings) -> str | None:
    """The session that this command runs in, even if the database cannot be read."""
    with suppress(StoreError), Store(settings.home) as store:
        if session_id := surroundings.roster(settings.environ, store).session_id:
            return session_id
    named = (each for each in map(clients.load, clients.NAMES) if each.NAMES_SESSION)
    variables = (name for client in named for name in client.SESSION_VARIABLES)
    return next(filter(None, map(settings.environ.get, variables)), None)


def run(argv: list[str], settings: Settings, session_id: str) -> object:
    """Returns the command's status."""
    name = argv[0] if argv else ""
    given = parse(argv) if name in CROSSING else {}
    is_listing = name in ("claim", "lock") and given.keys() <= {"listing", "as_json"}
    is_whole = name != "lock" or (given.get("words", [""])[0] and "as_json" not in given)
    if name in CROSSING and is_whole and not is_listing:
        return _cross(argv, given, settings, session_id)
    # Even a report writes, as when it finds that an agent has died, so it runs on a copy.
    ON_COPY.set(is_listing or name in _REPORTING or (name == "receipts" and "--wait" not in argv))
    try:
        return cli.main(argv, prog_name="agentstate", standalone_mode=False)
    except (StoreError, OSError) as error:
        if isinstance(error, OSError) and not str(error.filename).startswith(settings.home):
            raise
        raise StoreError(
            f"`{name}` needs agentstate's home, which this sandbox keeps it from writing:"
            " ask the user to run it"
        ) from None


def _cross(argv: list[str], given: dict[str, Any], settings: Settings, session_id: str) -> int:
    courier = drop_box.courier_file(settings.home, session_id)
    if not (box := drop_box.make(settings.environ, session_id)):
        raise AgentStateError(
            "this sandbox can write neither agentstate's home nor a temporary directory:"
            " ask the user to run it"
        )
    is_served = os.access(courier, os.R_OK) and locks.is_file_locked(courier)
    if not is_served and (argv[0] == "lock" or given.keys() & {"wait", "shown_id"}):
        raise AgentStateError(
            "nothing was done, because this sandbox has no way yet to get an answer from outside:"
            " run it again in a new call, and if it fails again ask the user to run"
            " `agentstate doctor`"
        )
    request = {
        "argv": argv,
        "cwd": settings.cwd,
        "agents": _suspects(settings, session_id, argv),
        "held": settings.environ.get(HELD_VARIABLE, ""),
        "stdin": read_message(("-",)) if argv[0] != "lock" and given.get("words") == ("-",) else "",
    }
    with _left(box, request, is_awaited=is_served) as file:
        if not is_served:
            _say_queued(argv[0], "as_json" in given)
            return 0
        answer = _answer(file, courier)
        if "held" in answer:
            held = HeldLock(answer["held"], file.fileno(), answer["environ"])
            status = run_held(held, given["words"])
            fcntl.flock(file, fcntl.LOCK_UN)
            with suppress(AgentStateError):  # Wait, so that the next command finds it free.
                _answer(file, courier)
            return status
    click.echo(answer["stdout"], nl=False)
    click.echo(answer["stderr"], nl=False, err=True)
    return int(answer["status"])


def _say_queued(name: str, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({"queued": True}))
    else:
        told = "only if it fails" if name == "ack" else "the result"
        say(f"Queued, as this is a sandbox. It is done when this call ends; you are told {told}.")


def _suspects(settings: Settings, session_id: str, argv: Sequence[str]) -> list[str]:
    """The agents that may be running this, found now since their calls end before the next hook."""
    with suppress(StoreError), Store(settings.home) as store:
        running = table.unfinished(store)
        likeness = {
            call: sum(word in call.command for word in ("agentstate", *argv))
            for call in running
            if call.session_id == session_id and call.is_shell
        }
        best = max(likeness.values(), default=0)
        return sorted({call.agent for call, score in likeness.items() if score == best})
    return []


@contextmanager
def _left(box: str, request: dict[str, Any], *, is_awaited: bool) -> Iterator[BinaryIO]:
    """The request's file. While it is locked, the courier knows that someone waits for it."""
    data = json.dumps(request).encode() + b"\n"
    if len(data) > MAX_REQUEST_BYTES:
        raise InputError("this is too long to send from a sandbox: send a file's path instead")
    path = os.path.join(box, f"{time.time_ns():020}-{new_id()}")
    with open(path, "x+b", buffering=0) as file:
        try:
            file.write(data)
            if is_awaited:
                fcntl.flock(file, fcntl.LOCK_EX)
            os.rename(path, path + drop_box.WAITING)
            yield file
        finally:
            remove(path + drop_box.WAITING if is_awaited else path)


def _answer(file: BinaryIO, courier: str) -> dict[str, Any]:
    line = b""
    while True:
        is_served = locks.is_file_locked(courier)
        line += file.readline()
        if line.endswith(b"\n"):
            return dict(json.loads(line))
        if not is_served:
            raise AgentStateError("the process outside the sandbox ended early: run this again")
        time.sleep(_POLL)
