"""The handlers that pass on what the person has told one agent, as the person's own words."""

from agentstate.base.ids import new_id
from agentstate.broadcasts import deliveries
from agentstate.broadcasts.columns import DUE, TOLD_BY_PERSON
from agentstate.clients import transcripts_of
from agentstate.delivery import injections
from agentstate.delivery.reserve import Reservation
from agentstate.hook.context import Contribution, Hook

_OWN = (
    "FROM deliveries INDEXED BY deliveries_due CROSS JOIN broadcasts ON id = broadcast"
    f" WHERE agent = ? AND {DUE} AND {TOLD_BY_PERSON} AND live_until > ?"
)


def submit(hook: Hook) -> Contribution | None:
    """Reserve the words, for the shim to submit as a prompt."""
    store, key, token = hook.store, hook.caller.key, new_id()
    with store.write():
        told = store.rows(f"SELECT id, text, length {_OWN} ORDER BY serial", key, hook.now)
        if not told:
            return None
        transcript = transcripts_of(hook.client.NAME).path(hook.event)
        injections.add(store, token, key, hook.event.name, transcript, hook.now)
        ranges = {broadcast_id: (0, length) for broadcast_id, _, length in told}
        deliveries.add_pieces(store, key, token, ranges, hook.now)
        injections.restate(store, token)
    words = "\n\n".join(text for _, text, _ in told)
    if words.lstrip().startswith(("/", "!")):  # A client would take these for its own commands.
        words = f"I say: {words}"
    return Contribution(reserved=Reservation(token, ""), prompt=words)


def confirm(hook: Hook) -> None:
    """The prompt that holds the words is the proof that they arrived."""
    query = (
        "SELECT DISTINCT token FROM injections i JOIN pieces USING (token)"
        " JOIN broadcasts ON id = broadcast WHERE i.agent = ? AND open = 1"
        f" AND {TOLD_BY_PERSON} AND instr(?, text)"
    )
    for token in hook.store.column(query, hook.caller.key, hook.event.prompt):
        with hook.store.write():
            injections.settle(hook.store, token, "seen")
