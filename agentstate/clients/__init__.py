"""Each client's payloads, replies and files. Each subpackage implements `events.Client`."""

from __future__ import annotations

from agentstate.base import lazy
from agentstate.base.errors import InputError
from agentstate.events import Client, Hint, Transcripts

NAMES = ("claude", "codex", "gemini", "copilot", "opencode")


def load(name: str) -> Client:
    """Only the client that is asked for is imported."""
    if name not in (*NAMES, "python"):  # `State.agent` uses this one, which installs no hooks.
        raise InputError(f"unknown client {name[:40]!r}: use one of {', '.join(NAMES)}")
    client: Client = lazy.load(f"agentstate.clients:{name}")
    return client


def transcripts_of(name: str) -> Transcripts:
    """The reader of a client's transcripts, which most hooks never need."""
    reader: Transcripts = lazy.load(f"agentstate.clients.{name}:transcripts")
    return reader


def hint_of(name: str, path: str | None, session_id: str) -> Hint:
    """What a client's own files show, where no hook fires: Esc, an approval, a compaction, /rename.

    No hook's contract covers those files. Without them, a change shows at the agent's next event.
    """
    if path is None:
        return Hint()
    hint: Hint = lazy.load(f"agentstate.clients.{name}.status:read")(path, session_id)
    return hint


def session_variables() -> frozenset[str]:
    """The variables that mark a command as an agent's. This imports every client."""
    return frozenset(variable for name in NAMES for variable in load(name).SESSION_VARIABLES)
