"""Waking an idle session. It watches its wake file, and a publisher writes to that.

A client that cannot watch a file may have a command that prompts a session. Its wake file then
holds that command, and the publisher runs it. If the session lives in a daemon, the file also
names the terminals that may show it, and it is woken only while all of them are open.

The nudge carries no message. It causes a prompt event, which delivers as any other does.
"""

from __future__ import annotations

import os
import time

from agentstate.agents import liveness
from agentstate.base import detached, processes
from agentstate.base.errors import StoreError
from agentstate.base.files import remove, write_atomically
from agentstate.base.hints import Sequence
from agentstate.base.text import one_line
from agentstate.base.times import HOUR, MINUTE
from agentstate.broadcasts import deliveries
from agentstate.broadcasts.columns import DUE, SPEAKER, TOLD_BY_PERSON, lines
from agentstate.events import NUDGE, Agent
from agentstate.store.connection import Store

MAX_WAKES = 6
"""A session gets this many wake-ups in five minutes or, if only agents are asking, in an hour.
What the person tells it is not limited."""
_COMMAND = b"\0"
"""This byte comes before each word of a command in a wake file."""
_TERMINALS = b"\0\0"
"""These bytes end the command. The terminals' processes follow."""


def can_wake(home: str, agent: Agent) -> bool:
    try:
        with open(file_of(home, agent.session_id), "rb") as file:
            return agent.agent_id is None and _is_on_screen(file.read())
    except OSError:
        return False


def _is_on_screen(content: bytes) -> bool:
    terminals = content.partition(_TERMINALS)[2].decode().split()
    return all(each == _identity(int(each.partition(":")[0])) for each in terminals)


def _identity(pid: int) -> str:
    return f"{pid}:{processes.start_time(pid)}"


def file_of(home: str, session_id: str) -> str:
    return os.path.join(home, "wake", session_id.encode().hex()[:200])


def create_file(home: str, session_id: str) -> str:
    """Create a session's wake file, which must exist before it can be watched."""
    path = file_of(home, session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    open(path, "ab").close()
    return path


def keep_command(
    home: str, session_id: str, command: Sequence[str], terminals: Sequence[int]
) -> None:
    words = b"".join(_COMMAND + os.fsencode(word) for word in command)
    content = words + _TERMINALS + " ".join(map(_identity, terminals)).encode()
    write_atomically(create_file(home, session_id), content, durable=False)


def remove_file(home: str, session_id: str) -> None:
    remove(file_of(home, session_id))


def wake_sessions(store: Store, broadcast_id: str) -> None:
    """Once the open transaction commits, wake each session that has the broadcast still to read."""
    sessions = store.column(
        "SELECT key FROM deliveries JOIN conversations ON key = agent WHERE broadcast = ?"
        " AND state = 'pending' AND woken_at IS NULL AND agent_id IS NULL AND host IS NULL",
        broadcast_id,
    )

    def wake_each() -> None:
        for session_id in sessions:
            try:
                _wake(store, session_id, broadcast_id)
            except (OSError, StoreError):
                continue  # It reads the broadcast at its next event.

    store.after_commit(wake_each)


def _wake(store: Store, session_id: str, broadcast_id: str) -> None:
    with open(file_of(store.home, session_id), "r+b") as file:
        if not (content := file.read()).startswith(_COMMAND):
            file.seek(0)
            file.write(broadcast_id.encode())
            return
        if os.fstat(file.fileno()).st_uid != os.geteuid():
            return  # Another user's command never runs.
    if _is_on_screen(content) and liveness.is_idle_here(store, session_id):
        words = content.partition(_TERMINALS)[0].split(_COMMAND)[1:]
        run_command(store, session_id, list(map(os.fsdecode, words)))


def run_command(store: Store, key: str, command: Sequence[str]) -> None:
    """Give an idle session its nudge, if one is due, as the last word of its client's command."""
    is_on_its_way = bool(_unsent_causes(store, key))
    if not (nudge := answer(store, key, time.time(), is_idle=True)) or is_on_its_way:
        return
    detached.start([*command, nudge], store.home)


def answer(store: Store, key: str, now: float, *, is_idle: bool) -> str:
    """The nudge to give this session now, if any. Each broadcast earns one nudge at most."""
    query = (
        f"SELECT id, sender_kind, {SPEAKER} FROM deliveries INDEXED BY deliveries_due"
        " CROSS JOIN broadcasts ON id = broadcast"
        f" WHERE agent = ? AND {DUE} AND woken_at IS NULL AND wake AND live_until > ?"
    )
    if not store.rows(query, key, now):
        return ""
    with store.write():
        waiting = store.rows(query, key, now)
        window = HOUR if all(kind == "agent" for _, kind, _ in waiting) else 5 * MINUTE
        recent = store.value(
            "SELECT count(DISTINCT woken_at) FROM deliveries WHERE agent = ? AND woken_at > ?",
            key,
            now - window,
        )
        is_told = store.rows(f"{query} AND {TOLD_BY_PERSON}", key, now)
        if not waiting or (recent >= MAX_WAKES and not is_told):
            return ""
        deliveries.update(store, [(key, row[0]) for row in waiting], woken_at=now)
        if is_idle:
            # An earlier nudge may still be on its way, and the two then begin one turn.
            causes = (*_unsent_causes(store, key), *(row[0] for row in waiting))
            deliveries.update_inbox(store, key, woken_for="\n".join(causes))
    speakers = dict.fromkeys(speaker for _, kind, speaker in waiting if kind != "notice")
    senders = f" from {one_line(', '.join(speakers), 200)}" if speakers else ""
    return f"{NUDGE}{senders}. It follows."


def _unsent_causes(store: Store, key: str) -> list[str]:
    causes = lines(store.value("SELECT woken_for FROM inboxes WHERE agent = ?", key))
    query = "SELECT state = 'pending' FROM deliveries WHERE agent = ? AND broadcast = ?"
    return [each for each in causes if store.value(query, key, each)]
