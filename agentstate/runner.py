"""`Runner`, for a hook of one's own that adds Python functions to agentstate's handlers."""

from __future__ import annotations

import os
import sys

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.base.startup import load_json
from agentstate.extensions import config, declared
from agentstate.extensions.fields import Fields
from agentstate.runtime import hook
from agentstate.runtime.extending import as_handler
from agentstate.runtime.home import Home
from agentstate.runtime.registry import Registry
from agentstate.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, NoReturn

    from agentstate.events import Event
    from agentstate.extensions.result import Result


class Runner:
    """Everything that the installed hook does, plus the functions registered here.

    Any thread may call any method. An event keeps the handlers that it began with.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, client: str = "claude"):
        """`home` defaults to `$AGENTSTATE_HOME`, or else `~/.agentstate`."""
        self._home = None if home is None else os.fspath(home)
        self._client = clients.load(client)
        self._registry = Registry()

    def register(
        self,
        name: str,
        function: Callable[[Event], Result | None],
        *,
        kind: str,
        events: str | Sequence[str],
        tools: str | Sequence[str] | None = None,
        files: str | Sequence[str] | None = None,
        agents: str | Sequence[str] | None = None,
        on_error: str | None = None,
        max_per_minute: int = 0,
    ) -> None:
        """Add a handler. The options are the keys of `[[handlers]]` in `config.toml`.

        Raises `InputError` if the name is taken, or the kind has no effect at one of the events.
        """
        options = {"name": name, "kind": kind, "events": events, "on_error": on_error}
        filters = {"tools": tools, "files": files, "agents": agents}
        fields = Fields({**options, **filters, "max_per_minute": max_per_minute})
        try:
            if not callable(function):
                raise InputError("its function cannot be called")
            handler = config.handler(fields, "python", declared.CALLABLE, function)
        except InputError as error:
            raise InputError(f"the handler {name!r} is refused: {error}") from None
        self._registry.add(as_handler(handler))

    def unregister(self, name: str) -> bool:
        """Remove a handler. Returns False if none has that name."""
        return self._registry.remove(name.strip())

    def dispatch(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        """The client's reply to one payload; empty if there is nothing to say.

        Broadcasts in it count as sent, so the caller must pass it on.
        """
        replies: list[str] = []
        with Home(Settings(self._home), for_hook=True) as home:
            if not home.settings.disabled:
                hook.answer(home, self._client, self._registry, dict(payload), replies.append)
        return dict(load_json(replies[0])) if replies else {}

    def main(self) -> NoReturn:
        """Be the hook: answer the payload on stdin, and exit."""
        # One stray line would void a deny, so stdout is put out of every handler's reach.
        stdout = os.dup(1)
        os.dup2(2, 1)
        payload = sys.stdin.buffer.read()
        sys.exit(hook.serve(self._client.NAME, payload, stdout, self._registry, self._home))
