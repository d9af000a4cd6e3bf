"""Whether a hold has taken effect on every machine, which the deploy gate must know.

Only its own machine can see an agent's calls and processes. So each reports, for each live hold,
the agents that are still doing what it forbids. The calls themselves stay private.
"""

import time

from agentstate.agents import registry
from agentstate.base.text import first_few, one_line
from agentstate.broadcasts import messages
from agentstate.broadcasts.columns import STARTED, lines
from agentstate.guards import gate
from agentstate.relay import outbox, status, versions
from agentstate.relay.records import Clearance
from agentstate.settings import Settings
from agentstate.store.connection import Store

_MOST_NAMED = 5


def report(store: Store, settings: Settings, now: float) -> None:
    """Queue this machine's word on each live hold, if that has changed."""
    machine = status.this_machine(store).machine
    query = (
        "SELECT id, holds FROM broadcasts"
        f" WHERE live_until > ? AND {STARTED} AND holds NOT NULL AND NOT local"
    )
    for broadcast_id, stored in store.rows(query, now, now):
        holds = lines(stored)
        before = _reported(store, broadcast_id, machine, holds)
        agents = gate.unguarded(store, settings, broadcast_id, now)
        if before != ():  # Processes are slow to read, and the hold lets no new one start.
            agents += (agent for agent, _ in gate.held_calls(store, settings, broadcast_id, now))
        if (keys := tuple(sorted({agent.key for agent in agents}))) != before:
            with store.write():
                record = Clearance(
                    **outbox.sign(store, now), id=broadcast_id, holds=holds, agents=keys
                )
                versions.note(store, record, now)
                outbox.queue(store, record.KIND, broadcast_id, now)


def awaited(store: Store, broadcast_id: str, *, ignore_silent: bool) -> str | None:
    """The other machines to wait for, each with the reason."""
    found = messages.select(store, "id = ? AND holds NOT NULL AND NOT local", broadcast_id)
    if not (found and status.is_member(store) and found[0].is_live(now := time.time())):
        return None
    reasons = []
    for peer in status.peers(store, status.this_machine(store).machine, now):
        keys = _reported(store, broadcast_id, peer.machine, found[0].holds)
        if keys and not (peer.away and ignore_silent):
            agents = filter(None, (registry.get(store, key) for key in keys))
            names = first_few([one_line(registry.label(each), 100) for each in agents], _MOST_NAMED)
            reasons.append(f"{names or 'an agent'}, not yet stopped by the hold on {peer.host}")
        elif keys is None and not (peer.away or peer.outdated):
            reasons.append(f"{peer.host}, which has not confirmed the hold")
    return "; ".join(reasons[:_MOST_NAMED]) or None


def _reported(
    store: Store, broadcast_id: str, machine: str, holds: tuple[str, ...]
) -> tuple[str, ...] | None:
    """The agents that a machine last named. None if it has said nothing of these holds."""
    record = versions.kept(store, f"{Clearance.KIND} {broadcast_id} {machine}")
    return record.agents if isinstance(record, Clearance) and record.holds == holds else None
