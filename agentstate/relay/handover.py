"""Reaching the fleet from a home where no relay runs, as in CI. `visitor` does the work.

Every command that publishes or retracts calls this, so it is quick when there is nothing to do.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec

from agentstate.base.errors import AgentStateError
from agentstate.broadcasts.drafts import Sender
from agentstate.relay import status
from agentstate.settings import Settings
from agentstate.store.connection import Store


def require_extra() -> None:
    """Call this before importing a module that talks to the server."""
    if not (find_spec("nats") and find_spec("nkeys")):
        raise AgentStateError(
            "the relay needs its extra: in a checkout of agentstate, run"
            " `pipx install --force '.[relay]'`"
        )


def is_needed(store: Store, settings: Settings, broadcast_id: str | None = None) -> bool:
    if not settings.relay_url or (status.is_member(store) and status.is_running(store.home)):
        return False
    return not (broadcast_id and _is_local(store, broadcast_id))


def publish(store: Store, settings: Settings, broadcast_id: str) -> bool:
    """Returns True once the server has stored a broadcast, and False if it needs no handover."""
    if not is_needed(store, settings, broadcast_id):
        return False
    with _explaining(
        store, f"{broadcast_id} is stored on this machine, but has not reached the fleet"
    ):
        from agentstate.relay import visitor

        return visitor.publish(store, settings, broadcast_id)


def retract(
    store: Store,
    settings: Settings,
    sender: Sender,
    broadcast_id: str | None = None,
    key: str | None = None,
    wake: bool = False,
) -> list[str]:
    """End a broadcast in the fleet, or the sender's that have a key. Returns those it ended."""
    if not is_needed(store, settings, broadcast_id):
        return []
    with _explaining(store, "the retraction has not reached the fleet"):
        from agentstate.relay import visitor

        return visitor.retract(settings, sender, broadcast_id, key, wake)


def mirror(
    store: Store, settings: Settings, broadcast_id: str
) -> AbstractContextManager[Store | None]:
    """A scratch database that follows the fleet and one broadcast's receipts, or None."""
    if not is_needed(store, settings, broadcast_id):
        return nullcontext()
    require_extra()
    from agentstate.relay import visitor

    return visitor.mirror(settings, broadcast_id)


def _is_local(store: Store, broadcast_id: str) -> bool:
    query = "SELECT min(local) FROM broadcasts WHERE id >= ?1 AND id < ?1 || '~'"
    return bool(store.value(query, broadcast_id.strip().lower()))


@contextmanager
def _explaining(store: Store, outcome: str) -> Iterator[None]:
    try:
        require_extra()
        yield
    except AgentStateError as error:
        later = " (the relay will send it when it next runs)" if status.is_member(store) else ""
        raise AgentStateError(f"{outcome}{later}: {error}") from error
