"""Moved to `messages`."""

from agentstate.broadcasts.messages import insert, options, update, withdraw

__all__ = ["insert", "options", "update", "withdraw"]
