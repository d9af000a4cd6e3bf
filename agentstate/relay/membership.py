"""Joining a fleet and leaving it."""

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.broadcasts import messages
from agentstate.relay import outbox, records, status, versions
from agentstate.store.connection import Store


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
