"""What a relay does on a connection.

Broadcasts and endings have their own loops, out and in, which outlast trouble with the stream.
Everything else is started afresh whenever the stream stalls.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.ids import new_id
from agentstate.base.text import count
from agentstate.base.times import DAY, HOUR, span
from agentstate.hook import upkeep
from agentstate.relay import clearance, intake, membership, outbox, peers, records, status
from agentstate.relay.intake import Message
from agentstate.relay.stream import Consumer, LinkError, StalledError, Stream, skew
from agentstate.settings import Settings
from agentstate.store.connection import Store

_POLL = 0.02
_REPORT_POLL = 0.1
"""Reports wait longer than broadcasts, so that a receipt reserved and then sent travels once."""
_RETRY = 0.2
_CHORES = 1.0
_SKEW_TOLERANCE = 2.0
_LONGEST_STALL = 12.0
"""An election ends sooner than this, so a longer stall suggests that this server is cut off."""
_REPEAT_EVERY, _REPEAT_FOR, _REPEATED = 1.5, 9.0, 8

Log = Callable[[str], None]


async def together(*loops: Coroutine[Any, Any, None]) -> None:
    """Run the loops until one fails, and raise its error."""
    try:
        async with asyncio.TaskGroup() as group:
            for loop in loops:
                group.create_task(loop)
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None


class Follower:
    """Brings one database and the stream up to date with each other."""

    stream: Stream

    def __init__(self, store: Store, settings: Settings, say: Log) -> None:
        self.store, self.settings, self.say = store, settings, say
        self.clock_base: float | None = None
        """The wall clock less the monotonic one, when the skew was measured."""

    async def catch_up(self, consumer: Consumer, cursor: str | None = None) -> None:
        while consumer.is_behind:
            await self.receive(consumer, cursor)

    async def follow(self, consumer: Consumer, cursor: str | None = None) -> None:
        while True:
            await self.receive(consumer, cursor)

    async def receive(self, consumer: Consumer, cursor: str | None) -> None:
        async with consumer.batch() as messages:
            await self.apply(messages, cursor)

    async def apply(self, messages: Sequence[Message], cursor: str | None) -> None:
        unread = deque(messages)
        while unread:
            self.check_clock()
            started = time.monotonic()
            if faults := intake.apply(self.store, self.settings, unread, time.time(), cursor):
                self.say(f"Skipped {count(len(faults), 'bad record')}: {faults[-1]}")
            await _give_way(started)

    async def send(self, kinds: Sequence[str]) -> list[tuple[str, bytes]]:
        """Send one batch of the outbox, and return its messages."""
        self.check_clock()
        started = time.monotonic()
        batch = outbox.take(self.store, self.stream.limit, time.time(), kinds)
        await asyncio.gather(self.stream.publish(batch.messages), _give_way(started))
        outbox.mark_sent(self.store, batch)
        return batch.messages

    def check_clock(self) -> None:
        """After a step of the clock the skew is wrong, until a new connection measures it."""
        base = time.time() - time.monotonic()
        if self.clock_base is not None and abs(base - self.clock_base) > _SKEW_TOLERANCE:
            self.clock_base = None
            raise LinkError("this machine's clock has jumped")

    def adjust_clock(self, measured: float | None) -> None:
        """Small differences are left alone, so that a fleet on NTP shows the same times."""
        self.clock_base = time.time() - time.monotonic()
        before = status.this_machine(self.store).skew
        if measured is not None and abs(measured - before) > _SKEW_TOLERANCE:
            after = round(measured) if abs(measured) > _SKEW_TOLERANCE else 0
            status.update(self.store, skew=after)
            way = "behind" if after > 0 else "ahead of"
            self.say(f"This clock is {span(abs(after))} {way} the server's; times are corrected.")


async def _give_way(started: float) -> None:
    """Leave the write lock free for as long as it was held, so that hooks and commands get it."""
    await asyncio.sleep(min(time.monotonic() - started, 0.1))


class Session(Follower):
    synced_at: float | None = None
    """When it first caught up on its latest connection, by the monotonic clock."""

    async def run(self, stream: Stream, url: str) -> None:
        """Ends only by raising the first error that a new connection might cure."""
        self.stream, self.url, self._started_at = stream, url, time.monotonic()
        self._may_send, self._may_hear = asyncio.Event(), asyncio.Event()
        self._recent = deque[tuple[float, str, bytes]](maxlen=4 * _REPEATED)
        self.check_clock()
        if stream.is_cluster and self.synced_at and self.clock_base is not None:
            self._may_send.set()
            self._may_hear.set()
        await together(
            stream.watch(),
            self._hear_broadcasts(),
            self._send_broadcasts(),
            self._repeat(),
            self._do_chores(),
            self._stay_in_step(),
        )

    async def _stay_in_step(self) -> None:
        self._stalled_at: float | None = None
        while True:
            try:
                await self._sync()
            except StalledError as error:
                if self._stalled_at is None:
                    self._stalled_at = time.monotonic()
                    self.say(f"Waiting for the stream on {self.url}: {error}")
                elif time.monotonic() - self._stalled_at > _LONGEST_STALL:
                    raise
                status.update(self.store, server=self.url, error=str(error))
            await asyncio.sleep(_RETRY if self.stream.is_cluster else _CHORES)

    async def _sync(self) -> None:
        """Read what was missed before sending anything, since it may undo what we would say."""
        await self.stream.open()
        if status.this_machine(self.store).stream != self.stream.created:
            status.start_over(self.store, stream=self.stream.created)
        read_to = status.this_machine(self.store).read_to
        async with self.stream.read(records.SHARED, read_to) as consumer:
            self.adjust_clock(consumer.skew)
            self._may_hear.set()
            status.update(self.store, server=self.url, error=None, contact_at=time.time())
            await self.catch_up(consumer, "read_to")
            self._may_send.set()
            if (self.synced_at or 0) < self._started_at:
                self.synced_at = time.monotonic()
            await together(
                self.follow(consumer, "read_to"),
                self._beat(),
                self._send_reports(),
                self._follow_receipts(),
                self._fetch_receipts(),
            )

    def _announce(self) -> None:
        status.update(self.store, warning=self.stream.warning)
        self.say(f"Connected to {self.url} as {self.settings.host_name}.")
        if self.stream.warning:
            self.say(f"{self.stream.warning}.")

    async def _follow_receipts(self) -> None:
        """A small fleet shares every receipt. In a big one, each machine reads those of its own."""

        def wanted() -> str:
            is_small = peers.is_small_fleet(self.store)
            return records.receipts_subject(None if is_small else self.settings.host_name, None)

        while True:
            if (subject := wanted()) != status.this_machine(self.store).receipts:
                status.update(self.store, receipts=subject, receipts_read_to=None)
            read_to = status.this_machine(self.store).receipts_read_to
            async with self.stream.read(subject, read_to) as consumer:
                while subject == wanted():
                    await self.receive(consumer, "receipts_read_to")

    async def _fetch_receipts(self) -> None:
        """Follow the receipts of other machines' broadcasts, while someone here asks for them."""
        following: dict[str, asyncio.Task[None]] = {}
        peers.mark_fetched(self.store, None)
        async with asyncio.TaskGroup() as group:
            while True:
                wanted = peers.requested(self.store, time.time())
                for broadcast_id in following.keys() - wanted:
                    following.pop(broadcast_id).cancel()
                    peers.drop_request(self.store, broadcast_id)
                for broadcast_id in wanted - following.keys():
                    following[broadcast_id] = group.create_task(self._fetch(broadcast_id))
                await asyncio.sleep(_RETRY)

    async def _fetch(self, broadcast_id: str) -> None:
        async with self.stream.read(records.receipts_subject(None, broadcast_id), None) as consumer:
            await self.catch_up(consumer)
            peers.mark_fetched(self.store, broadcast_id)
            await self.follow(consumer)

    async def _hear_broadcasts(self) -> None:
        heard = await self.stream.listen()
        await self._may_hear.wait()
        while True:
            taken = [await heard.get(), *(heard.get_nowait() for _ in range(heard.qsize()))]
            now = time.time() + status.this_machine(self.store).skew
            await self.apply([Message(each.subject, each.data, now) for each in taken], None)

    async def _send_broadcasts(self) -> None:
        await self._may_send.wait()
        while True:
            try:
                sent = await self._send_next(outbox.URGENT, _POLL)
            except StalledError:
                await asyncio.sleep(_RETRY)
                continue
            heard = [each for each in sent if records.is_broadcast(each[0])][:_REPEATED]
            self._recent.extend((time.monotonic(), *each) for each in heard)

    async def _repeat(self) -> None:
        """A relay that is leaving a dead server hears nothing, and may then wait for a leader."""
        while self.stream.is_cluster:
            await asyncio.sleep(_REPEAT_EVERY)
            for sent_at, subject, payload in list(self._recent):
                if time.monotonic() - sent_at < _REPEAT_FOR:
                    await self.stream.repeat(subject, payload)

    async def _send_reports(self) -> None:
        while True:
            await self._send_next(outbox.REPORTS, _REPORT_POLL)

    async def _send_next(self, kinds: Sequence[str], poll: float) -> list[tuple[str, bytes]]:
        """Wait for changes of these kinds, and send one batch."""
        while outbox.is_empty(self.store, kinds):
            await asyncio.sleep(poll)
        return await self.send(kinds)

    async def _beat(self) -> None:
        repeated_at = pruned_at = float("-inf")
        is_first = True
        while True:
            now = time.time()
            heartbeat = outbox.heartbeat(self.store, now)
            await self.stream.publish(
                [(records.subject(heartbeat.name), records.encode(heartbeat))]
            )
            answered_at, self._stalled_at = time.time(), None
            status.update(self.store, contact_at=answered_at)
            # This follows the heartbeat, so that any later purge shows as a missing heartbeat.
            if abs(now - repeated_at) > DAY:
                outbox.queue_everything(self.store, repeated_at := now)
            if is_first:  # Only now is it known that records can be stored.
                self._announce()
                is_first = False
            if abs(now - pruned_at) > HOUR:
                membership.prune(self.store, pruned_at := now)
            upkeep.prune(self.store, self.settings, now)
            upkeep.reap(self.store, self.settings)
            await asyncio.sleep(status.HEARTBEAT)
            payload, stored_at = await self.stream.last(records.subject(heartbeat.name))
            self._check_not_copied(heartbeat, payload)
            self.check_clock()
            if payload == records.encode(heartbeat):
                self.adjust_clock(skew(now, answered_at, stored_at))

    def _check_not_copied(self, ours: records.Heartbeat, stored: bytes) -> None:
        """A later heartbeat under our id comes from a copy of this home."""
        with suppress(InputError):
            if (theirs := records.decode(stored)) and theirs.version > ours.version:
                status.start_over(self.store, machine=new_id())
                raise LinkError("a copy of this home runs a relay too, so this one takes a new id")

    async def _do_chores(self) -> None:
        """Keep receipts and presence fresh, which on one machine the command that asks would do."""
        await self._may_send.wait()
        present: list[str] = []
        outdated: set[str] = set()
        while True:
            now, this = time.time(), status.this_machine(self.store)
            upkeep.confirm(self.store)
            clearance.report(self.store, self.settings, now)
            membership.follow_heartbeats(self.store, self.settings, now)
            found = status.peers(self.store, this.machine, now)
            before, present = present, [peer.host for peer in found if not peer.away]
            if present != before:
                self.say(f"Other machines: {', '.join(present) or 'none'}.")
                if this.host in present and this.host not in before:
                    self.say(f"Another is named {this.host} too; set AGENTSTATE_HOST on one.")
            known, outdated = outdated, {each.host for each in found if each.outdated}
            for host in sorted(outdated - known):
                self.say(f"{host} runs an older agentstate, so messages may be missed: upgrade it.")
            await asyncio.sleep(_CHORES)
