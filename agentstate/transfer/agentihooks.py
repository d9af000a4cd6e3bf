"""agentihooks' broadcasts, sessions and delivery state, as versions 1.11 and 2.17 write them."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from agentstate.agents import liveness, registry
from agentstate.base import ids
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.times import LONGEST_TTL, iso
from agentstate.brain import diff, items, offers
from agentstate.brain.schedule import AMYGDALA, BRAIN
from agentstate.broadcasts import deliveries, drafts, messages
from agentstate.broadcasts.drafts import Draft
from agentstate.events import Agent
from agentstate.git.checkout import origin_of, project_of
from agentstate.settings import SEVERITIES
from agentstate.store.connection import Store
from agentstate.transfer import records
from agentstate.transfer.report import HARMLESS, ImportReport

BROADCASTS = "broadcast.json"
SESSIONS = "active-sessions.json"
DELIVERIES = "broadcast_delivery_state.json"
_FEEDS = {"brain-adapter": BRAIN, "amygdala-hook": AMYGDALA}
_AGENT_ID = re.compile(r"a(.+-)?[0-9a-f]{16}")
"""agentihooks files a subagent as a session, under its agent id."""


class Files(Record):
    """One installation's files. They are read together, so that no reader is told again."""

    paths: dict[str, str]
    entries: list[Any]
    sessions: dict[str, Any]
    deliveries: dict[str, Any]

    @classmethod
    def read(cls, paths: dict[str, str]) -> "Files":
        def load(name: str, kind: type) -> Any:
            return records.load(paths[name], kind) if name in paths else kind()

        return cls(paths, load(BROADCASTS, list), load(SESSIONS, dict), load(DELIVERIES, dict))

    @property
    def is_version_1(self) -> bool:
        """Version 1 hashes content as we do, and version 2 does not."""
        for entry in self.entries:
            with suppress(InputError):
                if _draft(records.as_object(entry)).content_hash == entry.get("content_hash"):
                    return True
        return False


def bring_in(store: Store, files: Files, report: ImportReport, now: float) -> None:
    for key, record in files.sessions.items():
        with report.skipping(files.paths[SESSIONS], f"session {key}"):
            new = _add_session(store, records.check_id(key), records.as_object(record), now)
            report.count("agents", new=new)
    shown = _shown(files, report)
    for number, entry in enumerate(files.entries, 1):
        their_id = records.text(entry, "id") if isinstance(entry, dict) else ""
        times = shown.pop(their_id, {})
        name = f"entry {their_id or number}"
        with report.skipping(files.paths[BROADCASTS], name, _protects(entry, now)):
            broadcast_id, new = _add_entry(store, records.as_object(entry), now)
            report.count("broadcasts", new=new)
            acked = _ids(entry, "acknowledged_by")
            for key in dict.fromkeys((*times, *_ids(entry, "delivered_to"), *acked)):
                new = _add_receipt(store, key, broadcast_id, times.get(key), key in acked, now)
                report.count("receipts", new=new)
    for their_id, times in shown.items():
        record = f"deliveries of {their_id} ({len(times)})"
        report.skip(files.paths[DELIVERIES], record, f"that entry is not in {BROADCASTS}")


def _protects(entry: object, now: float) -> bool:
    """Whether an entry is a live warning, or is too damaged to tell."""
    if not isinstance(entry, dict):
        return True
    ends_at, severity = records.instant(entry.get("expires_at")), records.text(entry, "severity")
    return (ends_at is None or ends_at > now) and severity.strip().lower() not in HARMLESS


def _add_session(store: Store, key: str, record: dict[str, Any], now: float) -> bool:
    if registry.get(store, key):
        return False
    cwd, pid = records.text(record, "cwd"), record.get("pid")
    last_seen_at = records.instant(record.get("last_seen")) or now
    agent = _agent(key, last_seen_at).replace(
        running_since=records.instant(record.get("started_at")) or last_seen_at
    )
    if os.path.isabs(cwd) and cwd.isprintable():
        agent = agent.replace(project=project_of(cwd), repository=origin_of(cwd))
    registry.save(store, agent)
    has_pid = isinstance(pid, int) and 0 < pid < 2**31
    if record.get("status") == "alive" and has_pid and not agent.agent_id:
        # Its registry says "alive" until a heartbeat notices otherwise, which may be never.
        liveness.attach(store, key, pid)
        if store.value("SELECT process FROM conversations WHERE key = ?", key):
            registry.set_status(store, [key], "idle")
    return True


