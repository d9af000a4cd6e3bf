"""Named locks: who holds each, who waits for it, and who is to be told when it is free.

A request has no time limit. It counts for as long as its process or its tool call lives, which
anyone can check, so a holder that is killed leaves nothing that must be cleaned up first.
"""

from __future__ import annotations

import os
import time

from agentstate.agents import liveness, registry
from agentstate.base.files import remove
from agentstate.base.hints import Collection, Iterable, Sequence
from agentstate.base.ids import new_id
from agentstate.base.masking import mask
from agentstate.base.record import Record
from agentstate.base.text import one_line
from agentstate.base.times import span
from agentstate.broadcasts import publishing
from agentstate.calls import observing
from agentstate.events import Agent, ToolCall
from agentstate.shell import outline
from agentstate.store.connection import Store

HELD, WAITING, DENIED = "held", "waiting", "denied"
DIRECTORY = "locks"
_COMMAND_BYTES = 200
_NOTICE_LIFE = 1800.0
_STALLED_SECONDS = 3.0


class Lock(Record):
    """One request for a named lock, by a `lock` command or by a tool call under a rule."""

    id: str
    name: str
    state: str
    """`held` or `waiting`."""
    agent: str | None
    """The key of the agent that asked. None for the operator, or if it cannot be told."""
    holder: str
    """Who asked, as others are told it."""
    command: str
    """The start of what it runs, with secrets masked."""
    since: float
    """When it came into this state, in seconds since the epoch."""
    pid: int | None = None
    """The process of a `lock` command. None for a tool call."""
    call_id: str | None = None

    def describe(self, now: float) -> str:
        """One inert line: who has the lock, for how long, and to run what."""
        verb = "held" if self.state == HELD else "awaited"
        process = f", pid {self.pid}" if self.pid else ""
        who, age = f"{self.holder}{_purpose(self)}", span(now - self.since)
        return one_line(f"lock {self.name} is {verb} by {who} ({age} so far{process})", 600)


_COLUMNS = ", ".join(Lock._fields)


def _purpose(request: Lock) -> str:
    return f" for `{outline.outline(request.command)}`" if request.command else ""


def shown_command(command: str) -> str:
    return one_line(mask(command[: 10 * _COMMAND_BYTES]), _COMMAND_BYTES)


def requests(store: Store, name: str | None = None) -> list[Lock]:
    """The requests in order of arrival, with those that have ended and are yet to be swept."""
    query = f"SELECT {_COLUMNS} FROM lock_requests WHERE ?1 IS NULL OR name = ?1 ORDER BY rowid"
    return [Lock(*row) for row in store.rows(query, name)]


def current(store: Store) -> list[Lock]:
    """Each lock's holder and then its queue, in order of the locks' names."""
    live = [each for each in requests(store) if each.state != DENIED and is_live(store, each)]
    return sorted(live, key=lambda each: (each.name.lower(), each.state != HELD))


def file_of(store: Store, request_id: str) -> str:
    return os.path.join(store.home, DIRECTORY, request_id)


def is_live(store: Store, request: Lock) -> bool:
    if request.pid is not None:
        return is_file_locked(file_of(store, request.id))
    if request.state == DENIED:
        agent = registry.get(store, request.agent or "")
        return agent is not None and liveness.current(store, agent).is_running
    return any(call.id == request.call_id for call in observing.in_progress(store, request.agent))


def is_file_locked(path: str) -> bool:
    """Unlike a pid, a file lock means the same in every pid namespace, and is never reused."""
    import fcntl

    try:
        with open(path, "rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def obstacle(
    store: Store, queue: Sequence[Lock], own: Collection[str], request_id: str | None = None
) -> Lock | None:
    """What keeps a request from the lock whose requests are `queue`.

    `own` has the ids of those that its holder made earlier. A holder does not queue behind those
    who wait for it.
    """
    held = [each for each in queue if each.state == HELD and is_live(store, each)]
    if held:
        return next((each for each in held if each.id not in own), None)
    for each in queue:
        if each.id == request_id:
            break
        if each.state == WAITING and is_live(store, each) and not _is_stalled(store, each):
            return each
    return None


def _is_stalled(store: Store, request: Lock) -> bool:
    """Whether it is a waiter that has stopped touching its file, as after Ctrl-Z."""
    if request.state != WAITING:
        return False
    try:
        return abs(time.time() - os.path.getmtime(file_of(store, request.id))) > _STALLED_SECONDS
    except FileNotFoundError:
        return True


def obstacle_to_agent(store: Store, name: str, agent: Agent) -> Lock | None:
    queue = requests(store, name)
    return obstacle(store, queue, [each.id for each in queue if each.agent == agent.key])


def take_for_call(
    store: Store, names: Sequence[str], agent: Agent, call: ToolCall, now: float
) -> Lock | None:
    """Take all of the locks, or none and return what is in the way.

    An agent that is turned away is told when that lock is free.
    """
    command, label = shown_command(call.command or ""), registry.label(agent)
    with store.write():
        for name in names:
            if found := obstacle_to_agent(store, name, agent):
                save(store, Lock(new_id(), name, DENIED, agent.key, label, command, now))
                return found
        for name in names:
            request = Lock(new_id(), name, HELD, agent.key, label, command, now)
            save(store, request.replace(call_id=call.key))
    return None


def save(store: Store, request: Lock) -> None:
    """Add a request, or update it in its place. It supersedes its agent's earlier denial."""
    with store.write():
        denial = "DELETE FROM lock_requests WHERE name = ? AND agent = ? AND state = ?"
        store.execute(denial, request.name, request.agent, DENIED)
        update = "UPDATE lock_requests SET state = ?, since = ? WHERE id = ?"
        if not store.execute(update, request.state, request.since, request.id):
            insert = f"INSERT INTO lock_requests ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            store.execute(insert, *request.as_dict().values())


def sweep(store: Store, now: float, ending: Iterable[Lock] = ()) -> None:
    """Delete these requests and all that have ended, and tell of the locks that are then free."""
    ids = {each.id for each in ending}
    if not ids and all(is_live(store, each) for each in requests(store)):
        return
    with store.write():
        everything = requests(store)
        live = [each for each in everything if each.id not in ids and is_live(store, each)]
        active = (each for each in live if each.state != DENIED and not _is_stalled(store, each))
        busy = {each.name.lower() for each in active}
        kept = {each.id for each in live if each.state != DENIED or each.name.lower() in busy}
        for each in live:
            if each.id not in kept:
                _tell_free(store, each, now)
        gone = [each for each in everything if each.id not in kept]
        store.execute_many("DELETE FROM lock_requests WHERE id = ?", [(each.id,) for each in gone])
        for each in gone:
            store.after_commit(remove, file_of(store, each.id))


def _tell_free(store: Store, denied: Lock, now: float) -> None:
    text = f"Lock {denied.name} is free now. You were denied it{_purpose(denied)}."
    publishing.notify(store, [denied.agent or ""], text, now + _NOTICE_LIFE, now, wake=True)
