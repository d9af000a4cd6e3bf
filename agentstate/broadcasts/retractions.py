"""Moved to `publishing`."""

from agentstate.broadcasts.publishing import announce_retraction as announce

__all__ = ["announce"]
