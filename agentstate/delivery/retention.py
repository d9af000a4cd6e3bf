"""Moved to `receipts`."""

from agentstate.delivery.receipts import prune

__all__ = ["prune"]
