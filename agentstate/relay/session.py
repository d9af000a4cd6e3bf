"""What a relay does for as long as one connection lasts."""

import asyncio
import time
from collections.abc import Callable

from agentstate.api.desk import Desk
from agentstate.base.text import count
from agentstate.base.times import DAY, HOUR, span
from agentstate.hook import upkeep
from agentstate.relay import intake, liveness, membership, outbox, status
from agentstate.relay.stream import LinkError, Stream

_POLL = 0.02
_CHORES = 1.0
_SKEW_TOLERANCE = 2.0


class Session:
    def __init__(self, desk: Desk, stream: Stream, say: Callable[[str], None]) -> None:
        self.desk, self.store, self.stream, self.say = desk, desk.store, stream, say
        self._clock_base = time.time() - time.monotonic()

    async def start(self) -> None:
        """Read what was missed. Nothing is sent before, since it may undo what we would say."""
        this = membership.this_machine(self.store)
        read_to = this.read_to if this.stream == self.stream.created else None
        self._adjust_clock(await self.stream.follow(this.machine, read_to))
        membership.update(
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
            self._mind_clock()
            if faults := intake.apply(self.store, self.desk.settings, messages, time.time()):
                self.say(f"Skipped {count(len(faults), 'bad record')}: {faults[-1]}")

    async def _send(self) -> None:
        while True:
            if outbox.is_empty(self.store):
                await asyncio.sleep(_POLL)
                continue
            self._mind_clock()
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
                liveness.prune(self.store, pruned_at := now)
            upkeep.prune(self.store, self.desk.settings, now)
            self.desk.reap()
            await asyncio.sleep(status.HEARTBEAT)
            await self.stream.verify(heartbeat)

    async def _do_chores(self) -> None:
        """Keep receipts and presence fresh, which on one machine the command that asks would do."""
        present: list[str] = []
        while True:
            now, this = time.time(), membership.this_machine(self.store)
            self.desk.confirm()
            liveness.call_roll(self.store, self.desk.settings, now)
            peers = status.peers(self.store, this.machine, now)
            before, present = present, [peer.host for peer in peers if not peer.away]
            if present != before:
                self.say(f"Other machines: {', '.join(present) or 'none'}.")
                if this.host in present and this.host not in before:
                    self.say(f"Another is named {this.host} too; set AGENTSTATE_HOST on one.")
            await asyncio.sleep(_CHORES)

    def _mind_clock(self) -> None:
        """After a step of the clock the skew is wrong, until a new connection measures it."""
        if abs(time.time() - time.monotonic() - self._clock_base) > _SKEW_TOLERANCE:
            raise LinkError("this machine's clock has jumped")

    def _adjust_clock(self, measured: float | None) -> None:
        """Small differences are left alone, so that a fleet on NTP shows the same times."""
        skew = membership.this_machine(self.store).skew
        if measured is not None and abs(measured - skew) > _SKEW_TOLERANCE:
            skew = round(measured) if abs(measured) > _SKEW_TOLERANCE else 0
            membership.update(self.store, skew=skew)
            way = "behind" if skew > 0 else "ahead of"
            self.say(f"This clock is {span(abs(skew))} {way} the server's; times are corrected.")
