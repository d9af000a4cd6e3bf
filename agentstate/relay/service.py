"""The relay process: one for each home, connecting again until it is told to stop."""

import asyncio
import itertools
import os
import random
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from agentstate.api.desk import Desk
from agentstate.base.errors import AgentStateError, StoreError
from agentstate.base.ids import new_id
from agentstate.relay import liveness, membership, stream
from agentstate.relay.endpoint import Endpoint
from agentstate.relay.session import Session
from agentstate.store.connection import SCHEMA_VERSION

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0


def run(desk: Desk, endpoints: Sequence[Endpoint], say: Callable[[str], None]) -> None:
    """Returns on SIGINT or SIGTERM. The caller holds the home's relay lock."""
    membership.join(desk.store, desk.settings.host_name)
    membership.update(desk.store, server=endpoints[0].url, error="it is still connecting")
    # A power cut can then undo our last commits, which are only done again. Hooks wait less.
    desk.store.rows("PRAGMA synchronous = NORMAL")
    try:
        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(_Service(desk, endpoints, say).run())
    finally:
        with suppress(StoreError):
            liveness.suspend(desk.store, present=[])  # Nothing will keep them up to date.


class _Service:
    def __init__(
        self, desk: Desk, endpoints: Sequence[Endpoint], say: Callable[[str], None]
    ) -> None:
        self.desk, self.store, self.endpoints, self.say = desk, desk.store, endpoints, say
        self._has_connected = False
        self._pause = _FIRST_PAUSE
        self._said: dict[str, str] = {}

    async def run(self) -> None:
        tasks = [
            asyncio.create_task(self._stay_connected()),
            asyncio.create_task(self._mind_file()),
        ]
        with suppress(NotImplementedError):  # On Windows there is only Ctrl-C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, tasks[0].cancel)
        await asyncio.gather(*tasks)

    async def _stay_connected(self) -> None:
        for endpoint in itertools.cycle(self.endpoints):
            try:
                await self._serve(endpoint)
            except AgentStateError as error:
                self._note_failure(endpoint, error)
                # At the start someone is there to read the error. Later, the server may mend.
                if isinstance(error, stream.RefusedError) and not self._has_connected:
                    raise AgentStateError(f"cannot use {endpoint.url}: {error}") from error
                if self._said.get(endpoint.url) != str(error):
                    self._said[endpoint.url] = str(error)
                    self.say(f"Will try {endpoint.url} again: {error}")
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _serve(self, endpoint: Endpoint) -> None:
        host = self.desk.settings.host_name
        async with stream.connect(endpoint, host) as connection:
            membership.update(self.store, server=endpoint.url, error=None)
            session = Session(self.desk, connection, self.say)
            await session.start()
            self._has_connected, self._said = True, {}
            self.say(f"Connected to {endpoint.url} as {host}.")
            connected_at = time.monotonic()
            try:
                await session.run()
            finally:
                if time.monotonic() - connected_at > 1:  # Else the same fault may be met again.
                    self._pause = _FIRST_PAUSE

    def _note_failure(self, endpoint: Endpoint, error: AgentStateError) -> None:
        with suppress(StoreError), self.store.write():
            membership.update(self.store, server=endpoint.url, error=str(error))
            if isinstance(error, stream.ClonedError):
                membership.update(self.store, machine=new_id())
            liveness.call_roll(self.store, self.desk.settings, time.time())

    async def _mind_file(self) -> None:
        """Stop if the database is no longer the one that hooks use, or one that we understand."""
        opened = os.stat(self.store.path)
        while True:
            await asyncio.sleep(1)
            try:
                is_same = os.path.samestat(opened, os.stat(self.store.path))
            except FileNotFoundError:
                is_same = False
            with suppress(StoreError):
                is_same = is_same and self.store.value("PRAGMA user_version") == SCHEMA_VERSION
            if not is_same:
                raise StoreError(
                    f"{self.store.path} was replaced or upgraded; start the relay again"
                )
