"""One connection to NATS, and the stream on it. Nothing else here talks to the server.

The stream keeps only the latest record on each subject, so it is a table of the fleet's state and
a machine that was away reads what is true now, not each step on the way.
"""

import asyncio
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api

from agentstate.base.errors import AgentStateError
from agentstate.relay import membership, records
from agentstate.relay.endpoint import Endpoint
from agentstate.relay.intake import Message

NAME = "AGENTSTATE"
_BATCH = 64
_TIMEOUT = 10
_OVERLAP = 10.0
"""Seconds that are read again at each connection, since a cluster's clocks differ a little."""


class LinkError(AgentStateError):
    """The server cannot be used at present."""


class RefusedError(LinkError):
    """It answered, and will not do until someone changes a setting."""


class ClonedError(LinkError):
    """Another relay has taken our consumer, so its home is a copy of this one."""


@asynccontextmanager
async def connect(endpoint: Endpoint, host: str) -> AsyncIterator["Stream"]:
    """Raises LinkError for anything that goes wrong with the server, then or later."""
    client, closed, reported = Client(), asyncio.Event(), deque[Exception](maxlen=1)

    async def on_error(error: Exception) -> None:
        reported.append(error)

    async def on_close() -> None:
        closed.set()

    try:
        # The library must not reconnect: it would follow the cluster to servers that the user
        # never named, and skip the checks that each new connection needs.
        await client.connect(
            endpoint.url,
            name=f"agentstate on {host}",
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=_TIMEOUT,
            error_cb=on_error,
            closed_cb=on_close,
            **endpoint.options(),
        )
        stream = Stream(client, closed)
        await stream.open()
        yield stream
    except (nats.errors.Error, OSError) as error:
        is_vague = isinstance(error, nats.errors.NoServersError | TimeoutError)
        raise _explain(reported[0] if reported and is_vague else error) from error
    finally:
        with suppress(nats.errors.Error, OSError):
            await asyncio.wait_for(client.close(), 2)


def _explain(error: Exception) -> LinkError:
    words = str(error).removeprefix("nats: ").strip("' ")
    if "authorization violation" in words.lower():
        return RefusedError("it refused the login; check AGENTSTATE_RELAY_TOKEN or --creds")
    if "permissions violation" in words.lower():
        return RefusedError(f"{words}; allow {records.SUBJECT_ROOT}.>, $JS.> and _INBOX.>")
    if isinstance(error, ssl.SSLCertVerificationError):
        return RefusedError(
            f"its certificate is not trusted ({error.verify_message}); see --tls-ca"
        )
    if isinstance(error, ssl.SSLError) and "CERTIFICATE" in (error.reason or ""):
        return RefusedError("it wants a client certificate that it trusts; see --tls-cert")
    if isinstance(error, nats.errors.SecureConnWantedError):
        return RefusedError("it does not offer TLS; give it a certificate")
    if isinstance(error, nats.js.errors.APIError):
        if isinstance(error, nats.js.errors.ServiceUnavailableError) and not error.description:
            return RefusedError("JetStream is off; start nats-server with -js")
        return LinkError(f"JetStream says: {error.description}")
    if isinstance(error, nats.js.errors.NoStreamResponseError):
        return LinkError("the stream is gone")
    if isinstance(error, TimeoutError):
        return LinkError("it did not answer in time")
    if isinstance(error, ConnectionRefusedError):
        return LinkError("the connection was refused; is nats-server running there?")
    return LinkError(words or type(error).__name__)


