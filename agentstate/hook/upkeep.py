"""The chores that a daemon would do, done in small steps by whoever passes."""

import time

from agentstate import clients
from agentstate.agents import liveness
from agentstate.base.times import DAY
from agentstate.broadcasts.columns import AWAITS_READER
from agentstate.calls import observing, table
from agentstate.events import Roster
from agentstate.hook import deferred
from agentstate.settings import Settings
from agentstate.store.connection import Store


def catch_up(store: Store, patience: float = 15.0) -> None:
    """Apply the events that hooks had to defer. Raises StoreBusyError if the lock stays taken."""
    if deferred.backlog(store.home):
        from agentstate.hook import recording

        while not recording.replay(store, patience):
            continue


def reap(store: Store, settings: Settings) -> None:
    """Bring agents and their calls up to date, for a command that is about to report on them."""
    catch_up(store)
    notice_silent_changes(
        store, settings, clients.load("claude").roster(settings.environ), time.time()
    )


def notice_silent_changes(store: Store, settings: Settings, roster: Roster, now: float) -> None:
    liveness.reap(store, roster, now)
    observing.settle(store, now)
    if store.value(f"SELECT 1 FROM broadcasts WHERE {AWAITS_READER} LIMIT 1", now):
        from agentstate.broadcasts import direct
        from agentstate.extensions import notify

        notify.of_messages(settings, direct.settle(store, now))


def confirm(store: Store, broadcast_id: str | None = None) -> None:
    """Look in transcripts for proof of one broadcast's delivery, or of any to a running agent."""
    from agentstate.delivery import confirm, receipts

    for key, client in receipts.unconfirmed(store, broadcast_id):
        confirm.confirm(store, key, clients.transcripts_of(client))


def prune(store: Store, settings: Settings, now: float) -> None:
    """One step of retention for every table."""
    from agentstate.claims import claims
    from agentstate.delivery import receipts
    from agentstate.extensions import breakers
    from agentstate.guards import decisions
    from agentstate.store import history

    before = now - settings.retention_days * DAY
    with store.write():
        for owner in (history, table, decisions, claims, breakers, receipts):
            owner.prune(store, before)
