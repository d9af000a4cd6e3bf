"""Telling those who read a persistent entry that the operator has retracted it."""

from __future__ import annotations

from itertools import takewhile

from agentstate.base.text import one_line
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing, messages, writing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.broadcasts.messages import Broadcast
    from agentstate.store.connection import Store

_ADDRESSED = (
    "SELECT agent FROM deliveries JOIN conversations ON key = agent"
    " WHERE broadcast = ? AND host IS NULL"
)
_READ = f"{_ADDRESSED} AND (sent_at NOT NULL OR state IN ('claimed', 'seen'))"


def announce(store: Store, entry: Broadcast, now: float) -> None:
    """An agent that missed a replacement still believes the last version that it read."""
    dealt_with: set[str] = set()
    for twin in addressing.twins_of(store, entry.id, now):  # It still says the same to them.
        dealt_with.update(store.column(_ADDRESSED, twin))
    for version in (entry.id, *_forerunners(store, entry.id)):
        if readers := set(store.column(_READ, version)) - dealt_with:
            _tell(store, sorted(readers), messages.get(store, version), now)
            dealt_with |= readers


def _forerunners(store: Store, entry_id: str) -> list[str]:
    """The unbroken line of replaced entries that led to this one, latest first."""
    earlier = store.rows(
        "SELECT old.id, old.withdrawn_as FROM broadcasts b JOIN broadcasts old USING (sender, key)"
        " WHERE b.id = ? AND old.key NOT NULL AND old.channel IS b.channel AND old.rowid < b.rowid"
        " ORDER BY old.rowid DESC",
        entry_id,
    )
    return [old for old, _ in takewhile(lambda row: row[1] == "replaced", earlier)]


def _tell(store: Store, readers: list[str], entry: Broadcast, now: float) -> None:
    if not entry.persistent or (entry.expires_at or now) < now:
        return
    text = (
        f"The operator retracted {entry.severity} entry {entry.id}, so it no longer applies:"
        f' "{one_line(entry.message, 120)}"'
    )
    # An idle agent may come back believing the entry for as long as it would have lasted.
    expires_at = max(entry.expires_at or now + 30 * DAY, now + DAY)
    # At the entry's severity it is read before the same words published anew, not after them.
    writing.notify(store, readers, text, expires_at, now, severity=entry.severity)
