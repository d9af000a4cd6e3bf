"""`Runner`, for a hook of one's own that adds Python functions to agentstate's handlers."""

from __future__ import annotations

import os
import sys

from agentstate import clients
from agentstate.base import log
from agentstate.base.errors import InputError
from agentstate.base.record import freeze
from agentstate.base.startup import dump_json, load_json
from agentstate.extensions import config, declared
from agentstate.extensions.fields import Fields
from agentstate.runtime.dispatch import dispatch, finish
from agentstate.runtime.extending import as_handler
from agentstate.runtime.home import Home
from agentstate.runtime.hook import WAKE_STATUS
from agentstate.runtime.registry import Registry
from agentstate.runtime.run import Run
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
        replies: list[dict[str, Any]] = []
        self._answer(payload, lambda text: replies.append(load_json(text)))
        return replies[0] if replies else {}

    def main(self) -> NoReturn:
        """Be the hook: answer the payload on stdin, and exit."""
        # One stray line would void a deny, so stdout is put out of every handler's reach.
        stdout = os.dup(1)
        os.dup2(2, 1)

        def send(text: str) -> None:
            with open(stdout, "wb") as stream:
                stream.write(f"{text}\n".encode())

        wake = ""
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
            wake = self._answer(load_json(text), send) if text.strip() else ""
        except Exception as error:  # noqa: BLE001 - the one boundary of this entry point.
            log.record(Settings(self._home).home, "runner", error)
        sys.stderr.write(wake)
        sys.exit(WAKE_STATUS if wake else 0)

    def _answer(self, payload: Mapping[str, Any], send: Callable[[str], None]) -> str:
        """Send the reply, if there is one. Returns the text with which to wake the session."""
        settings = Settings(self._home)
        event = None if settings.disabled else self._client.parse(freeze(dict(payload)))
        if event is None:
            return ""
        with Home(settings, for_hook=True) as home:
            run = Run(home, self._client, event)
            reply = dispatch(run, self._registry)
            if output := self._client.render(run.event, reply):
                send(dump_json(output))
            finish(run)
        return reply.wake
