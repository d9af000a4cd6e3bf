"""Applying what the stream delivers, in one transaction with the note of how far we have read."""

import time
from collections import deque
from functools import cached_property
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.text import one_line
from agentstate.base.times import HOUR
from agentstate.broadcasts import addressing, deliveries, messages, publishing
from agentstate.broadcasts.audience import AddressBook
from agentstate.broadcasts.drafts import MAX_LABEL, OPERATOR, Draft, Sender
from agentstate.extensions import notify
from agentstate.relay import outbox, peers, records, status, versions
from agentstate.relay.records import (
    BroadcastRecord,
    Clearance,
    Ending,
    FleetRecord,
    Part,
    Presence,
    ReceiptRecord,
)
from agentstate.settings import Settings
from agentstate.store.connection import Store

_SENDERS = {"operator": ("operator",), "agent": ("agent", "session"), "feed": ("feed",)}


class Message(NamedTuple):
    subject: str
    payload: bytes
    stored_at: float
    """By the server's clock."""


def apply(
    store: Store, settings: Settings, unread: deque[Message], now: float, cursor: str | None
) -> list[str]:
    """Take messages from `unread` for one short transaction.

    `cursor` is the column of `relay` that notes how far these have been read. Returns what was
    wrong with each bad record past it, so that none is counted twice.
    """
    faults = []
    with store.write():
        intake, deadline = Intake(store, settings, now), time.monotonic() + outbox.LONGEST_WRITE
        latest = read_to = (getattr(intake.this, cursor) or 0.0) if cursor else float("inf")
        while unread:
            message = unread.popleft()
            latest = max(latest, message.stored_at)
            try:
                intake.receive(records.decode(message.payload), message.stored_at)
            except InputError as error:
                if message.stored_at > read_to:
                    faults.append(one_line(f"{error} (on {message.subject})", 300))
            if time.monotonic() > deadline:
                break
        if cursor:
            status.update(store, **{cursor: latest}, contact_at=now)
        if faults:
            status.update(store, skipped=intake.this.skipped + len(faults), last_skipped=faults[-1])
    return faults


class Intake:
    """The records of one transaction."""

    def __init__(self, store: Store, settings: Settings, now: float) -> None:
        self.store, self.settings, self.now = store, settings, now
        self.this = status.this_machine(store)

    @cached_property
    def _book(self) -> AddressBook:
        return addressing.address_book(self.store, self.settings)

    def receive(self, record: FleetRecord | None, stored_at: float) -> None:
        """Raises InputError, and then no broadcast, agent or receipt has changed."""
        if record is None or self._is_echo(record):
            return
        if not (isinstance(record, Ending) or versions.is_newer(self.store, record)):
            return
        record, sent_at = record.shifted(-self.this.skew), stored_at - self.this.skew
        if isinstance(record, Part):
            self.receive(self._assemble(record, sent_at), stored_at)
        elif isinstance(record, BroadcastRecord):
            self._broadcast(record, sent_at)
        else:
            versions.note(self.store, record, sent_at)
            self._apply(record)

    def release(self, name: str) -> None:
        """Apply the records that were waiting for this one."""
        for record in versions.release(self.store, name):
            self._apply(record)

    def _is_echo(self, record: FleetRecord) -> bool:
        """A record of ours is news only if this home was since restored from a backup."""
        if record.machine != self.this.machine:
            return False
        is_report = isinstance(record, Presence | ReceiptRecord | Clearance)
        return is_report or record.version <= self.this.version

    def _assemble(self, part: Part, sent_at: float) -> FleetRecord | None:
        records.check_part(part)
        whole = f"parts {part.of} {part.version}"
        versions.note(self.store, part, sent_at)
        versions.park(self.store, part, whole)
        if versions.count_parked(self.store, whole) < part.count:
            return None
        gathered = versions.release(self.store, whole)
        return records.join([each for each in gathered if isinstance(each, Part)])

    def _broadcast(self, record: BroadcastRecord, sent_at: float) -> None:
        if not versions.has(self.store, f"ending {record.id}"):
            outbox.queue_missed_ending(self.store, record.id, self.now)
        is_new = not versions.has(self.store, record.name)
        if not _save(self.store, record, is_own=record.machine == self.this.machine):
            return
        versions.note(self.store, record, sent_at)
        self.release(record.name)
        if versions.has(self.store, f"ending {record.id}"):  # It may have ended and been pruned.
            self._apply(record.ending_of(record.id))
        # Before those that it replaces end, so that whoever read the same words is not told again.
        self._address(record)
        for broadcast_id in record.replaces:
            if not versions.has(self.store, f"ending {broadcast_id}"):
                versions.note(self.store, ending := record.ending_of(broadcast_id), sent_at)
                self._apply(ending)
        _settle_key(self.store, record, self.now)
        if is_new and "operator" in record.to:
            self._tell_person(record)

    def _address(self, record: BroadcastRecord) -> None:
        """`--again` resets receipts, but other machines' may already be for the new telling."""
        reported = self.store.rows(
            "SELECT agent, state, sent_at, acked_at FROM deliveries"
            " JOIN conversations ON key = agent WHERE broadcast = ?1 AND host NOT NULL"
            " AND (SELECT retold FROM broadcasts WHERE id = ?1) < ?2",
            record.id,
            record.retold,
        )
        publishing.address_relayed(self.store, self._book, record.id, record.retold, self.now)
        for key, *progress in reported:
            deliveries.save_reported(self.store, (key, record.id), *progress)

    def _tell_person(self, record: BroadcastRecord) -> None:
        """A reply is announced only where its question was put, and old news nowhere."""
        query = "SELECT origin IS NULL FROM broadcasts WHERE id = ?"
        if record.reply_to and not self.store.value(query, record.reply_to):
            return
        broadcast = messages.get(self.store, record.id)
        is_home = self.store.home == self.settings.home
        if is_home and broadcast.is_live(self.now) and record.created_at > self.now - HOUR:
            self.store.after_commit(lambda: notify.of_messages(self.settings, [broadcast]))

    def _apply(self, record: FleetRecord) -> None:
        if isinstance(record, Ending) and not _end(self.store, record, self.now):
            versions.park(self.store, record, f"broadcast {record.id}")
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
            versions.park(store, record, f"broadcast {record.id}")
        elif not store.value("SELECT 1 FROM conversations WHERE key = ?", record.agent):
            versions.park(store, record, f"agent {record.agent}")
        elif record.state == "unmeant":
            deliveries.remove(store, [pair])
        elif not is_local:
            deliveries.save_reported(store, pair, record.state, record.sent_at, record.acked_at)


