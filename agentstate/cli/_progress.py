"""A line on the terminal for work that takes over a second."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from agentstate.base import progress

_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.1


@contextmanager
def working(text: str) -> Iterator[None]:
    """The line is gone when the block ends. Nothing inside may print or ask."""
    if not sys.stderr.isatty():
        yield
        return
    done, line = Event(), deque([text], maxlen=1)
    token = progress.listener.set(lambda step: line.append(f"{text}: {step}"))
    (thread := Thread(target=_show, args=(line, done))).start()
    try:
        yield
    finally:
        progress.listener.reset(token)
        done.set()
        thread.join()


def _show(line: deque[str], done: Event) -> None:
    if done.wait(_QUIET_SECONDS):
        return
    from rich.console import Console

    with Console(stderr=True).status(line[0]) as status:
        while not done.wait(_REDRAW_SECONDS):
            status.update(line[0])