def _agent(key: str, last_seen_at: float) -> Agent:
    """An agent that is not running. Its next event sets that, and its session, right."""
    agent = Agent(key, status="ended", running_since=last_seen_at, last_seen_at=last_seen_at)
    if _AGENT_ID.fullmatch(key):
        return agent.replace(session_id="unknown", agent_id=key, kind="subagent", status="stopped")
    return agent


def _shown(files: Files, report: ImportReport) -> dict[str, dict[str, float | None]]:
    """When each entry was last shown to each session."""
    found: dict[str, dict[str, float | None]] = defaultdict(dict)
    for key, by_entry in files.deliveries.items():
        with report.skipping(files.paths[DELIVERIES], f"session {key}"):
            records.check_id(key)
            for their_id, record in records.as_object(by_entry).items():
                shown_at = record.get("ts") if isinstance(record, dict) else None
                found[their_id][key] = records.instant(shown_at)
    return found


def _ids(entry: dict[str, Any], name: str) -> dict[str, None]:
    listed = entry.get(name)
    keys = listed if isinstance(listed, list) else [listed]
    return dict.fromkeys(key for key in keys if isinstance(key, str) and key and key.isprintable())


def _draft(entry: dict[str, Any]) -> Draft:
    message = drafts.check_message(records.text(entry, "message"))
    severity = records.text(entry, "severity").strip().lower()
    severity = severity if severity in SEVERITIES else "alert"
    persistent = entry.get("persistent")
    return Draft(
        message,
        severity=severity,
        channel=drafts.check_channel(records.text(entry, "channel")),
        expires_at=records.instant(entry.get("expires_at")),
        persistent=persistent if isinstance(persistent, bool) else severity in drafts.PERSISTENT,
        silent=drafts.is_no_signal(message),
    )


def _add_entry(store: Store, entry: dict[str, Any], now: float) -> tuple[str, bool]:
    """The entry's id here, which is normally the one it had, and whether it is new."""
    draft, broadcast_id = _draft(entry), records.text(entry, "id").lower()
    if not re.fullmatch(ids.PATTERN, broadcast_id):
        raise InputError("its id is not 1 to 40 letters, digits and dashes")
    if store.value("SELECT 1 FROM broadcasts WHERE id = ?", broadcast_id):
        return broadcast_id, False
    if entry.get("target_session"):
        raise InputError("it has a target_session, and agentihooks delivers those to nobody")
    source = records.text(entry, "source")
    created_at = records.instant(entry.get("created_at")) or now
    if source in _FEEDS:
        return _add_to_feed(store, _FEEDS[source], draft, broadcast_id, created_at)
    if draft.expires_at is not None and draft.expires_at <= now:
        raise InputError(f"it expired at {iso(draft.expires_at)}")
    label = None if source == "operator" else drafts.check_label(source, "source")
    return messages.insert(store, draft.replace(source=label), created_at, broadcast_id), True


def _add_to_feed(
    store: Store, source: str, theirs: Draft, broadcast_id: str, created_at: float
) -> tuple[str, bool]:
    """Store a feed's entry as our own feed would, even if expired, so no sync sends it again."""
    message = theirs.message.replace(f"]\n{offers.OTHER_FRAMING}", f"]\n{offers.FRAMING}", 1)
    draft = offers.draft_for(source, theirs.channel, message, theirs.severity).replace(
        expires_at=theirs.expires_at, priority=items.DEFAULT_PRIORITY
    )
    if existing := diff.entry_for(store, source, draft.content_hash):
        return existing, False
    ttl = theirs.expires_at and min(max(theirs.expires_at - created_at, 1), LONGEST_TTL)
    return diff.add(store, source, offers.Offer(draft, ttl), created_at, broadcast_id), True


def _add_receipt(
    store: Store, key: str, broadcast_id: str, sent_at: float | None, acked: bool, now: float
) -> bool:
    """It is `sent` and not `seen`, since agentihooks never learns whether its text arrived."""
    if not registry.get(store, key):
        registry.save(store, _agent(key, sent_at or now))
    state, acked_at = ("acked", now) if acked else ("sent", None)
    return deliveries.save_imported(
        store, (key, broadcast_id), state, sent_at or now, now, acked_at
    )