def _save(store: Store, record: BroadcastRecord, *, is_own: bool) -> bool:
    """Insert a broadcast or bring it up to date. False if this machine has the say over it.

    A record of our own is one that a restore from backup made us forget. If the whole broadcast was
    forgotten it still gets an origin, since any peer can claim to be us.
    """
    draft = _draft(record)
    stored = store.row(
        "SELECT origin, local, content_hash, sender FROM broadcasts WHERE id = ?", record.id
    )
    if stored is None:
        messages.insert(store, draft, record.created_at, record.id)
        return True
    origin, is_local, content_hash, sender = stored
    if origin is None and (is_local or not is_own or peers.is_queued(store, record.id)):
        return False
    if (content_hash, sender) != (draft.content_hash, draft.sender.id):
        raise InputError(f"broadcast {record.id} is already known, with other words")
    changes = messages.options(draft)
    if origin is None:
        del changes["audience"]  # Ours has the paths that do not travel.
    else:
        changes["origin"] = record.host
    messages.update(store, record.id, **changes)
    return True


def _end(store: Store, record: Ending, now: float) -> bool:
    """Withdraw a broadcast. False if it has yet to arrive."""
    stored = store.row("SELECT local, withdrawn_at FROM broadcasts WHERE id = ?", record.id)
    if stored and not stored[0] and stored[1] is None:
        broadcast = messages.get(store, record.id)
        messages.withdraw(store, broadcast.id, record.how, record.ended_at)
        outbox.unqueue_ending(store, broadcast.id)  # The fleet has it already.
        if (record.wake or record.how == "retracted") and broadcast.is_live(now):
            publishing.announce_retraction(store, broadcast, now, wake=record.wake)
    return stored is not None


def _settle_key(store: Store, record: BroadcastRecord, now: float) -> None:
    """Of two broadcasts that took one key without knowing of each other, the later one stays.

    Only their publishers decide, and the rest of the fleet hears of it as any other ending.
    A feed is left out, since its machine would only publish the loser again.
    """
    if record.key is None or record.sender_kind == "feed":
        return
    if record.starts_at:  # Its sender has made those before it last until then.
        return
    if not messages.get(store, record.id).is_live(now):
        return
    for own_id, created_at in store.rows(
        "SELECT id, created_at FROM broadcasts WHERE sender = ? AND key = ? AND live_until > ?"
        " AND channel IS ? AND origin IS NULL AND NOT local AND starts_at IS NULL AND id != ?",
        record.sender,
        record.key,
        now,
        record.channel,
        record.id,
    ):
        _, earlier = min((round(created_at, 3), own_id), (round(record.created_at, 3), record.id))
        if messages.get(store, earlier).is_live(now):
            messages.withdraw(store, earlier, "replaced", now)


def _draft(record: BroadcastRecord) -> Draft:
    if record.sender.partition(":")[0] not in _SENDERS[record.sender_kind]:
        raise InputError(f"the sender of broadcast {record.id} is no {record.sender_kind}")
    sender = Sender(record.sender, record.sender_kind, one_line(record.sender_name, MAX_LABEL))
    facts = {name: value for name, value in vars(record).items() if name in Draft._fields}
    facts["sender"] = OPERATOR if record.sender_kind == "operator" else sender
    return Draft(**facts, origin=record.host)
