"""Each client's payloads, replies and files. A module here implements `events.Client`."""

from __future__ import annotations

from agentstate.base.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from agentstate.events import Client, Roster
    from agentstate.store.connection import Store

NAMES = ("claude", "codex", "gemini")


def load(name: str) -> Client:
    if name not in NAMES:
        raise InputError(f"unknown client {name[:40]!r}: use one of {', '.join(NAMES)}")
    client: Client = __import__(f"{__name__}.{name}", fromlist=["NAME"])
    return client


def roster_here(environ: Mapping[str, str], store: Callable[[], Store]) -> Roster:
    """The roster of the client whose agent is running this command. The operator gets Claude's.

    `store` is called only if the environment does not settle the question.
    """
    from agentstate.clients import surroundings

    return surroundings.roster(environ, store)
