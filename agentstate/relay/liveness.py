"""What follows when a machine says nothing: its agents end, and in time its broadcasts do."""

from agentstate.agents import registry
from agentstate.base.times import DAY
from agentstate.broadcasts import messages
from agentstate.relay import versions
from agentstate.relay.intake import Intake
from agentstate.relay.records import Presence
from agentstate.relay.status import SILENCE
from agentstate.settings import Settings
from agentstate.store.connection import Store

MEMORY = 30 * DAY
"""How long the stream keeps a record. A running relay repeats its live broadcasts every day."""


def follow_heartbeats(store: Store, settings: Settings, now: float) -> None:
    """End the agents of silent machines, and bring back those of machines that speak again."""
    with store.write():
        present = store.column(
            "SELECT machine FROM relay_records WHERE name GLOB 'heartbeat *' AND sent_at > ?",
            now - SILENCE,
        )
        intake = Intake(store, settings, now)
        for machine in present:
            intake.release(f"heartbeat {machine}")
        suspend(store, present)


def suspend(store: Store, present: list[str]) -> None:
    """End the remote agents of all other machines, keeping what each was for its return."""
    with store.write():
        _adopt_resumed(store)
        for agent in registry.select(store, f"{registry.RUNNING} AND host NOT NULL"):
            query = "SELECT machine, host, version FROM relay_records WHERE name = ?"
            machine, host, version = store.row(query, f"agent {agent.key}") or ("", "", 0)
            if machine in present:
                continue
            if machine:
                record = Presence.of(agent, machine=machine, host=host, version=version)
                versions.park(store, record, f"heartbeat {machine}")
            registry.set_status(store, [agent.key], "ended")


def prune(store: Store, now: float) -> None:
    """Call this only when the stream has been read to its end.

    A broadcast that nobody has repeated for as long as the stream remembers may have had an ending
    that we missed. It is made to expire, not withdrawn, so that its machine can bring it back.
    """
    with store.write():
        ids = store.column(
            "SELECT id FROM broadcasts WHERE live_until > ? AND origin NOT NULL"
            " AND NOT EXISTS (SELECT 1 FROM relay_records"
            "  WHERE name = 'broadcast ' || id AND sent_at > ?)",
            *(now, now - MEMORY),
        )
        messages.expire(store, ids, now)
    versions.prune(store, now - MEMORY, now)


def _adopt_resumed(store: Store) -> None:
    """Only a hook makes an inbox, so a remote agent with one has been resumed on this machine."""
    keys = store.column(
        f"SELECT key FROM conversations WHERE {registry.RUNNING} AND host NOT NULL"
        " AND EXISTS (SELECT 1 FROM inboxes WHERE agent = key)"
    )
    registry.make_local(store, keys)
