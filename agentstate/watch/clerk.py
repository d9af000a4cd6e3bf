"""Doing database work away from the thread that draws."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from agentstate.api.desk import Desk
from agentstate.base.errors import StoreError
from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME

T = TypeVar("T")


class Clerk:
    """A desk with a thread of its own, since a connection belongs to one thread."""

    def __init__(self, settings: Settings) -> None:
        self._desk = Desk(settings)
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._inode: int | None = None

    async def do(self, job: Callable[[Desk], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._run, job))

    def dismiss(self) -> None:
        self._thread.submit(self._desk.close)
        self._thread.shutdown(wait=False)

    def _run(self, job: Callable[[Desk], T]) -> T:
        try:
            self._follow_replacement()
            return job(self._desk)
        except StoreError:
            self._desk.close()  # The next job opens the file anew, in case it has been mended.
            raise

    def _follow_replacement(self) -> None:
        """A file that was restored or deleted stays usable, but no hook reads it any more."""
        try:
            inode = os.stat(self._desk.settings.path(FILE_NAME)).st_ino
        except OSError:
            inode = None
        if inode != self._inode:
            self._desk.close()
            self._inode = inode
