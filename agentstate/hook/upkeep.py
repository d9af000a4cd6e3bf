"""The chores that a daemon would do, done in small steps by whoever passes."""

import time

from agentstate import clients, events
from agentstate.agents import liveness
from agentstate.base.errors import StoreBusyError
from agentstate.base.times import DAY
from agentstate.hook import recording
from agentstate.hook.context import HookContext
from agentstate.settings import Settings
from agentstate.store.connection import Store


def schedule(run: HookContext) -> None:
    def chores() -> None:
        try:
            liveness.reap(run.store, run.roster, run.now)
            if run.event.name == events.SESSION_END:
                prune(run.store, run.settings, run.now)
        except StoreBusyError:
            pass  # Whoever passes next does them.

    run.after_reply.append(chores)


def catch_up(store: Store, patience: float = 15.0) -> None:
    """Apply the events that hooks had to defer. Raises StoreBusyError if the lock stays taken."""
    if recording.backlog(store.home):
        from agentstate.hook import deferred, pipeline

        while not deferred.replay(store, pipeline.RECORDERS, patience):
            continue


def reap(store: Store, settings: Settings) -> None:
    """Apply the events that are waiting for the lock, and end the agents whose client has died."""
    catch_up(store)
    liveness.reap(store, clients.load("claude").roster(settings.environ), time.time())


def confirm(store: Store, broadcast_id: str | None = None) -> None:
    """Look in transcripts for proof of one broadcast's delivery, or of any to a running agent."""
    from agentstate.delivery import confirm, receipts

    for key, client in receipts.unconfirmed(store, broadcast_id):
        confirm.confirm(store, key, clients.load(client).transcript_reader())


def prune(store: Store, settings: Settings, now: float) -> None:
    """One step of retention for every table."""
    from agentstate.delivery import receipts
    from agentstate.extensions import breakers
    from agentstate.guards import decisions
    from agentstate.store import history
    from agentstate.workspace import authorship, claims, rescue

    before = now - settings.retention_days * DAY
    with store.write():
        for owner in (history, decisions, claims, authorship, breakers, receipts):
            owner.prune(store, before)
        rescue.prune(store, now)
