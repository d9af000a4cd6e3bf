"""How a client is given our hooks, and what can keep it from running them.

Each client's `setup` module implements `Setup`. No hook imports any of this.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from agentstate import clients

TIMEOUT = 30
"""Seconds. A hook ends within two, but the first one may have to wait for an upgrade."""


class Launch(NamedTuple):
    """How a client is to start the hook."""

    shell: str
    argv: tuple[str, ...] | None = None
    """The same with no shell. None for a file that may be committed, which can hold no path."""


class ClientFile(Protocol):
    """One of a client's settings files."""

    path: str
    data: dict[str, Any]

    def table(self, key: str) -> dict[str, Any]: ...

    def our_hooks(self) -> list[tuple[str, dict[str, Any]]]: ...


@dataclass(frozen=True)
class Problem:
    """What one of doctor's checks found."""

    problem: str
    remedy: str
    fix: Callable[[], str] | None = field(default=None, compare=False)
    """A repair that is safe to make unasked. It returns what it did."""


class Setup(Protocol):
    """Methods that take `files` get the client's own, with the one that wins last."""

    scopes: tuple[str, ...] = ("user", "project")
    has_manifesto: bool = False
    """Whether a user's install keeps the manifesto in the client's `CLAUDE.md`."""
    note: str = ""
    """What the user must still do before the hooks run, if anything."""

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        """The JSON file that holds the client's hooks."""

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
        """Our group in that file for each of the client's own events that needs one.

        `extra` has the seconds that users' handlers may take, by our event names.
        """

    def problems(self, files: Sequence[ClientFile]) -> Iterator[Problem]:
        """The client's own doctor checks."""
        return iter(())

    def variables(self, file: ClientFile) -> dict[str, str]:
        """What a settings file adds to the environment of hooks."""
        return {}

    def plugins(self, files: Sequence[ClientFile]) -> dict[str, str]:
        """The enabled plugins' full names, by their short ones in lower case."""
        return {}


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
