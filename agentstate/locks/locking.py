"""Taking a lock for a process: the queue, and a holder's taking its lock again."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import remove
from agentstate.base.ids import new_id
from agentstate.base.times import span
from agentstate.broadcasts.drafts import OPERATOR
from agentstate.calls import observing
from agentstate.locks import locks
from agentstate.locks.locks import HELD, WAITING, Lock
from agentstate.store.connection import Store

HELD_VARIABLE = "AGENTSTATE_HELD_LOCKS"
"""The ids of the requests that a process runs under."""
_POLL = 0.05


class HeldLock(NamedTuple):
    """A lock that this process holds."""

    id: str
    descriptor: int
    """A locked file. The lock lasts until the file is unlocked, or no process has it open."""
    environ: dict[str, str]
    """With these variables, a child may take the lock again."""


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:/-]{0,63}", name, re.ASCII):
        raise InputError(
            f"bad lock name {name[:70]!r}: use up to 64 letters, digits and . _ - : /,"
            " starting with a letter or a digit"
        )
    return name


def request(store: Store, name: str, command: str, session_id: str | None, now: float) -> Lock:
    """This process's request. `session_id` is None for the operator."""
    agent, holder = None, OPERATOR.name
    if session_id:
        agent = _agent_behind(store, session_id, name)
        known = registry.get(store, agent or session_id)
        label = registry.label(known) if known else f"session {session_id[:8]}"
        holder = label if agent else f"an agent of {label}"
    shown = locks.shown_command(command)
    return Lock(new_id(), check_name(name), WAITING, agent, holder, shown, now, os.getpid())


def _agent_behind(store: Store, session_id: str, name: str) -> str | None:
    """The key of the agent that started this process, perhaps through a script.

    A wrong guess would let one agent into another's lock, so None is the answer to any doubt.
    """
    keys = {session_id, *(agent.key for agent in registry.in_session(store, session_id))}
    if len(keys) == 1:
        return session_id
    calls = [call for call in observing.in_progress(store) if call.agent in keys and call.command]
    import psutil  # It is slow to import, and few commands get this far.

    shells: list[str] = []
    for parent in psutil.Process().parents():
        with suppress(psutil.Error):
            if "-c" in (words := parent.cmdline()):
                shells.append(_letters("".join(words)))
    # `lock x -- make` holds the text `make`, but another agent's `make` did not start it.
    scripts = [shell for shell in shells if not _takes(shell, name)]
    texts = [(call.agent, _letters(call.command)) for call in calls]
    found = {key for key, text in texts if text and any(text in shell for shell in scripts)}
    found |= {key for key, text in texts if _takes(text, name)}
    return found.pop() if len(found) == 1 else None


def _takes(letters: str, name: str) -> bool:
    return _letters(name) in letters.partition("agentstatelock")[2]


def _letters(command: str) -> str:
    """A command without the quoting that a client adds when it hands it to a shell."""
    return "".join(filter(str.isalnum, command))


@contextmanager
def holding(
    store: Store,
    wanted: Lock,
    environ: Mapping[str, str],
    patience: float | None,
    on_wait: Callable[[Lock], object] | None,
) -> Iterator[HeldLock]:
    """Hold a lock, after waiting `patience` seconds at most, or with None for ever."""
    if os.name != "posix":
        raise InputError("`lock` needs Linux or macOS: use a [[locks]] rule instead")
    import fcntl

    inherited = environ.get(HELD_VARIABLE, "").split()
    path = locks.file_of(store, wanted.id)
    store.open()
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _take_turn(store, wanted, inherited, patience, on_wait)
        yield HeldLock(wanted.id, descriptor, {HELD_VARIABLE: " ".join([*inherited, wanted.id])})
    finally:
        remove(path)
        os.close(descriptor)
        with suppress(StoreError):  # The lock is free already, and the next sweep will say so.
            store.follow()
            locks.sweep(store, time.time())


def _take_turn(
    store: Store,
    wanted: Lock,
    inherited: list[str],
    patience: float | None,
    on_wait: Callable[[Lock], object] | None,
) -> None:
    started = time.monotonic()
    while True:
        os.utime(locks.file_of(store, wanted.id))  # A waiter that stops doing this is passed over.
        store.follow()
        queue = locks.requests(store, wanted.name)
        found = _obstacle(store, queue, wanted, inherited)
        if not found or (patience != 0 and all(each.id != wanted.id for each in queue)):
            with store.write():
                found = _obstacle(store, locks.requests(store, wanted.name), wanted, inherited)
                if not found:
                    return locks.save(store, wanted.replace(state=HELD, since=time.time()))
                if patience != 0:
                    locks.save(store, wanted)
        if patience is not None and time.monotonic() - started >= patience:
            fix = (
                f"gave up after {span(patience)}"
                if patience
                else "to queue for it, use --wait or a longer --timeout"
            )
            raise InputError(f"{found.describe(time.time())}: {fix}")
        if on_wait:
            on_wait(found)
            on_wait = None
        time.sleep(_POLL)


def _obstacle(store: Store, queue: list[Lock], wanted: Lock, inherited: list[str]) -> Lock | None:
    """Two commands of one agent exclude each other, unless one runs inside the other."""
    calls = [each.id for each in queue if each.pid is None and each.agent == wanted.agent]
    return locks.obstacle(store, queue, [*inherited, *calls], wanted.id)


def release(store: Store, name: str, now: float) -> list[Lock]:
    """Take a lock from its holder, whose command goes on."""
    with store.write():
        queue = locks.requests(store, check_name(name))
        held = [each for each in queue if each.state == HELD and locks.is_live(store, each)]
        if not held:
            raise InputError(f"nobody holds a lock named {name}: see `agentstate lock --list`")
        locks.sweep(store, now, held)
    return held
