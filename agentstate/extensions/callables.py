"""Calling a user's Python function in this process."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from agentstate.base.log import describe
from agentstate.base.text import one_line
from agentstate.events import Event
from agentstate.extensions.declared import Declared
from agentstate.extensions.result import Broken, Result, checked


def call(handler: Declared, event: Event) -> Result | None:
    try:
        with _prints_to_stderr():
            result = handler.argument(event)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001 - the boundary round a user's code.
        raise Broken(f"raised {one_line(describe(error), 300)}") from None
    if result is None:
        return None
    if not isinstance(result, Result):
        raise Broken(f"returned a {type(result).__name__}, not a Result or None")
    return checked(result.as_dict(), handler.kind)


class _Switch:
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
        if not isinstance(sys.stdout, _Switch):
            sys.stdout = _Switch(sys.stdout)
        _calling.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _calling.remove(threading.get_ident())
            if not _calling and isinstance(sys.stdout, _Switch):
                sys.stdout = sys.stdout.stdout
