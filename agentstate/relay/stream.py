"""One connection to NATS, and the stream on it. Nothing else here talks to the server.

The stream keeps only the latest record on each subject, so it is a table of the fleet's state and
a machine that was away reads what is true now, not each step on the way.
"""

import asyncio
import json
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api

from agentstate.base.errors import AgentStateError
from agentstate.base.ids import new_id
from agentstate.relay import membership, records
from agentstate.relay.endpoint import Endpoint
from agentstate.relay.intake import Message

T = TypeVar("T")

NAME = "AGENTSTATE"
REPLICAS = 3
TIMEOUT = 10.0
CLUSTER_TIMEOUT = 2.0
"""A cluster drops requests while it elects a leader, so it is better to ask again than to wait."""
_BATCH = 64
_DIRECT_BACKLOG = 256
_SLOWEST_LINK = 50_000
"""The timeout of a big batch grows as if the link carried this many bytes a second."""
_OVERLAP = 10.0
"""Seconds that are read again at each connection, since a cluster's clocks differ a little."""


class LinkError(AgentStateError):
    """The server cannot be used at present."""


class RefusedError(LinkError):
    """It answered, and will not do until someone changes a setting."""


class StalledError(LinkError):
    """The connection is up, but the stream is not usable, as during a cluster's election."""


@asynccontextmanager
async def connect(
    endpoint: Endpoint, host: str, has_others: bool, timeout: float = CLUSTER_TIMEOUT
) -> AsyncIterator["Stream"]:
    """`has_others` says whether the user named more servers, and `timeout` is for a cluster."""
    stream = Stream()
    try:
        await stream.connect(endpoint, host, has_others, timeout)
        yield stream
    finally:
        with suppress(nats.errors.Error, OSError):
            await asyncio.wait_for(stream.client.close(), 0.5)


