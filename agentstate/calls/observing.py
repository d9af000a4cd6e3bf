"""Which calls are really in progress. Esc, an approval and a killed client fire no hook."""

from __future__ import annotations

import os
import time

from agentstate.agents import liveness, registry
from agentstate.base.hints import Iterator, Sequence
from agentstate.calls import life, table
from agentstate.calls.table import Call
from agentstate.store.connection import Store

PROMPTS = "prompts"
"""The directory in the home where hooks listen for answers."""


def in_progress(store: Store, agent: str | None = None) -> list[Call]:
    """Oldest first, with those in the background. This writes nothing."""
    observed = _observed(store, table.unfinished(store, agent), time.time())
    return [call for call in observed if call.ended_at is None]


def settle(store: Store, now: float) -> None:
    """Store what has changed with no event."""
    calls = table.unfinished(store)
    if calls != list(_observed(store, calls, now)):
        with store.write():
            calls = table.unfinished(store)
            for before, call in zip(calls, _observed(store, calls, now), strict=True):
                if call != before:
                    table.update(store, call)
    _remove_dead_sockets(store)


def _remove_dead_sockets(store: Store) -> None:
    """A hook that was killed while it waited at a prompt leaves its socket behind."""
    try:
        with os.scandir(os.path.join(store.home, PROMPTS)) as found:
            sockets = list(found)
        waiting = store.column("SELECT prompt FROM tool_calls WHERE ended_at IS NULL")
        for each in sockets:
            if each.name not in waiting and not store.is_copy:
                os.unlink(each)
    except OSError:
        pass  # No hook has waited yet, or this one has just ended.


def abandon(store: Store, terminal: str, now: float) -> None:
    """End every call of a terminal that the operator says is gone."""
    for call in table.select(store, "ended_at IS NULL AND terminal = ?", terminal):
        table.update(store, life.ended(call, table.INTERRUPTED, now))


def _observed(store: Store, calls: Sequence[Call], now: float) -> Iterator[Call]:
    observer = liveness.Observer(store, now)
    for call in calls:
        if not call.task:
            agent = registry.get(store, call.agent)
            yield life.with_agent(call, agent and observer.current(agent), now)
        elif observer.is_open(call.terminal):
            yield call
        else:
            yield life.ended(call, table.INTERRUPTED, now)
