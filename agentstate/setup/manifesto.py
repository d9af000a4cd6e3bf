"""Keeping the manifesto in the user's `CLAUDE.md`."""

from agentstate.settings import Settings


def install(settings: Settings, *, dry_run: bool) -> list[str]:
    """Returns what to tell the user, a line each."""
    return []


def uninstall(settings: Settings, *, dry_run: bool) -> list[str]:
    return []
