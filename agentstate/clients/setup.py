"""How a client is given our hooks, and what can keep it from running them.

Each client's `setup` module implements `Setup`. No hook imports any of this.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from agentstate import clients

TIMEOUT = 30
"""Seconds. A hook ends within two, but the first one may have to wait for an upgrade."""


class Launch(NamedTuple):
    """How a client is to start the hook."""

    shell: str
    argv: tuple[str, ...] | None = None
    """The same with no shell. None for a file that may be committed, which can hold no path."""


class ClientFile(NamedTuple):
    """One of a client's settings files, as read."""

    path: str
    data: Mapping[str, Any]
    has_our_hooks: bool = False

    def table(self, key: str) -> Mapping[str, Any]:
        value = self.data.get(key)
        return value if isinstance(value, dict) else {}


class Obstacle(NamedTuple):
    """Something in a client's configuration that keeps our hooks from working."""

    problem: str
    remedy: str


class Setup(Protocol):
    """Methods that take `files` get the client's own, with the one that wins last."""

    scopes: tuple[str, ...] = ("user", "project")
    note: str = ""
    """What the user must still do before the hooks run, if anything."""

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        """The JSON file that holds the client's hooks."""

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
        """Our group in that file for each of the client's own events that needs one.

        `extra` has the seconds that users' handlers may take, by our event names.
        """

    def obstacles(self, files: Sequence[ClientFile]) -> Iterator[Obstacle]:
        """The client's own doctor checks."""
        return iter(())

    def variables(self, file: ClientFile) -> dict[str, str]:
        """What a settings file adds to the environment of hooks."""
        return {}

    def plugins(self, files: Sequence[ClientFile]) -> dict[str, str]:
        """The enabled plugins' full names, by their short ones in lower case."""
        return {}

    def instructions_path(self, environ: Mapping[str, str]) -> str | None:
        """The user's own file of standing instructions, if the manifesto is kept there."""
        return None


def load(name: str) -> Setup:
    # Imported here because each of them imports this module.
    from agentstate.clients.claude.setup import ClaudeSetup
    from agentstate.clients.codex.setup import CodexSetup
    from agentstate.clients.gemini.setup import GeminiSetup

    setups: dict[str, Setup] = {
        "claude": ClaudeSetup(),
        "codex": CodexSetup(),
        "gemini": GeminiSetup(),
    }
    return setups[clients.load(name).NAME]
