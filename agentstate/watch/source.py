"""Reading the home for the screen: off its thread, and no more often than is cheap."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from agentstate.api import AgentProcess, Branch, Details, Snapshot, State
from agentstate.base.errors import AgentStateError
from agentstate.base.record import Record

T = TypeVar("T")


class View(Record):
    """All that is on the screen, apart from the selected agent's prompt."""

    snapshot: Snapshot
    details: Details | None
    branches: dict[str, Branch]
    """By worktree."""
    listening: list[AgentProcess]

    def ports(self, session_id: str, handle: str | None) -> list[int]:
        """A session's, with those that it opened before /clear or through a subagent."""
        own = (
            each
            for each in self.listening
            if each.agent == session_id or (handle and each.handle == handle and not each.orphan)
        )
        return sorted({port for each in own for port in each.ports})


async def once(job: Callable[[State], T]) -> T:
    """Use the database on another thread, so that waiting for its lock holds up no drawing."""

    def run() -> T:
        with State() as state:
            return job(state)

    return await asyncio.to_thread(run)


class Lane:
    """A thread that keeps its connection, for work that is repeated."""

    def __init__(self) -> None:
        self._thread, self._state = ThreadPoolExecutor(1), State(lazy=True)
        self.cost = 0.0
        """The seconds of CPU that the latest job took."""

    async def run(self, job: Callable[[State], T]) -> T:
        def timed() -> T:
            started = time.thread_time()
            try:
                return job(self._state)
            finally:
                self.cost = time.thread_time() - started

        return await asyncio.get_running_loop().run_in_executor(self._thread, timed)

    def close(self) -> None:
        self._thread.submit(self._state.close)
        self._thread.shutdown(wait=False)


async def repeat(
    job: Callable[[State], T], deliver: Callable[[T], object], interval: float, share: float
) -> None:
    """Run a job at each interval or, if that would take over this share of a core, less often."""
    lane, is_warm = Lane(), False
    try:
        while True:
            with suppress(AgentStateError):  # It is tried again, and the screen reports what lasts.
                deliver(await lane.run(job))
            await asyncio.sleep(max(interval, lane.cost / share * is_warm))
            is_warm = True  # The first run's cost is mostly that of imports.
    finally:
        lane.close()
