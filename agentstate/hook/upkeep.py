"""The chores that a daemon would do, done in small steps by whoever passes."""

import time

from agentstate import clients, events
from agentstate.agents import liveness
from agentstate.base.times import DAY
from agentstate.hook.context import HookContext
from agentstate.settings import Settings
from agentstate.store.connection import Store


def schedule(run: HookContext) -> None:
    run.after_reply.append(lambda: liveness.reap(run.store, run.roster, run.now))
    if run.event.name == events.SESSION_END:
        run.after_reply.append(lambda: prune(run.store, run.settings, run.now))


def reap(store: Store, settings: Settings) -> None:
    """End the agents whose client has died."""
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
    from agentstate.workspace import claims as leases

    before = now - settings.retention_days * DAY
    with store.write():
        for owner in (decisions, leases, breakers, receipts):
            owner.prune(store, before)
