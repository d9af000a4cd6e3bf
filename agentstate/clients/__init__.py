"""Each client's payloads, replies and files. Each subpackage implements `events.Client`."""

from __future__ import annotations

from agentstate.base.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Client

NAMES = ("claude", "codex", "gemini", "copilot", "opencode")


def load(name: str) -> Client:
    """Only the client that is asked for is imported."""
    client: Client
    match name:
        case "claude":
            from agentstate.clients import claude as client
        case "codex":
            from agentstate.clients import codex as client
        case "gemini":
            from agentstate.clients import gemini as client
        case "opencode":
            from agentstate.clients import opencode as client
        case "copilot":
            from agentstate.clients import copilot as client
        case "python":  # For `State.agent`. It has no hooks to install, so it is not in NAMES.
            from agentstate.clients import python as client
        case _:
            raise InputError(f"unknown client {name[:40]!r}: use one of {', '.join(NAMES)}")
    return client


def session_variables() -> frozenset[str]:
    """The variables that mark a command as an agent's. This imports every client."""
    return frozenset(variable for name in NAMES for variable in load(name).SESSION_VARIABLES)
