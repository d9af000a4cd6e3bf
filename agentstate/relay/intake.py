"""Applying what the stream delivers, in one transaction with the note of how far we have read."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.text import one_line
from agentstate.broadcasts import addressing
from agentstate.broadcasts.audience import Addresses
from agentstate.relay import known, membership, mirroring, outbox, parts, records
from agentstate.relay.records import (
    BroadcastRecord,
    Ending,
    FleetRecord,
    Part,
    Presence,
    ReceiptRecord,
)
from agentstate.settings import Settings
from agentstate.store.connection import Store


class Message(NamedTuple):
    subject: str
    payload: bytes
    stored_at: float
    """By the server's clock."""


def apply(store: Store, settings: Settings, messages: Sequence[Message], now: float) -> list[str]:
    """Returns what was wrong with each bad record, unless it has been counted before."""
    faults = []
    with store.write():
        intake = Intake(store, settings, now)
        read_to = intake.this.read_to or 0.0
        for message in messages:
            try:
                intake.receive(records.decode(message.payload), message.stored_at)
            except InputError as error:
                if message.stored_at > read_to:
                    faults.append(one_line(f"{error} (on {message.subject})", 300))
        latest = max(message.stored_at for message in messages)
        membership.update(store, read_to=max(read_to, latest), contact_at=now)
        if faults:
            membership.count_skipped(store, faults)
    return faults


class Intake:
    """The records of one transaction."""

    def __init__(self, store: Store, settings: Settings, now: float) -> None:
        self.store, self.settings, self.now = store, settings, now
        self.this = membership.this_machine(store)

    @cached_property
    def _recipients(self) -> list[Addresses]:
        return addressing.running(self.store, self.settings)

    def receive(self, record: FleetRecord | None, stored_at: float) -> None:
        """Raises InputError, and then no entry, agent or receipt has changed."""
        if record is None or self._is_echo(record):
            return
        if not (isinstance(record, Ending) or known.is_news(self.store, record)):
            return
        record, sent_at = record.shifted(-self.this.skew), stored_at - self.this.skew
        if isinstance(record, Part):
            self.receive(self._assemble(record, sent_at), stored_at)
        elif isinstance(record, BroadcastRecord):
            self._broadcast(record, sent_at)
        else:
            known.note(self.store, record, sent_at)
            self._apply(record)

    def release(self, name: str) -> None:
        """Apply the records that were waiting for this one."""
        for record in known.release(self.store, name):
            self._apply(record)

    def _is_echo(self, record: FleetRecord) -> bool:
        """A record of ours is news only if this home was since restored from a backup."""
        if record.machine != self.this.machine:
            return False
        return record.version <= self.this.version or isinstance(record, Presence | ReceiptRecord)

    def _assemble(self, part: Part, sent_at: float) -> FleetRecord | None:
        parts.check(part)
        whole = f"parts {part.of} {part.version}"
        known.note(self.store, part, sent_at)
        known.park(self.store, part, whole)
        if known.count_parked(self.store, whole) < part.count:
            return None
        gathered = known.release(self.store, whole)
        return parts.join([each for each in gathered if isinstance(each, Part)])

    def _broadcast(self, record: BroadcastRecord, sent_at: float) -> None:
        if not known.has(self.store, f"ending {record.id}"):
            outbox.queue_missed_ending(self.store, record.id, self.now)
        if not mirroring.save(self.store, record, is_own=record.machine == self.this.machine):
            return
        known.note(self.store, record, sent_at)
        self.release(record.name)
        if known.has(self.store, f"ending {record.id}"):  # It may have ended and been pruned.
            self._apply(record.ending_of(record.id))
        # Before its forerunners end, so that whoever read the same words is not told again.
        mirroring.address(self.store, record, self._recipients, self.now)
        for entry_id in record.replaces:
            if not known.has(self.store, f"ending {entry_id}"):
                known.note(self.store, ending := record.ending_of(entry_id), sent_at)
                self._apply(ending)
        mirroring.settle_key(self.store, record, self.now)

    def _apply(self, record: FleetRecord) -> None:
        if isinstance(record, Ending) and not mirroring.end(self.store, record, self.now):
            known.park(self.store, record, f"broadcast {record.id}")
        elif isinstance(record, Presence) and not self._runs_here(record.about):
            registry.save(self.store, record.as_agent())
            self.release(record.name)
        elif isinstance(record, ReceiptRecord) and not self._runs_here(record.agent):
            self._receipt(record)

    def _runs_here(self, key: str) -> bool:
        query = "SELECT 1 FROM conversations WHERE key = ? AND host IS NULL"
        return bool(self.store.value(query, key))

    def _receipt(self, record: ReceiptRecord) -> None:
        store, pair = self.store, (record.agent, record.id)
        is_local = store.value("SELECT local FROM broadcasts WHERE id = ?", record.id)
        if is_local is None:
            known.park(store, record, f"broadcast {record.id}")
        elif not store.value("SELECT 1 FROM conversations WHERE key = ?", record.agent):
            known.park(store, record, f"agent {record.agent}")
        elif record.state == "unmeant":
            store.execute("DELETE FROM deliveries WHERE agent = ? AND broadcast = ?", *pair)
        elif not is_local:
            store.execute(
                "INSERT INTO deliveries (agent, broadcast, state, sent_at, acked_at)"
                " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (agent, broadcast)"
                " DO UPDATE SET state = ?3, sent_at = ?4, acked_at = ?5",
                *(*pair, record.state, record.sent_at, record.acked_at),
            )
