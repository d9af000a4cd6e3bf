"""Doing database work away from the thread that draws."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from agentstate.base.errors import StoreError
from agentstate.runtime.desk import Desk
from agentstate.settings import Settings

T = TypeVar("T")


class Clerk:
    """A desk with a thread of its own, since a connection belongs to one thread."""

    def __init__(self, settings: Settings) -> None:
        self._desk = Desk(settings)
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def do(self, job: Callable[[Desk], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._run, job))

    def dismiss(self) -> None:
        self._thread.submit(self._desk.close)
        self._thread.shutdown(wait=False)

    def _run(self, job: Callable[[Desk], T]) -> T:
        try:
            return job(self._desk)
        except StoreError:
            self._desk.close()  # The next job opens the file anew, in case it has been mended.
            raise
