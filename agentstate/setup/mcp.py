"""Registering the MCP server with Claude Code."""

from agentstate.settings import Settings
from agentstate.setup.installing import Place


def install(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    """Returns what to tell the user, a line each."""
    return []


def uninstall(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    return []
