"""Joining a fleet and leaving it, and what follows when another machine falls silent."""

import json

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.times import DAY
from agentstate.broadcasts import messages
from agentstate.events import Agent
from agentstate.relay import outbox, peers, records, status, versions
from agentstate.relay.intake import Intake
from agentstate.settings import Settings
from agentstate.store.connection import Store

MEMORY = 30 * DAY
"""How long the stream keeps a record. A running relay repeats its live broadcasts every day."""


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
        peers.drop_request(store, None)
        return status.clear(store)


def follow_heartbeats(store: Store, settings: Settings, now: float) -> None:
    """End the agents of silent machines, and bring back those of machines that speak again."""
    with store.write():
        present = store.column(
            f"SELECT machine FROM relay_records WHERE {status.HEARTBEATS} AND sent_at > ?",
            now - status.SILENCE,
        )
        intake = Intake(store, settings, now)
        for machine in present:
            intake.release(f"heartbeat {machine}")
        suspend(store, present)


def suspend(store: Store, present: list[str]) -> None:
    """End the remote agents of all other machines, keeping what each was for its return."""
    with store.write():
        remote = f"{registry.RUNNING} AND c.host NOT NULL"
        # Only a hook makes an inbox, so a remote agent with one has been resumed on this machine.
        query = f"SELECT key FROM conversations c JOIN inboxes ON agent = key WHERE {remote}"
        registry.make_local(store, store.column(query))
        for key, machine, host, version in store.rows(
            "SELECT key, r.machine, r.host, version FROM conversations c"
            f" LEFT JOIN relay_records r ON r.name = 'agent ' || key WHERE {remote}"
            " AND ifnull(r.machine, '') NOT IN (SELECT value FROM json_each(?))",
            json.dumps(present),
        ):
            if machine and (agent := registry.get(store, key)):
                record = records.Presence.of(agent, machine=machine, host=host, version=version)
                versions.park(store, record, f"heartbeat {machine}")
            registry.set_status(store, [key], "ended")


def forget(store: Store, host: str) -> list[Agent]:
    """Stop counting on a machine until it next speaks. Returns the agents that it had."""
    with store.write():
        query = "SELECT host, machine FROM relay_records WHERE name GLOB ?"
        heard = {each for kind in ("heartbeat *", "agent *") for each in store.rows(query, kind)}
        name = host.strip().lower()
        if not (machines := {machine for its_host, machine in heard if its_host.lower() == name}):
            names = ", ".join(sorted({its_host for its_host, _ in heard})) or "none"
            raise InputError(f"no other machine is named {host[:80]!r}; the others are: {names}")
        suspend(store, [machine for _, machine in heard if machine not in machines])
        had = [each for each in peers.silent_agents(store) if (each.host or "").lower() == name]
        for machine in machines:
            versions.forget_machine(store, machine, name)
    return had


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
            now,
            now - MEMORY,
        )
        messages.expire(store, ids, now)
    versions.prune(store, now - MEMORY, now)
