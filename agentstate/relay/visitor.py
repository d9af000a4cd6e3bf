"""A short visit to the server, by a command that is not part of the fleet.

A visitor sends no heartbeat and no agent, so no machine learns of it. What it reads goes into a
scratch database, which is deleted when it leaves.
"""

import asyncio
import itertools
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from tempfile import TemporaryDirectory

from agentstate.base.errors import InputError
from agentstate.broadcasts import messages, publishing
from agentstate.broadcasts.drafts import Sender
from agentstate.relay import endpoint, membership, outbox, records, status, stream
from agentstate.relay.session import Follower, together
from agentstate.relay.stream import LinkError, RefusedError, StalledError
from agentstate.settings import Settings
from agentstate.store.connection import Store

_ELECTION = 20.0
"""How long a server that is up, but whose stream is not, is given."""
_POLL = 0.2
_MESSAGES = ("ending", "part", "broadcast")


def publish(home: Store, settings: Settings, broadcast_id: str) -> bool:
    unsigned = {"machine": "", "host": "", "version": 0}
    if not (found := outbox.broadcast_record(home, broadcast_id, unsigned)):
        return False

    async def send(visit: _Visit) -> None:
        await visit.read(*(_MESSAGES if found.key else ("heartbeat",)))
        store, now = visit.store, time.time()
        earlier = store.column(
            "SELECT id FROM broadcasts WHERE sender = ? AND key = ? AND channel IS ? AND id != ?"
            " AND live_until > ?5 AND (?6 IS NULL OR starts_at > ?5) ORDER BY created_at DESC",
            found.sender,
            found.key,
            found.channel,
            found.id,
            now,
            found.starts_at,
        )
        record = replace(
            found, **outbox.sign(store, now), replaces=tuple(earlier[: outbox.MOST_REPLACED])
        )
        shifted = record.shifted(status.this_machine(store).skew)
        await visit.stream.publish(outbox.messages_of(store, shifted, visit.stream.limit))
        for each in earlier:
            messages.withdraw(store, each, "replaced", now)
        await visit.flush()

    with _visiting(settings, send):
        return True


def retract(
    settings: Settings, sender: Sender, broadcast_id: str | None, key: str | None, wake: bool
) -> list[str]:
    ended: list[str] = []

    async def send(visit: _Visit) -> None:
        await visit.read(*_MESSAGES)
        store, now = visit.store, time.time()
        keyed = messages.select(store, "live_until > ? AND key = ?", now, key)
        wanted = [each.id for each in keyed if publishing.is_from(store, each.id, sender)]
        with suppress(InputError):  # The caller says that there is no such id.
            wanted += [messages.get(store, broadcast_id).id] if broadcast_id else []
        ended.extend(
            each for each in wanted if publishing.retract(store, each, sender, now, wake=wake)
        )
        await visit.flush()

    with _visiting(settings, send):
        return ended


@contextmanager
def mirror(settings: Settings, broadcast_id: str) -> Iterator[Store]:
    async def follow(visit: _Visit) -> None:
        receipts = records.receipts_subject(None, broadcast_id)
        async with (
            visit.stream.read(records.SHARED, None) as shared,
            visit.stream.read(receipts, None) as reported,
        ):
            visit.adjust_clock(shared.skew)
            await visit.catch_up(shared)
            await visit.catch_up(reported)
            await together(visit.follow(shared), visit.follow(reported), visit.keep_fresh())

    with _visiting(settings, follow) as home, Store(home) as store:
        yield store


class _Visit(Follower):
    def __init__(self, home: str, settings: Settings) -> None:
        super().__init__(Store(home), settings, lambda _: None)
        self.endpoints = endpoint.configured(settings)
        self.is_ready, self.is_over = threading.Event(), threading.Event()

    async def run(self, task: "_Task") -> None:
        try:
            membership.join(self.store, self.settings.host_name)
            self.store.rows("PRAGMA synchronous = OFF")
            working = asyncio.create_task(self._try_each(task))
            while not (working.done() or self.is_over.is_set()):
                await asyncio.wait([working], timeout=_POLL)
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working
        finally:
            self.store.close()

    async def _try_each(self, task: "_Task") -> None:
        """Until it is ready, it gives up once no server is reachable or an election is overdue."""
        deadline, failures = time.monotonic() + _ELECTION, 0
        host, has_others = self.settings.host_name, len(self.endpoints) > 1
        for server in itertools.cycle(self.endpoints):
            try:
                async with stream.connect(server, host, has_others) as self.stream:
                    await self.stream.open()
                    await task(self)
                    return
            except LinkError as error:
                status.update(self.store, error=str(error))
                failures = 0 if isinstance(error, StalledError) else failures + 1
                is_hopeless = isinstance(error, RefusedError) or failures >= len(self.endpoints)
                if not self.is_ready.is_set() and (is_hopeless or time.monotonic() > deadline):
                    raise LinkError(f"cannot use {server.url}: {error}") from error
            await asyncio.sleep(_POLL)

    async def read(self, *kinds: str) -> None:
        for kind in kinds:
            async with self.stream.read(f"{records.SUBJECT_ROOT}.{kind}.*", None) as consumer:
                self.adjust_clock(consumer.skew)
                await self.catch_up(consumer)

    async def flush(self) -> None:
        while not outbox.is_empty(self.store, ["ending"]):
            await self.send(["ending"])

    async def keep_fresh(self) -> None:
        status.update(self.store, error=None)
        while True:
            membership.follow_heartbeats(self.store, self.settings, time.time())
            self.is_ready.set()
            await asyncio.sleep(1)


_Task = Callable[[_Visit], Awaitable[None]]


@contextmanager
def _visiting(settings: Settings, task: _Task) -> Iterator[str]:
    """Enters once the task is done or ready, with the scratch home. Leaving ends the visit.

    It has a thread of its own, since the caller may be running an event loop, or go on to poll.
    """
    with TemporaryDirectory(prefix="agentstate-") as home, ThreadPoolExecutor(1) as thread:
        visit = _Visit(home, settings)
        outcome = thread.submit(asyncio.run, visit.run(task))
        outcome.add_done_callback(lambda _: visit.is_ready.set())
        try:
            visit.is_ready.wait()
            if outcome.done():
                outcome.result()
            yield home
        finally:
            visit.is_over.set()
