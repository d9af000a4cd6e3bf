"""Waiting until an entry has been read by everyone who could act against it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from agentstate.api.desk import Desk
from agentstate.delivery.receipts import READ, Receipt

_POLL = 0.25


@dataclass(frozen=True)
class Progress:
    done: int
    """Have read it, or have ended."""
    awaited: list[Receipt]
    idle: list[Receipt]
    """Have not read it, and will before they do anything."""


def watch_receipts(desk: Desk, entry_id: str, limit: float | None) -> Iterator[Progress]:
    """Progress until nobody is awaited, the entry can no longer reach them, or time is up."""
    started = time.monotonic()
    while True:
        receipts = desk.receipts(entry_id)
        unread = [each for each in receipts if each.agent.is_running and each.state not in READ]
        awaited = [each for each in unread if each.agent.status == "working"]
        idle = [each for each in unread if each.agent.status == "idle"]
        yield Progress(len(receipts) - len(unread), awaited, idle)
        if all(each.state in ("expired", "lost") for each in awaited):
            return
        if limit is not None and time.monotonic() - started >= limit:
            return
        time.sleep(_POLL)