class Stream:
    created: str
    """Tells this stream from an earlier one of the same name."""
    limit: int
    """The most bytes that a message may have."""

    def __init__(self, client: Client, closed: asyncio.Event) -> None:
        self._client, self._closed = client, closed
        self._js = client.jetstream(timeout=_TIMEOUT)
        self._unread: asyncio.Queue[Msg] = asyncio.Queue()
        self._inbox = client.new_inbox()

    async def open(self) -> None:
        """Create the stream unless there is one, whose settings are then left alone."""
        try:
            info = await self._js.stream_info(NAME)
        except nats.js.errors.NotFoundError:
            info = await self._js.add_stream(
                name=NAME,
                subjects=[f"{records.SUBJECT_ROOT}.>"],
                max_msgs_per_subject=1,
                max_age=membership.MEMORY,
            )
        self.created = str(info.created)
        self._backlog_end = info.state.last_seq
        limits = (self._client.max_payload, info.config.max_msg_size or -1)
        self.limit = min(limit for limit in limits if limit > 0)
        if self.limit < records.SMALLEST_LIMIT:
            raise RefusedError(
                f"its max_payload is too small; allow {records.SMALLEST_LIMIT} or more"
            )

    async def follow(self, machine: str, read_to: float | None) -> float | None:
        """Point this machine's durable consumer at what it has yet to read. Returns the skew.

        Our own note of the place is the one to trust, as it was committed with the records. It is a
        time and not a sequence number, which a server that lost its last writes would use again.
        """
        self._consumer = machine
        config = api.ConsumerConfig(
            durable_name=machine,
            deliver_subject=self._inbox,
            ack_policy=api.AckPolicy.ALL,
            max_ack_pending=_BATCH,
            inactive_threshold=membership.MEMORY,
        )
        if read_to:
            config.deliver_policy = api.DeliverPolicy.BY_START_TIME
            config.opt_start_time = datetime.fromtimestamp(read_to - _OVERLAP, UTC)
        with suppress(nats.js.errors.NotFoundError):
            await self._js.delete_consumer(NAME, machine)
        before = time.time()
        info = await self._js.add_consumer(NAME, config)
        skew = _skew(before, info.created)
        self.is_behind = bool(info.num_pending)
        await self._client.subscribe(self._inbox, cb=self._unread.put)
        return skew

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[list[Message]]:
        """The messages that have come, or none after a second. Leaving the block acknowledges."""
        taken = []
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                taken.append(await self._unread.get())
        taken += (self._unread.get_nowait() for _ in range(self._unread.qsize()))
        taken = [each for each in taken if each.reply]  # The rest are the server's status notes.
        yield [
            Message(each.subject, each.data, each.metadata.timestamp.timestamp()) for each in taken
        ]
        if taken:
            await taken[-1].ack()
            self.is_behind &= taken[-1].metadata.sequence.stream < self._backlog_end
        elif self.is_behind:  # The rest of the backlog may have been purged.
            info = await self._js.consumer_info(NAME, self._consumer)
            self.is_behind = bool(info.num_ack_pending)

    async def publish(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Returns once the server has stored them all."""
        sends = (self._js.publish(subject, payload, stream=NAME) for subject, payload in messages)
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def beat(self, heartbeat: records.Heartbeat) -> float | None:
        """Publish a heartbeat. Returns the skew."""
        subject, before = records.subject(heartbeat.name), time.time()
        await self.publish([(subject, records.encode(heartbeat))])
        stored = await self._js.get_last_msg(NAME, subject)
        return _skew(before, stored.time)

    async def verify(self, last: records.Heartbeat) -> None:
        """Raises LinkError unless the stream and our consumer are as we left them."""
        try:
            await self._js.get_last_msg(NAME, records.subject(last.name))
            info = await self._js.consumer_info(NAME, self._consumer)
        except nats.js.errors.NotFoundError:
            raise LinkError("the stream was purged, or it or our consumer was deleted") from None
        if info.config.deliver_subject != self._inbox:
            raise ClonedError("a copy of this home runs a relay too, so this one takes a new id")

    async def watch(self) -> None:
        """Raises LinkError as soon as the connection closes."""
        await self._closed.wait()
        raise LinkError("the connection was lost")


def _skew(asked_at: float, server_time: datetime | None) -> float | None:
    """The server's clock less ours, or None if its answer was too slow to tell."""
    answered_at = time.time()
    if server_time is None or not 0 <= answered_at - asked_at < 2:
        return None
    return server_time.timestamp() - (asked_at + answered_at) / 2
