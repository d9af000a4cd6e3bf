"""Each client's payloads, replies and files. A module here implements `events.Client`."""

from __future__ import annotations

from agentstate.base.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Client

NAMES = ("claude", "codex", "gemini")


def load(name: str) -> Client:
    if name not in NAMES:
        raise InputError(f"unknown client {name[:40]!r}: use one of {', '.join(NAMES)}")
    client: Client = __import__(f"{__name__}.{name}", fromlist=["NAME"])
    return client
