"""What a command needs to know of other machines before it trusts their receipts.

This writes `relay_requests`, and works without the `relay` extra.
"""

import time

from agentstate.agents import registry
from agentstate.broadcasts import addressing, deliveries
from agentstate.events import Agent
from agentstate.relay import status
from agentstate.store.connection import Store

SMALL_FLEET = 5
"""In a fleet up to this size each machine reads every receipt, which costs the size squared."""
_REQUEST_LIFE = 300.0
_MOST_REQUESTS = 8
_FETCH_WAIT = 3.0


def silent_agents(store: Store) -> list[Agent]:
    """The agents of silent machines, each with the status that it last reported."""
    rows = store.rows(
        "SELECT substr(name, 7), json_extract(CAST(body AS TEXT), '$.status')"
        " FROM relay_records r WHERE awaits GLOB 'heartbeat *' AND NOT EXISTS"
        f" (SELECT 1 FROM relay_records WHERE name = r.awaits AND awaits = '{status.FORGOTTEN}')"
    )
    found = ((registry.get(store, key), then) for key, then in rows)
    return [agent.replace(status=then) for agent, then in found if agent and agent.host]


def delay(store: Store, broadcast_id: str) -> str | None:
    """What to wait for, if the receipts here may leave out agents on other machines."""
    if not _count(store) or store.value("SELECT local FROM broadcasts WHERE id = ?", broadcast_id):
        return None
    if is_queued(store, broadcast_id):
        return "the relay, which has not sent it to the other machines"
    if error := status.this_machine(store).error:
        return f"the relay, which is not connected ({error})"
    if _needs_request(store, broadcast_id) and not _is_fetched(store, broadcast_id):
        return "the relay, which has not fetched the other machines' receipts"
    return None


def is_queued(store: Store, broadcast_id: str) -> bool:
    query = "SELECT 1 FROM relay_outbox WHERE kind = 'broadcast' AND broadcast = ?"
    return bool(store.value(query, broadcast_id))


def refresh_receipts(store: Store, broadcast_id: str) -> None:
    """Bring in other machines' receipts of a broadcast."""
    if not status.is_member(store):
        return
    now = time.time()
    # Inside a transaction the relay could neither see the request nor store its answer.
    if _needs_request(store, broadcast_id) and not store.open().in_transaction:
        _request(store, broadcast_id, now)
    expect_receipts(store, broadcast_id, now)


def expect_receipts(store: Store, broadcast_id: str, now: float) -> None:
    """List remote agents as pending until their machine reports, so that a wait includes them."""
    query = "SELECT 1 FROM broadcasts WHERE id = ? AND live_until > ? AND length AND NOT local"
    if not store.value(query, broadcast_id, now):
        return
    listed = store.column(
        "SELECT agent FROM deliveries WHERE broadcast = ?1 UNION"
        " SELECT substr(name, length(?2) + 1) FROM relay_records WHERE name > ?2 AND name < ?3",
        broadcast_id,
        f"receipt {broadcast_id} ",
        f"receipt {broadcast_id}!",
    )
    if keys := set(addressing.expected_elsewhere(store, broadcast_id)).difference(listed):
        deliveries.expect(store, [(key, broadcast_id) for key in keys])


def is_small_fleet(store: Store) -> bool:
    return _count(store) < SMALL_FLEET


def requested(store: Store, now: float) -> set[str]:
    """The broadcasts whose receipts the relay should follow."""
    query = "SELECT broadcast FROM relay_requests WHERE asked_at > ? ORDER BY asked_at DESC LIMIT ?"
    return set(store.column(query, now - _REQUEST_LIFE, _MOST_REQUESTS))


def mark_fetched(store: Store, broadcast_id: str | None) -> None:
    """None marks them all as not fetched."""
    store.execute(
        "UPDATE relay_requests SET fetched = ?1 NOT NULL WHERE broadcast = ifnull(?1, broadcast)",
        broadcast_id,
    )


def drop_request(store: Store, broadcast_id: str | None) -> None:
    """None drops them all."""
    store.execute("DELETE FROM relay_requests WHERE broadcast = ifnull(?, broadcast)", broadcast_id)


def _count(store: Store) -> int:
    number: int = store.value(f"SELECT count(*) FROM relay_records WHERE {status.HEARTBEATS}")
    return number


def _needs_request(store: Store, broadcast_id: str) -> bool:
    query = "SELECT origin != (SELECT host FROM relay) FROM broadcasts WHERE id = ?"
    return bool(store.value(query, broadcast_id)) and not is_small_fleet(store)


def _is_fetched(store: Store, broadcast_id: str) -> bool:
    return bool(store.value("SELECT fetched FROM relay_requests WHERE broadcast = ?", broadcast_id))


def _request(store: Store, broadcast_id: str, now: float) -> None:
    """Only the first of a run of requests waits for the relay."""
    asked_at = store.value("SELECT asked_at FROM relay_requests WHERE broadcast = ?", broadcast_id)
    if asked_at and abs(now - asked_at) < 1:
        return
    with store.write():
        store.execute("DELETE FROM relay_requests WHERE asked_at < ?", now - _REQUEST_LIFE)
        store.execute(
            "INSERT INTO relay_requests (broadcast, asked_at) VALUES (?1, ?2)"
            " ON CONFLICT (broadcast) DO UPDATE SET asked_at = ?2",
            broadcast_id,
            now,
        )
    if (asked_at or 0) < now - _REQUEST_LIFE and status.is_running(store.home):
        deadline = time.monotonic() + _FETCH_WAIT
        while not _is_fetched(store, broadcast_id) and time.monotonic() < deadline:
            time.sleep(0.02)
