"""Telling an agent that its work conflicts with another branch, or no longer does."""

from __future__ import annotations

from agentstate import config
from agentstate.branches import notices
from agentstate.hook.context import Hook
from agentstate.hook.table import branch_news


def tell(hook: Hook) -> None:
    tables = config.records(hook.settings, hook.caller.project, "overlaps")
    skipped = [glob for table in tables for glob in table["skip"]]
    with hook.store.write():  # Another of the agent's hooks may have told it meanwhile.
        notices.tell(hook.store, hook.caller, branch_news(hook), skipped, hook.now)
