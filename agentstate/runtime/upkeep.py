"""The chores that a daemon would do, done in small steps by whoever passes."""

from __future__ import annotations

from agentstate import events
from agentstate.base.times import DAY
from agentstate.identity import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.runtime.run import Run
    from agentstate.settings import Settings
    from agentstate.store.connection import Store


def schedule(run: Run) -> None:
    run.after_reply.append(lambda: processes.reap(run.store, run.roster, run.now))
    if run.event.name == events.SESSION_END:
        run.after_reply.append(lambda: prune(run.store, run.settings, run.now))


def prune(store: Store, settings: Settings, now: float) -> None:
    """One step of retention for every table."""
    from agentstate.broadcasts import retention
    from agentstate.extensions import breakers
    from agentstate.guards import decisions
    from agentstate.guards.leases import table as leases

    before = now - settings.retention_days * DAY
    with store.write():
        for owner in (decisions, leases, breakers, retention):
            owner.prune(store, before)