class Stream:
    """Its methods raise LinkError for anything that goes wrong with the server."""

    created: str
    """Tells this stream from an earlier one of the same name."""
    limit: int
    """The most bytes that a message may have."""
    warning: str | None = None
    """Why the stream would not survive the loss of a server."""

    def __init__(self) -> None:
        self.client, self._closed = Client(), asyncio.Event()
        self._reported = deque[Exception](maxlen=1)

    async def connect(
        self, endpoint: Endpoint, host: str, has_others: bool, timeout: float
    ) -> None:
        with self.explained():
            # The library must not reconnect: it would follow the cluster to servers that the user
            # never named, and skip the checks that each new connection needs.
            await self.client.connect(
                endpoint.url,
                name=f"agentstate on {host}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=timeout if has_others else TIMEOUT,  # type: ignore[arg-type]
                no_echo=True,
                error_cb=self._on_error,
                closed_cb=self._on_close,
                **endpoint.options(),
            )
        self.is_cluster = has_others or bool(self.client.discovered_servers)
        self.timeout = timeout if self.is_cluster else TIMEOUT
        self.js = self.client.jetstream(timeout=self.timeout)
        self.limit = self.client.max_payload

    async def _on_error(self, error: Exception) -> None:
        if f'subscription to "{records.BROADCASTS}"' not in str(error).lower():  # See `listen`.
            self._reported.append(error)

    async def _on_close(self) -> None:
        self._closed.set()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (nats.errors.Error, OSError) as error:
            is_vague = isinstance(error, nats.errors.NoServersError | TimeoutError)
            found = _explain(self._reported[0] if self._reported and is_vague else error)
            if self.client.is_connected and not isinstance(found, RefusedError):
                found = StalledError(str(found))
            raise found from error

    async def open(self) -> None:
        """Create the stream unless there is one. Only its number of replicas is ever changed."""
        with self.explained():
            try:
                info = await self._first_answer(lambda: self._request("INFO", {}))
            except nats.js.errors.NotFoundError:
                info = await self._create()
            if info.get("cluster", {}).get("name"):
                await self._replicate(info["config"])
        self.created = str(datetime.fromisoformat(info["created"]))
        limits = (self.client.max_payload, info["config"].get("max_msg_size", -1))
        self.limit = min(limit for limit in limits if limit > 0)
        if self.limit < records.SMALLEST_LIMIT:
            raise RefusedError(
                f"its max_payload is too small; allow {records.SMALLEST_LIMIT} or more"
            )

    async def _create(self) -> dict[str, Any]:
        config = {
            "name": NAME,
            "subjects": [f"{records.SUBJECT_ROOT}.>"],
            "max_msgs_per_subject": 1,
            "max_age": int(membership.MEMORY * 1e9),
        }
        for replicas in range(REPLICAS, 1, -1):
            with suppress(nats.js.errors.BadRequestError, nats.js.errors.ServerError):
                return await self._request("CREATE", {**config, "num_replicas": replicas})
        return await self._request("CREATE", config)

    async def _replicate(self, config: dict[str, Any]) -> None:
        self.warning = None
        if config["num_replicas"] < REPLICAS:
            try:
                await self._request("UPDATE", {**config, "num_replicas": REPLICAS})
            except (nats.js.errors.APIError, TimeoutError) as error:
                self._reported.clear()
                if config["num_replicas"] == 1:
                    self.warning = (
                        "The stream has one replica, so losing that server stops the fleet, and"
                        f" the relay could not add more ({_explain(error)})"
                    )

    async def _request(self, verb: str, body: dict[str, Any]) -> dict[str, Any]:
        """As plain JSON, so that an update keeps the settings that the library does not know."""
        try:
            reply = await self.client.request(
                f"$JS.API.STREAM.{verb}.{NAME}", json.dumps(body).encode(), self.timeout
            )
        except nats.errors.NoRespondersError:
            raise RefusedError("JetStream is off; start nats-server with -js") from None
        answer: dict[str, Any] = json.loads(reply.data)
        if "error" in answer:
            raise nats.js.errors.APIError.from_error(answer["error"])
        return answer

    @asynccontextmanager
    async def read(self, subject: str, read_to: float | None) -> AsyncIterator["Consumer"]:
        """Read what was stored on these subjects after `read_to`, and then what comes.

        Our own note of the place is the one to trust, as it was committed with the records. It is a
        time and not a sequence number, which a server that lost its last writes would use again.
        So the consumer holds nothing of value: it lives on one server, and needs no election.
        """
        with self.explained():
            info, measured = await self._first_answer(lambda: self._add_consumer(subject, read_to))
            consumer, inbox = Consumer(self, info, measured), info.config.deliver_subject or ""
            subscription = await self.client.subscribe(inbox, cb=consumer.unread.put)
        try:
            yield consumer
        finally:
            with suppress(nats.errors.Error, OSError):
                await subscription.unsubscribe()
                await self.client.publish(
                    f"$JS.API.CONSUMER.DELETE.{NAME}.{info.name}", reply=inbox
                )

    async def _add_consumer(
        self, subject: str, read_to: float | None
    ) -> tuple[api.ConsumerInfo, float | None]:
        """Also returns the skew. The server deletes a consumer that nobody reads."""
        config = api.ConsumerConfig(
            name=f"{new_id()}{new_id()}",
            filter_subject=subject,
            deliver_subject=self.client.new_inbox(),
            ack_policy=api.AckPolicy.ALL,
            max_ack_pending=_BATCH,
            idle_heartbeat=self.timeout / 2,
            inactive_threshold=TIMEOUT,
            num_replicas=1,
            mem_storage=True,
        )
        if read_to:
            config.deliver_policy = api.DeliverPolicy.BY_START_TIME
            config.opt_start_time = datetime.fromtimestamp(read_to - _OVERLAP, UTC)
        asked_at = time.time()
        info = await self.js.add_consumer(NAME, config)
        return info, skew(asked_at, time.time(), info.created)

    async def _first_answer(self, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """In a cluster, ask again while waiting: the request may have gone to a dead server."""
        attempts: list[asyncio.Task[T]] = []
        try:
            while True:
                attempts.append(asyncio.create_task(ask()))
                pause = self.timeout / 6 if self.is_cluster else None
                done, _ = await asyncio.wait(
                    attempts, timeout=pause, return_when=asyncio.FIRST_COMPLETED
                )
                if done:
                    return min(done, key=lambda each: each.exception() is not None).result()
        finally:
            for attempt in attempts:
                attempt.cancel()

    async def listen(self) -> asyncio.Queue[Msg]:
        """Broadcasts and endings as their senders publish them, before they are stored.

        They then wait for neither a backlog nor an election. Any that is missed here, as when the
        login may not subscribe, still comes through the stream.
        """
        heard = asyncio.Queue[Msg](_DIRECT_BACKLOG)

        async def hear(message: Msg) -> None:
            with suppress(asyncio.QueueFull):
                heard.put_nowait(message)

        with self.explained():
            await self.client.subscribe(records.BROADCASTS, cb=hear)
        return heard

    async def publish(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Returns once the server has stored them all."""
        timeout = self.timeout + sum(len(payload) for _, payload in messages) / _SLOWEST_LINK
        sends = (self.js.publish(*each, timeout, headers=self._id(*each)) for each in messages)
        with self.explained():
            for outcome in await asyncio.gather(*sends, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    async def repeat(self, subject: str, payload: bytes) -> None:
        """Publish a message again for those who `listen`. The stream knows it, and ignores it."""
        with self.explained():
            await self.client.publish(subject, payload, headers=self._id(subject, payload))

    def _id(self, subject: str, payload: bytes) -> dict[str, str] | None:
        if not (self.is_cluster and records.is_broadcast(subject)):
            return None
        return {"Nats-Msg-Id": sha256(payload).hexdigest()[:24]}

    async def last(self, subject: str) -> tuple[bytes, datetime | None]:
        """The record that is stored on a subject, and when it was."""
        with self.explained():
            try:
                stored = await self.js.get_last_msg(NAME, subject)
            except nats.js.errors.NotFoundError:
                raise StalledError("the stream was purged or deleted") from None
        return stored.data or b"", stored.time

    async def watch(self) -> None:
        """Raises LinkError when the connection closes, or the server stops answering on it."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), self.timeout / 2)
                raise LinkError("the connection was lost")
            if not await self._answers_ping():
                raise LinkError("it stopped answering")

    async def _answers_ping(self) -> bool:
        """Only time in which nothing arrives counts, and a pause of this process counts once."""
        ping, step, quiet = asyncio.create_task(self._ping()), self.timeout / 4, 0
        try:
            while quiet < 5 and not (ping.done() or self._closed.is_set()):
                received = self.client.stats["in_bytes"]
                await asyncio.wait([ping], timeout=step)
                quiet = quiet + 1 if self.client.stats["in_bytes"] == received else 0
        finally:
            ping.cancel()
        return quiet < 5

    async def _ping(self) -> None:
        with suppress(nats.errors.Error, OSError):
            await self.client.flush(timeout=600)


class Consumer:
    """Its messages come in order and with no gap, or it raises StalledError."""

    def __init__(self, stream: Stream, info: api.ConsumerInfo, skew: float | None) -> None:
        self.unread, self.skew, self.is_behind = asyncio.Queue[Msg](), skew, bool(info.num_pending)
        self._stream, self._info, self._delivered, self._quiet = stream, info, 0, 0

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[list[Message]]:
        """The messages that have come, or none after a while. Leaving the block acknowledges."""
        taken = []
        with suppress(TimeoutError):
            async with asyncio.timeout(self._stream.timeout / 4):
                taken.append(await self.unread.get())
        taken += (self.unread.get_nowait() for _ in range(self.unread.qsize()))
        self._quiet = 0 if taken else self._quiet + 1
        if self._quiet > 4:
            raise StalledError("the stream stopped delivering")
        stored = [each for each in taken if self._is_record(each)]
        yield [
            Message(each.subject, each.data, each.metadata.timestamp.timestamp()) for each in stored
        ]
        if stored:
            with self._stream.explained():
                await stored[-1].ack()
        if self.is_behind:
            self.is_behind = await self._has_more(stored[-1].metadata if stored else None)

    async def _has_more(self, last: Msg.Metadata | None) -> bool:
        """A server may still count as pending the records that were since overwritten."""
        if last:
            return bool(last.num_pending) and last.timestamp < (
                self._info.created or last.timestamp
            )
        with self._stream.explained():
            info = await self._stream.js.consumer_info(NAME, self._info.name)
        return bool(info.num_ack_pending)

    def _is_record(self, message: Msg) -> bool:
        """False for one of the server's signs of life, which says how many it has sent."""
        if message.reply:
            self._delivered += 1
            sent = message.metadata.sequence.consumer
        else:
            sent = int((message.headers or {}).get("Nats-Last-Consumer", -1))
        if sent != self._delivered:
            raise StalledError("the stream's delivery was interrupted")
        return bool(message.reply)


def skew(asked_at: float, answered_at: float, server_time: datetime | None) -> float | None:
    """The server's clock less ours, or None if its answer was too slow to tell."""
    if server_time is None or not 0 <= answered_at - asked_at < 2:
        return None
    return server_time.timestamp() - (asked_at + answered_at) / 2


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
        return LinkError(f"JetStream says: {error.description}")
    if isinstance(error, nats.js.errors.NoStreamResponseError):
        return LinkError("the stream is gone, or has no leader")
    if isinstance(error, TimeoutError):
        return LinkError("it did not answer in time")
    if isinstance(error, ConnectionRefusedError):
        return LinkError("the connection was refused; is nats-server running there?")
    return LinkError(words or type(error).__name__)
