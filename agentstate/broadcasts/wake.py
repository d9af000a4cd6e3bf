"""Waking an idle session. It watches one file, its bell, and a publisher writes to that.

The nudge carries no message. It causes a prompt event, which delivers as any other does.
"""

from __future__ import annotations

import os

from agentstate.base.times import HOUR, MINUTE
from agentstate.delivery.inbox import DUE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Agent
    from agentstate.store.connection import Store

MAX_WAKES = 6
"""For one session: in five minutes or, when only agents are asking, in an hour."""


def has_bell(home: str, agent: Agent) -> bool:
    return agent.agent_id is None and os.path.exists(bell(home, agent.session_id))


def bell(home: str, session_id: str) -> str:
    return os.path.join(home, "wake", session_id.encode().hex()[:200])


def hang_bell(home: str, session_id: str) -> str:
    """Create a session's bell, which must exist before it can be watched."""
    path = bell(home, session_id)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    open(path, "ab").close()
    return path


def remove_bell(home: str, session_id: str) -> None:
    try:
        os.unlink(bell(home, session_id))
    except FileNotFoundError:
        pass


def ring(store: Store, entry_id: str) -> None:
    """Once the open transaction commits, ring each session that has the entry still to read."""
    sessions = store.column(
        "SELECT key FROM deliveries JOIN conversations ON key = agent WHERE broadcast = ?"
        " AND state = 'pending' AND woken_at IS NULL AND agent_id IS NULL AND host IS NULL",
        entry_id,
    )

    def write_bells() -> None:
        for session_id in sessions:
            try:
                with open(bell(store.home, session_id), "r+b") as file:
                    file.write(entry_id.encode())
            except OSError:
                continue  # It has no bell, and reads the entry at its next event.

    store.after_commit(write_bells)


def answer(store: Store, key: str, now: float) -> bool:
    """Whether to nudge this session now. Each entry earns one nudge at most."""
    query = (
        "SELECT id, sender_kind FROM deliveries INDEXED BY deliveries_due"
        " CROSS JOIN broadcasts ON id = broadcast"
        f" WHERE agent = ? AND {DUE} AND woken_at IS NULL AND wake AND live_until > ?"
    )
    if not store.rows(query, key, now):
        return False
    with store.write():
        waiting = store.rows(query, key, now)
        window = HOUR if all(kind == "agent" for _, kind in waiting) else 5 * MINUTE
        recent = store.value(
            "SELECT count(DISTINCT woken_at) FROM deliveries WHERE agent = ? AND woken_at > ?",
            *(key, now - window),
        )
        if not waiting or recent >= MAX_WAKES:
            return False
        store.execute_many(
            "UPDATE deliveries SET woken_at = ? WHERE agent = ? AND broadcast = ?",
            [(now, key, entry_id) for entry_id, _ in waiting],
        )
    return True
