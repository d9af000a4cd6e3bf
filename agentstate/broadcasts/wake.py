"""Waking an idle session. It watches its wake file, and a publisher writes to that.

The nudge carries no message. It causes a prompt event, which delivers as any other does.
"""

import os

from agentstate.base.text import one_line
from agentstate.base.times import HOUR, MINUTE
from agentstate.broadcasts import deliveries
from agentstate.broadcasts.columns import DUE, SPEAKER, lines
from agentstate.events import NUDGE, Agent
from agentstate.store.connection import Store

MAX_WAKES = 6
"""For one session: in five minutes or, when only agents are asking, in an hour."""


def can_wake(home: str, agent: Agent) -> bool:
    return agent.agent_id is None and os.path.exists(file_of(home, agent.session_id))


def file_of(home: str, session_id: str) -> str:
    return os.path.join(home, "wake", session_id.encode().hex()[:200])


def create_file(home: str, session_id: str) -> str:
    """Create a session's wake file, which must exist before it can be watched."""
    path = file_of(home, session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    open(path, "ab").close()
    return path


def remove_file(home: str, session_id: str) -> None:
    try:
        os.unlink(file_of(home, session_id))
    except FileNotFoundError:
        pass


def wake_sessions(store: Store, broadcast_id: str) -> None:
    """Once the open transaction commits, wake each session that has the broadcast still to read."""
    sessions = store.column(
        "SELECT key FROM deliveries JOIN conversations ON key = agent WHERE broadcast = ?"
        " AND state = 'pending' AND woken_at IS NULL AND agent_id IS NULL AND host IS NULL",
        broadcast_id,
    )

    def write_files() -> None:
        for session_id in sessions:
            try:
                with open(file_of(store.home, session_id), "r+b") as file:
                    file.write(broadcast_id.encode())
            except OSError:
                continue  # It has no wake file, and reads the broadcast at its next event.

    store.after_commit(write_files)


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
            *(key, now - window),
        )
        if not waiting or recent >= MAX_WAKES:
            return ""
        deliveries.update(store, [(key, row[0]) for row in waiting], woken_at=now)
        if is_idle:
            query = "SELECT woken_for FROM inboxes WHERE agent = ?"
            # An earlier nudge may still be on its way, and the two then begin one turn.
            earlier = [
                each for each in lines(store.value(query, key)) if _is_unsent(store, key, each)
            ]
            causes = (*earlier, *(row[0] for row in waiting))
            deliveries.update_inbox(store, key, woken_for="\n".join(causes))
    speakers = one_line(", ".join(dict.fromkeys(row[2] for row in waiting)), 200)
    return f"{NUDGE} {speakers}. It follows."


def _is_unsent(store: Store, key: str, broadcast_id: str) -> bool:
    query = "SELECT state = 'pending' FROM deliveries WHERE agent = ? AND broadcast = ?"
    return bool(store.value(query, key, broadcast_id))
