"""Whether an agent has anything to hear about branches. Many hooks ask, so this loads little."""

from __future__ import annotations

from agentstate.events import Agent
from agentstate.store.connection import Store

QUIET_SECONDS = 600
LAST_MESSAGE = "branches"
"""The subject of the agent's last notice. With a worktree after it, of the news that it has had."""


def unheard(store: Store, agent: Agent, now: float) -> list[tuple[str, str, float]]:
    """Each worktree with news that the agent is in or has changed, with its repository and time."""
    told_at = "SELECT ifnull(max(told_at), 0) FROM mentions WHERE agent = ?1 AND subject ="
    return store.rows(
        "SELECT worktree, repository, news_at FROM branch_states"
        f" WHERE ({told_at} ?2) <= ?4 AND news_at > ({told_at} ?2 || ' ' || worktree)"
        " AND worktree IN (SELECT ?3 UNION SELECT checkout FROM edits WHERE agent = ?1)",
        agent.key,
        LAST_MESSAGE,
        agent.worktree,
        now - QUIET_SECONDS,
    )
