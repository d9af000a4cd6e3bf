"""Moved to `broadcasts.deliveries`."""

from agentstate.broadcasts.deliveries import DUE

__all__ = ["DUE"]
