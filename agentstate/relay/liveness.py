"""What follows when a machine says nothing: its agents end, and in time its entries do."""

from agentstate.agents import registry
from agentstate.base.times import DAY
from agentstate.relay import known
from agentstate.relay.intake import Intake
from agentstate.relay.records import Presence
from agentstate.relay.status import SILENCE
from agentstate.settings import Settings
from agentstate.store.connection import PRUNE_STEP, Store

MEMORY = 30 * DAY
"""How long the stream keeps a record. A running relay repeats its live entries every day."""


def call_roll(store: Store, settings: Settings, now: float) -> None:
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
        _reclaim_resumed(store)
        for agent in registry.select(store, f"{registry.RUNNING} AND host NOT NULL"):
            query = "SELECT machine, host, version FROM relay_records WHERE name = ?"
            machine, host, version = store.row(query, f"agent {agent.key}") or ("", "", 0)
            if machine in present:
                continue
            if machine:
                record = Presence.of(agent, machine=machine, host=host, version=version)
                known.park(store, record, f"heartbeat {machine}")
            registry.set_status(store, [agent.key], "ended")


def prune(store: Store, now: float) -> None:
    """Call this only when the stream has been read to its end.

    An entry that nobody has repeated for as long as the stream remembers may have had an ending
    that we missed. It is made to expire, not withdrawn, so that its machine can bring it back.
    """
    with store.write():
        store.execute(
            "UPDATE broadcasts SET expires_at = ?1 WHERE live_until > ?1 AND origin NOT NULL"
            " AND NOT EXISTS (SELECT 1 FROM relay_records"
            "  WHERE name = 'broadcast ' || id AND sent_at > ?2)",
            *(now, now - MEMORY),
        )
    query = (
        "DELETE FROM relay_records WHERE name IN (SELECT name FROM relay_records"
        " WHERE sent_at < ?1 AND NOT EXISTS (SELECT 1 FROM broadcasts"
        "  WHERE name GLOB 'broadcast *' AND id = substr(name, 11) AND live_until > ?2)"
        f" LIMIT {PRUNE_STEP})"
    )
    while store.execute(query, now - MEMORY, now) == PRUNE_STEP:
        continue


def _reclaim_resumed(store: Store) -> None:
    """Only a hook makes an inbox, so a remote agent with one has been resumed on this machine."""
    store.execute(
        f"UPDATE conversations SET host = NULL WHERE {registry.RUNNING} AND host NOT NULL"
        " AND EXISTS (SELECT 1 FROM inboxes WHERE agent = key)"
    )
