"""The relay process: one for each home, connecting again until it is told to stop."""

import asyncio
import itertools
import random
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from agentstate.base.errors import AgentStateError, StoreError
from agentstate.relay import membership, status, stream
from agentstate.relay.endpoint import Endpoint
from agentstate.relay.session import Log, Session
from agentstate.settings import Settings
from agentstate.store.connection import Store

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_STEADY = 60.0


class Relay:
    def __init__(
        self, store: Store, settings: Settings, endpoints: Sequence[Endpoint], say: Log
    ) -> None:
        self.store, self.settings, self.endpoints, self.say = store, settings, endpoints, say
        self._session = Session(store, settings, say)
        self._pause, self._timeout = _FIRST_PAUSE, stream.CLUSTER_TIMEOUT
        self._said: dict[str, str] = {}

    def serve(self) -> None:
        """Returns on SIGINT or SIGTERM. The caller holds the home's relay lock."""
        membership.join(self.store, self.settings.host_name)
        status.update(self.store, server=self.endpoints[0].url, error="it is still connecting")
        # A power cut can then undo our last commits, which are only done again. Hooks wait less.
        self.store.rows("PRAGMA synchronous = NORMAL")
        self.store.pin("start the relay again")
        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(self._run())

    async def _run(self) -> None:
        relaying = asyncio.create_task(self._stay_connected())
        with suppress(NotImplementedError):  # Windows has no such handlers.
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, relaying.cancel)
        while not relaying.done():
            self.store.follow()
            self.store.open()  # Raises once the file has been replaced.
            await asyncio.wait([relaying], timeout=1)
        with suppress(StoreError):
            membership.suspend(self.store, present=[])  # Nothing will keep them up to date.
        relaying.result()

    async def _stay_connected(self) -> None:
        host, has_others = self.settings.host_name, len(self.endpoints) > 1
        for endpoint in itertools.cycle(self.endpoints):
            started = time.monotonic()
            try:
                async with stream.connect(endpoint, host, has_others, self._timeout) as connection:
                    await self._session.run(connection, endpoint.url)
            except AgentStateError as error:
                self._adapt(error, started)
                self._report(endpoint, error)
            # Another server may be well, so the long pause comes once in each round.
            if endpoint is self.endpoints[-1] or self._pause == _FIRST_PAUSE:
                await asyncio.sleep(self._pause * random.uniform(0.5, 1))
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _adapt(self, error: AgentStateError, started: float) -> None:
        """Come back soon after a connection that worked, and give a slow cluster longer."""
        synced_at = self._session.synced_at or started
        worked_for = time.monotonic() - synced_at if synced_at > started else 0
        if worked_for:
            self._said = {}
        if worked_for > 1:  # Else the same fault may be met again.
            self._pause = _FIRST_PAUSE
        if worked_for > _STEADY:
            self._timeout = stream.CLUSTER_TIMEOUT
        elif time.monotonic() - started > self._timeout and not worked_for:
            self._timeout = min(self._timeout + 1, stream.TIMEOUT)

    def _report(self, endpoint: Endpoint, error: AgentStateError) -> None:
        with suppress(StoreError), self.store.write():
            status.update(self.store, server=endpoint.url, error=str(error))
            membership.follow_heartbeats(self.store, self.settings, time.time())
        # At the start someone is there to read the error. Later, the server may be fixed.
        if isinstance(error, stream.RefusedError) and self._session.synced_at is None:
            raise AgentStateError(f"cannot use {endpoint.url}: {error}") from error
        if self._said.get(endpoint.url) != str(error):
            self._said[endpoint.url] = str(error)
            self.say(f"Will try {endpoint.url} again: {error}")
