"""`Runner`, for a hook of one's own that adds Python functions to agentstate's handlers."""

import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.base.startup import load_json
from agentstate.events import Event
from agentstate.extensions import config, declared
from agentstate.extensions.fields import Fields
from agentstate.extensions.result import Result
from agentstate.hook import script
from agentstate.hook.handle import handle
from agentstate.hook.handlers.extensions import as_handler
from agentstate.hook.pipeline import BUILT_IN


class Runner:
    """Everything that the installed hook does, plus the functions registered here.

    Any thread may call any method. An event keeps the handlers that it began with.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, client: str = "claude"
    ) -> None:
        """`home` defaults to `$AGENTSTATE_HOME`, or else `~/.agentstate`."""
        self._home = None if home is None else os.fspath(home)
        self._client = clients.load(client)
        self._handlers, self._lock = BUILT_IN, threading.Lock()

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
        with self._lock:
            if any(other.name == handler.name for other in self._handlers):
                raise InputError(
                    f"a handler is already named {handler.name!r}: choose another name"
                )
            handlers = (*self._handlers, as_handler(handler))
            self._handlers = tuple(sorted(handlers, key=lambda each: each.stage))

    def unregister(self, name: str) -> bool:
        """Remove a handler. Returns False if none has that name. The built-in ones stay."""
        with self._lock:
            before = self._handlers
            kept = (each for each in before if each.name != name.strip() or each in BUILT_IN)
            self._handlers = tuple(kept)
            return len(self._handlers) < len(before)

    def dispatch(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        """The client's reply to one payload; empty if there is nothing to say.

        Broadcasts in it count as sent, so the caller must pass it on. A reply cannot wake a
        session, so a wake-up is left for `main` or the installed hook.
        """
        invocation = script.invocation(self._client.NAME, payload, self._home)
        response = handle(invocation.replace(can_wake=False), self._handlers)
        response.finish()
        response.close()
        return dict(load_json(response.text or "{}"))

    def main(self) -> NoReturn:
        """Be the hook: answer the payload on stdin, and exit."""
        sys.exit(script.serve(self._client.NAME, self._handlers, self._home, exit=False))
