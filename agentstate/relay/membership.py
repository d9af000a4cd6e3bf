"""Joining a fleet and leaving it, and what follows when another machine falls silent."""

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.times import DAY
from agentstate.broadcasts import messages
from agentstate.relay import outbox, records, status, versions
from agentstate.relay.intake import Intake
from agentstate.settings import Settings
from agentstate.store.connection import Store

MEMORY = 30 * DAY
"""How long the stream keeps a record. A running relay repeats its live broadcasts every day."""


def reset_skipped(store: Store) -> None:
    status.update(store, skipped=0, last_skipped=None)


def join(store: Store, host: str) -> None:
    """Start capturing changes. Repeating it changes nothing."""
    try:
        records.check_host(host)
    except InputError as error:
        raise InputError(f"bad host name {host[:80]!r}: {error}; set AGENTSTATE_HOST") from None
    with store.write():
        status.enrol(store, host)
        outbox.start_capturing(store)


def leave(store: Store, now: float) -> bool:
    """Stop capturing, and end what came from other machines. False if it had not joined."""
    with store.write():
        outbox.stop_capturing(store)
        ids = store.column(
            "SELECT id FROM broadcasts WHERE live_until > ? AND origin NOT NULL", now
        )
        messages.expire(store, ids, now)
        registry.end_remote(store)
        versions.clear(store)
        return status.clear(store)


def follow_heartbeats(store: Store, settings: Settings, now: float) -> None:
    """End the agents of silent machines, and bring back those of machines that speak again."""
    with store.write():
        present = store.column(
            "SELECT machine FROM relay_records WHERE name GLOB 'heartbeat *' AND sent_at > ?",
            now - status.SILENCE,
        )
        intake = Intake(store, settings, now)
        for machine in present:
            intake.release(f"heartbeat {machine}")
        suspend(store, present)


def suspend(store: Store, present: list[str]) -> None:
    """End the remote agents of all other machines, keeping what each was for its return."""
    with store.write():
        remote = f"{registry.RUNNING} AND host NOT NULL"
        # Only a hook makes an inbox, so a remote agent with one has been resumed on this machine.
        query = f"SELECT key FROM conversations JOIN inboxes ON agent = key WHERE {remote}"
        registry.make_local(store, store.column(query))
        for agent in registry.select(store, remote):
            query = "SELECT machine, host, version FROM relay_records WHERE name = ?"
            machine, host, version = store.row(query, f"agent {agent.key}") or ("", "", 0)
            if machine in present:
                continue
            if machine:
                record = records.Presence.of(agent, machine=machine, host=host, version=version)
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
