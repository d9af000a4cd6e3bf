"""`Runner`, for a hook of one's own that adds Python functions to agentstate's handlers."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn, TextIO

from agentstate import clients, config
from agentstate.base.errors import InputError
from agentstate.base.log import describe
from agentstate.base.startup import load_json
from agentstate.base.text import one_line
from agentstate.events import Event
from agentstate.extensions.declared import CALLABLE, Declared
from agentstate.extensions.result import Broken, Result, checked
from agentstate.hook import script, table
from agentstate.hook.handle import Invocation, handle
from agentstate.settings import Settings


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
        self._handlers: tuple[Declared, ...] = ()
        self._lock = threading.Lock()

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
        given = {**options, **filters, "max_per_minute": max_per_minute}
        try:
            if not callable(function):
                raise InputError("its function cannot be called")
            fields = config.validated(
                Settings.of_process(self._home).home, "FunctionOptions", given
            )
        except InputError as error:
            raise InputError(f"the handler {name!r} is refused: {error}") from None
        supervised = _supervised(function, fields["kind"])
        handler = Declared(source="python", action=CALLABLE, argument=supervised, **fields)
        with self._lock:
            if handler.name in (*table.NAMES, *(other.name for other in self._handlers)):
                raise InputError(
                    f"a handler is already named {handler.name!r}: choose another name"
                )
            self._handlers += (handler,)

    def unregister(self, name: str) -> bool:
        """Remove a handler. Returns False if none has that name. The built-in ones stay."""
        with self._lock:
            before = self._handlers
            self._handlers = tuple(each for each in before if each.name != name.strip())
            return len(self._handlers) < len(before)

    def dispatch(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        """The client's reply to one payload; empty if there is nothing to say.

        Broadcasts in it count as sent, so the caller must pass it on. A reply cannot wake a
        session, so a wake-up is left for `main` or the installed hook.
        """
        return reply_to(script.invocation(self._client.NAME, payload, self._home), self._handlers)

    def main(self) -> NoReturn:
        """Be the hook: answer the payload on stdin, and exit."""
        sys.exit(script.serve(self._client.NAME, self._handlers, self._home, exit=False))


def reply_to(invocation: Invocation, handlers: Sequence[Declared] = ()) -> dict[str, Any]:
    """A hook's whole run, for a caller that passes the reply on itself."""
    response = handle(invocation.replace(can_wake=False), handlers)
    response.finish()
    response.close()
    return dict(load_json(response.text or "{}"))


def _supervised(function: Callable[[Event], object], kind: str) -> Callable[[Event], Result | None]:
    """The function, with every failure and wrong answer of its own turned into `Broken`."""

    @wraps(function)
    def call(event: Event) -> Result | None:
        try:
            with _prints_to_stderr():
                result = function(event)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # noqa: BLE001 - the boundary round a user's code.
            raise Broken(f"raised {one_line(describe(error), 300)}") from None
        if result is None:
            return None
        if not isinstance(result, Result):
            raise Broken(f"returned a {type(result).__name__}, not a Result or None")
        return checked(result.as_dict(), kind)

    return call


class _ThreadStdout:
    """Stands in for stdout. `redirect_stdout` would also divert another thread's reply."""

    def __init__(self, stdout: TextIO) -> None:
        self.stdout = stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if threading.get_ident() in _calling else self.stdout, name)


_lock = threading.Lock()
_calling: list[int] = []


@contextmanager
def _prints_to_stderr() -> Iterator[None]:
    with _lock:
        if not isinstance(sys.stdout, _ThreadStdout):
            sys.stdout = _ThreadStdout(sys.stdout)
        _calling.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _calling.remove(threading.get_ident())
            if not _calling and isinstance(sys.stdout, _ThreadStdout):
                sys.stdout = sys.stdout.stdout
