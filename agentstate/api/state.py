"""`State`, the public API."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

from agentstate.api.desk import Desk
from agentstate.base.errors import InputError
from agentstate.broadcasts import messages
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.publishing import Published
from agentstate.delivery import injections
from agentstate.delivery.receipts import Receipt
from agentstate.events import Agent
from agentstate.hook import upkeep
from agentstate.settings import Settings


class State:
    """One home's agents and broadcasts. Use one for each thread.

    Bad input raises `InputError` and stores nothing. A database that cannot be used raises
    `StoreError`. Both are an `AgentStateError`.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        """`home` defaults to `$AGENTSTATE_HOME`, or else `~/.agentstate`."""
        self._desk = Desk(Settings.of_process(None if home is None else os.fspath(home)))
        self._desk.store.open()

    def publish(
        self,
        message: str,
        *,
        severity: str = "info",
        ttl: str | float | None = None,
        channel: str | None = None,
        to: str | Iterable[str] | None = None,
        now: bool | None = None,
        again: bool = False,
        key: str | None = None,
        persistent: bool | None = None,
        source: str | None = None,
        hold: str | Iterable[str] = (),
        wake: bool = False,
        local: bool = False,
    ) -> Published:
        """Broadcast a message. It is on disk when this returns.

        The arguments are the options of `agentstate broadcast`. `ttl` is seconds, a duration such
        as "15m", or "never". None means the default.
        """
        targets = [] if to is None else [to] if isinstance(to, str) else list(to)
        if to is not None and not targets:
            raise InputError("`to` is empty: name a target, or leave it out for the default")
        return self._desk.publish(
            message,
            severity=severity,
            ttl=ttl,
            channel=channel,
            to=targets,
            now=now,
            again=again,
            key=key,
            persistent=persistent,
            source=source,
            hold=[hold] if isinstance(hold, str) else hold,
            wake=wake,
            local=local,
        )

    def sync(self, channel: str, entries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Make these the channel's feed, so that agents read only what is new or has changed.

        Each entry has `content` and an `id` or a `title`, and may have `severity`, `priority`,
        `ttl` and `to`. What an earlier call gave and this one does not is withdrawn. Returns what
        `agentstate brain sync --json` prints.
        """
        from agentstate.brain import syncing  # Slow to import, and most callers never sync.

        store, settings = self._desk.store, self._desk.settings
        outcome = syncing.sync_entries(store, settings, channel, entries)
        upkeep.prune(store, settings, time.time())
        return outcome.as_dict()

    def retract(self, entry_id: str) -> bool:
        """End an entry. Returns False if it had already ended."""
        return self._desk.retract(entry_id)

    def entries(self, channel: str | None = None) -> list[Broadcast]:
        """The live entries, in the order of delivery."""
        return messages.live(self._desk.store, time.time(), channel)

    def entry(self, entry_id: str) -> Broadcast:
        """One entry, live or not."""
        return messages.get(self._desk.store, entry_id)

    def receipts(self, entry_id: str) -> list[Receipt]:
        """How far an entry has got with each agent that it is meant for."""
        return self._desk.receipts(entry_id)

    def ack(self, token: str) -> list[str]:
        """Acknowledge an injection for its recipient. Returns the ids of the entries in it."""
        return injections.acknowledge(self._desk.store, token, time.time())

    def agents(self, *, ended: bool = False) -> list[Agent]:
        """The running agents or, with `ended`, every one on record."""
        return self._desk.agents(ended=ended)

    def close(self) -> None:
        self._desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
