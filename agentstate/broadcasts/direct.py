"""Messages to named agents. With no TTL, one waits to be read, or else its sender hears.

Such a message has no end until then, and `grace` holds the life that it gets afterwards.
"""

from agentstate.agents import registry
from agentstate.base.text import one_line
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing, inbox, messages, publishing, targets
from agentstate.broadcasts.columns import AWAITS_READER, STARTED
from agentstate.broadcasts.drafts import Draft
from agentstate.broadcasts.messages import Broadcast
from agentstate.events import Agent
from agentstate.store.connection import Store

_NAMING_ONE = ("terminal:", "agent:", "session:")
_CLEARING_SECONDS = 30.0
"""After a /clear, the next session has this long to start and take over what was unread."""
_NOTICE_LIFE = 7 * DAY


def waiting(store: Store, draft: Draft, life: float, host: str) -> Draft:
    """The draft, made to wait for its readers if each target names an agent that runs here."""
    if draft.silent or not all(_names_one(target) for target in draft.to):
        return draft
    here = (agent for agent in registry.running(store) if not agent.host)
    answered = {address for agent in here for address in inbox.addresses(agent, host)}
    return draft.replace(expires_at=None, grace=life) if answered.issuperset(draft.to) else draft


def _names_one(target: str) -> bool:
    return target.startswith(_NAMING_ONE) or ("@" in target and ":" not in target)


def settle(store: Store, now: float) -> list[Broadcast]:
    """Stop the wait of each message that has no running agent left to read it.

    It then has its usual life, in which a resumed session still gets it. Returns what the operator
    has been told.
    """
    told = []
    for message in messages.select(store, f"{AWAITS_READER} AND {STARTED}", now, now):
        if _missed_by(store, message.id, now) is None:
            continue
        with store.write():
            missed = _missed_by(store, message.id, now)
            if missed is not None and messages.stop_waiting(store, message.id, now) and missed:
                told += _tell_sender(store, message, missed, now)
    return told


def _missed_by(store: Store, broadcast_id: str, now: float) -> list[Agent] | None:
    """The recipients that ended without reading it. None while one may yet read it."""
    query = "SELECT agent, state IN ('sent', 'seen', 'acked') FROM deliveries WHERE broadcast = ?"
    has_read = dict.fromkeys(addressing.meant_by(store, broadcast_id), False)
    has_read.update(store.rows(query, broadcast_id))
    agents = [agent for key in has_read if (agent := registry.get(store, key))]
    unread = [agent for agent in agents if not has_read[agent.key]]
    if any(agent.is_running or _is_being_cleared(store, agent, now) for agent in unread):
        return None
    reached = {agent.terminal or agent.key for agent in agents if has_read[agent.key]}
    return [agent for agent in unread if (agent.terminal or agent.key) not in reached]


def _is_being_cleared(store: Store, agent: Agent, now: float) -> bool:
    query = "SELECT 1 FROM history WHERE at > ? AND agent = ? AND kind = 'ended' AND summary = ?"
    return bool(store.value(query, now - _CLEARING_SECONDS, agent.key, registry.CLEARED))


def _tell_sender(
    store: Store, message: Broadcast, missed: list[Agent], now: float
) -> list[Broadcast]:
    names = ", ".join(dict.fromkeys(map(registry.label, missed)))
    start = one_line(message.message, 120)
    text = f'{names} ended without reading your message {message.id}: "{start}"'
    owner = store.value("SELECT sender FROM broadcasts WHERE id = ?", message.id)
    ends_at = now + _NOTICE_LIFE
    if owner == "operator":
        draft = Draft(text, publishing.AGENTSTATE, to=("operator",), expires_at=ends_at, local=True)
        return [messages.get(store, messages.insert(store, draft, now))]
    if sender := registry.get(store, owner.partition(":")[2]):
        # The session that has taken the sender's place after a /clear hears it instead.
        address = targets.of_agent(sender)
        keys = [each.key for each in registry.running(store) if targets.of_agent(each) == address]
        publishing.notify(store, keys or [sender.key], text, ends_at, now, wake=message.question)
    return []
