"""Telling an agent that its work conflicts with another branch, or no longer does."""

from __future__ import annotations

from agentstate import config
from agentstate.branches import notices
from agentstate.hook.context import Hook


def tell(hook: Hook) -> None:
    tables = config.records(hook.settings, hook.caller.project, "overlaps")
    skipped = [glob for table in tables for glob in table["skip"]]
    notices.tell(hook.store, hook.caller, skipped, hook.now)
