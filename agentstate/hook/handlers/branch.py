"""The handler that tells an agent when someone else has switched its checkout's branch."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.errors import StoreBusyError
from agentstate.base.lazy import load
from agentstate.base.text import one_line
from agentstate.git.checkout import top_of
from agentstate.hook.context import Contribution, Hook
from agentstate.hook.recording import CALL_PATIENCE


def tell(hook: Hook) -> Contribution | None:
    """An agent's `branch` is kept current by others too, so `known_branch` is what it last saw."""
    store, caller = hook.store, hook.caller
    query = "SELECT known_worktree, known_branch FROM conversations WHERE key = ?"
    worktree, branch = store.row(query, caller.key) or (None, None)
    try:
        with store.batch(CALL_PATIENCE):
            place = {"known_worktree": caller.worktree, "known_branch": caller.branch}
            registry.update(store, caller.key, **place)
    except StoreBusyError:
        return None  # Its next step finds the same.
    if worktree is None or worktree != caller.worktree or top_of(worktree) != worktree:
        return None
    mover = load("agentstate.journal.commits:switcher")(store, worktree)
    if mover == caller.key:
        return None
    agent = registry.get(store, mover)
    who = registry.label(agent) if agent else "The user or a script"
    return Contribution(
        notice=f"{who} switched this checkout from {_named(branch)} to {_named(caller.branch)}."
        " Files may differ from what you read, and your next commit would go there."
    )


def _named(branch: str | None) -> str:
    return f"branch {one_line(branch, 100)}" if branch else "a detached HEAD"
