"""The locks that keep two looks at one checkout apart, and every look apart from tidying."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentstate.base.errors import StoreBusyError
from agentstate.base.files import give_to_owner, make_directory
from agentstate.journal import queue
from agentstate.store.connection import Store

_POLL = 0.002


@contextmanager
def _held(path: str, kind: int, patience: float) -> Iterator[None]:
    make_directory(os.path.dirname(path))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        give_to_owner(path)
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise StoreBusyError("another process is still reading the checkout") from None
                time.sleep(_POLL)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def checkout(store: Store, top: str, patience: float) -> Iterator[None]:
    """A copy of the database needs no lock, since nothing that is done to it lasts."""
    if store.is_copy:
        yield
        return
    name = os.path.basename(queue.folder(store.home, top))
    with (
        _held(os.path.join(store.home, "journal", "locks", name), fcntl.LOCK_EX, patience),
        _held(os.path.join(store.home, "journal", "lock"), fcntl.LOCK_SH, patience),
    ):
        yield


@contextmanager
def everything(store: Store, patience: float) -> Iterator[None]:
    with _held(os.path.join(store.home, "journal", "lock"), fcntl.LOCK_EX, patience):
        yield
