"""The relay process: one for each home, connecting again until it is told to stop."""

import asyncio
import itertools
import random
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from agentstate.base.errors import AgentStateError, StoreError
from agentstate.base.ids import new_id
from agentstate.base.text import count
from agentstate.base.times import DAY, HOUR, span
from agentstate.hook import upkeep
from agentstate.relay import intake, membership, outbox, status, stream
from agentstate.relay.endpoint import Endpoint
from agentstate.relay.stream import LinkError, Stream
from agentstate.settings import Settings
from agentstate.store.connection import Store

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_POLL = 0.02
_CHORES = 1.0
_SKEW_TOLERANCE = 2.0

Log = Callable[[str], None]


def serve(store: Store, settings: Settings, endpoints: Sequence[Endpoint], say: Log) -> None:
    """Returns on SIGINT or SIGTERM. The caller holds the home's relay lock."""
    membership.join(store, settings.host_name)
    status.update(store, server=endpoints[0].url, error="it is still connecting")
    # A power cut can then undo our last commits, which are only done again. Hooks wait less.
    store.rows("PRAGMA synchronous = NORMAL")
    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_Service(store, settings, endpoints, say).run())


class _Service:
    def __init__(
        self, store: Store, settings: Settings, endpoints: Sequence[Endpoint], say: Log
    ) -> None:
        self.store, self.settings, self.endpoints, self.say = store, settings, endpoints, say
        self._has_connected = False
        self._pause = _FIRST_PAUSE
        self._said: dict[str, str] = {}

    async def run(self) -> None:
        relaying = asyncio.create_task(self._stay_connected())
        with suppress(NotImplementedError):  # Windows has no such handlers.
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, relaying.cancel)
        while not relaying.done():
            if self.store.follow():
                # All at once, so that none of them goes on to use the new file.
                for task in asyncio.all_tasks() - {asyncio.current_task()}:
                    task.cancel()
                raise StoreError(
                    f"{self.store.path} was replaced or upgraded; start the relay again"
                )
            await asyncio.wait([relaying], timeout=1)
        with suppress(StoreError):
            membership.suspend(self.store, present=[])  # Nothing will keep them up to date.
        relaying.result()

    async def _stay_connected(self) -> None:
        for endpoint in itertools.cycle(self.endpoints):
            try:
                await self._serve(endpoint)
            except AgentStateError as error:
                self._note_failure(endpoint, error)
                # At the start someone is there to read the error. Later, the server may be fixed.
                if isinstance(error, stream.RefusedError) and not self._has_connected:
                    raise AgentStateError(f"cannot use {endpoint.url}: {error}") from error
                if self._said.get(endpoint.url) != str(error):
                    self._said[endpoint.url] = str(error)
                    self.say(f"Will try {endpoint.url} again: {error}")
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _serve(self, endpoint: Endpoint) -> None:
        host = self.settings.host_name
        async with stream.connect(endpoint, host) as connection:
            status.update(self.store, server=endpoint.url, error=None)
            session = Session(self.store, self.settings, connection, self.say)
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
            status.update(self.store, server=endpoint.url, error=str(error))
            if isinstance(error, stream.ClonedError):
                status.update(self.store, machine=new_id())
            membership.follow_heartbeats(self.store, self.settings, time.time())


class Session:
    """What a relay does for as long as one connection lasts."""

    def __init__(self, store: Store, settings: Settings, stream: Stream, say: Log) -> None:
        self.store, self.settings, self.stream, self.say = store, settings, stream, say
        self._clock_base = time.time() - time.monotonic()

    async def start(self) -> None:
        """Read what was missed. Nothing is sent before, since it may undo what we would say."""
        this = status.this_machine(self.store)
        read_to = this.read_to if this.stream == self.stream.created else None
        self._adjust_clock(await self.stream.follow(this.machine, read_to))
        status.update(
            self.store, stream=self.stream.created, read_to=read_to, contact_at=time.time()
        )
        while self.stream.is_behind:
            await self._receive_batch()

    async def run(self) -> None:
        """Ends only by raising the first error that any of its loops meets."""
        loops = (self._beat, self._receive, self._send, self._do_chores, self.stream.watch)
        try:
            async with asyncio.TaskGroup() as group:
                for loop in loops:
                    group.create_task(loop())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _receive(self) -> None:
        while True:
            await self._receive_batch()

    async def _receive_batch(self) -> None:
        async with self.stream.batch() as messages:
            if not messages:
                return
            self._check_clock()
            if faults := intake.apply(self.store, self.settings, messages, time.time()):
                self.say(f"Skipped {count(len(faults), 'bad record')}: {faults[-1]}")

    async def _send(self) -> None:
        while True:
            if outbox.is_empty(self.store):
                await asyncio.sleep(_POLL)
                continue
            self._check_clock()
            batch = outbox.take(self.store, self.stream.limit, time.time())
            await self.stream.publish(batch.messages)
            outbox.mark_sent(self.store, batch)

    async def _beat(self) -> None:
        repeated_at = pruned_at = float("-inf")
        while True:
            now = time.time()
            heartbeat = outbox.heartbeat(self.store, now)
            self._adjust_clock(await self.stream.beat(heartbeat))
            # After the heartbeat, whose absence is how a purge from now on will show.
            if abs(now - repeated_at) > DAY:
                outbox.queue_everything(self.store, repeated_at := now)
            if abs(now - pruned_at) > HOUR:
                membership.prune(self.store, pruned_at := now)
            upkeep.prune(self.store, self.settings, now)
            upkeep.reap(self.store, self.settings)
            await asyncio.sleep(status.HEARTBEAT)
            await self.stream.verify(heartbeat)

    async def _do_chores(self) -> None:
        """Keep receipts and presence fresh, which on one machine the command that asks would do."""
        present: list[str] = []
        while True:
            now, this = time.time(), status.this_machine(self.store)
            upkeep.confirm(self.store)
            membership.follow_heartbeats(self.store, self.settings, now)
            peers = status.peers(self.store, this.machine, now)
            before, present = present, [peer.host for peer in peers if not peer.away]
            if present != before:
                self.say(f"Other machines: {', '.join(present) or 'none'}.")
                if this.host in present and this.host not in before:
                    self.say(f"Another is named {this.host} too; set AGENTSTATE_HOST on one.")
            await asyncio.sleep(_CHORES)

    def _check_clock(self) -> None:
        """After a step of the clock the skew is wrong, until a new connection measures it."""
        if abs(time.time() - time.monotonic() - self._clock_base) > _SKEW_TOLERANCE:
            raise LinkError("this machine's clock has jumped")

    def _adjust_clock(self, measured: float | None) -> None:
        """Small differences are left alone, so that a fleet on NTP shows the same times."""
        skew = status.this_machine(self.store).skew
        if measured is not None and abs(measured - skew) > _SKEW_TOLERANCE:
            skew = round(measured) if abs(measured) > _SKEW_TOLERANCE else 0
            status.update(self.store, skew=skew)
            way = "behind" if skew > 0 else "ahead of"
            self.say(f"This clock is {span(abs(skew))} {way} the server's; times are corrected.")
