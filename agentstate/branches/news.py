"""Whether an agent has anything to hear about branches. Many hooks ask, so this loads little."""

from __future__ import annotations

import os
import time

from agentstate.base.files import make_directory
from agentstate.events import Agent
from agentstate.store.connection import Store

QUIET_SECONDS = 600
LAST_MESSAGE = "branches"
"""The subject of the agent's last notice. With a worktree after it, of the news that it has had."""
_DUE = "cache/branches/due"
_LONGEST_SURVEY = 2.0
"""Seconds after which nobody waits for one."""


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


def expect(store: Store, top: str, has_stepped: str) -> None:
    """Note that a survey is coming. `has_stepped` is an agent that has just missed its result."""
    rows = store.column(
        "SELECT repository FROM branch_states"
        " WHERE repository = (SELECT repository FROM branch_states WHERE worktree = ?) LIMIT 2",
        top,
    )
    if len(rows) > 1:
        make_directory(folder := os.path.join(store.home, _DUE))
        with open(os.path.join(folder, f"{short_name(rows[0])}-{time.time_ns()}"), "w") as file:
            file.write(f"{has_stepped}\n")


def expected(home: str, repository: str) -> list[str]:
    """The files that stand for the repository's unfinished surveys."""
    folder, prefix = os.path.join(home, _DUE), f"{short_name(repository)}-"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [os.path.join(folder, name) for name in names if name.startswith(prefix)]


def wait_for_surveys(home: str, agent: Agent) -> None:
    """Let one step pass an unfinished survey, and hold the second, so that no news comes later.

    A model's reply takes longer than a survey does, so in practice nothing waits.
    """
    for path in expected(home, agent.project or ""):
        deadline = int(path.rpartition("-")[2]) / 1e9 + _LONGEST_SURVEY
        try:
            with open(path, "r+") as file:
                if agent.key not in file.read().split():
                    file.write(f"{agent.key}\n")
                    continue
            while 0 < deadline - time.time() <= _LONGEST_SURVEY:
                os.stat(path)
                time.sleep(0.01)
            os.unlink(path)
        except FileNotFoundError:
            pass


def short_name(repository: str) -> str:
    return f"{int.from_bytes(os.fsencode(repository)) % (2**89 - 1):x}"
