"""Replies: a broadcast back to the sender of another, and to nobody else."""

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.masking import mask
from agentstate.base.text import clip, encodable, inert
from agentstate.base.times import DAY
from agentstate.broadcasts import deliveries, direct, messages, publishing, senders, targets
from agentstate.broadcasts.columns import STARTED
from agentstate.broadcasts.drafts import Draft, Sender
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.publishing import Published
from agentstate.events import Agent
from agentstate.settings import Settings
from agentstate.store.connection import Store

_LIFE = DAY
_IMPLICIT_BYTES = 1024
_KEPT_FOR_OPERATOR = 7 * DAY
"""How long the operator's inbox shows a message after it has expired."""


def send(
    store: Store,
    settings: Settings,
    broadcast_id: str,
    text: str,
    sender: Sender,
    now: float,
    *,
    implicit: bool = False,
) -> Published:
    with store.write():
        original = messages.get(store, broadcast_id)
        if publishing.is_from(store, original.id, sender):
            raise InputError(f"{original.id} is your own message: reply to someone else's")
        draft = Draft(
            text,
            sender,
            to=(_return_address(store, original),),
            expires_at=now + _LIFE,
            wake=True,
            local=implicit or original.origin is None,
            reply_to=original.id,
            implicit=implicit,
        )
        draft = direct.waiting(store, draft, _LIFE, settings.host_name)
        return publishing.publish(store, settings, draft, now)


def _return_address(store: Store, original: Broadcast) -> str:
    owner = store.value("SELECT sender FROM broadcasts WHERE id = ?", original.id)
    kind, _, key = owner.partition(":")
    if kind == "operator":
        return "operator"
    if kind in ("feed", "agentstate"):
        raise InputError(
            f"{original.id} is from {original.sender}, which reads no replies: to tell the user,"
            " use `agentstate broadcast --to operator`"
        )
    agent = registry.get(store, key)
    return targets.of_agent(agent) if agent else f"agent:{key}"


def to(store: Store, broadcast_id: str) -> dict[str, Broadcast]:
    """Each sender's answer, by its id: its last reply, and an implicit one only for want of any."""
    condition = "reply_to = ? AND withdrawn_at IS NULL"
    found = messages.select(store, f"{condition} ORDER BY NOT implicit, rowid", broadcast_id)
    owners = dict(store.rows("SELECT id, sender FROM broadcasts WHERE reply_to = ?", broadcast_id))
    return {owners[reply.id]: reply for reply in found}


def for_operator(store: Store, now: float) -> list[Broadcast]:
    """The messages and replies in the operator's inbox, oldest first."""
    return messages.select(
        store,
        f"live_until > ? AND {STARTED} AND instr(char(10) || audience || char(10), ?)"
        " ORDER BY created_at, rowid",
        now - _KEPT_FOR_OPERATOR,
        now,
        deliveries.wrap(["operator"]),
    )


def take_last_words(
    store: Store, settings: Settings, agent: Agent, causes: tuple[str, ...], words: str, now: float
) -> list[Published]:
    """Count a turn's last message as the answer to the operator's questions that began the turn."""
    text = clip(mask(encodable(words.strip()[: _IMPLICIT_BYTES * 8])), _IMPLICIT_BYTES).strip()
    sender = senders.of_agent(agent)
    was_asked = (
        "SELECT question AND sender_kind = 'operator' AND state IN ('sent', 'seen', 'acked')"
        " FROM deliveries JOIN broadcasts ON id = broadcast WHERE agent = ? AND broadcast = ?"
    )
    return [
        send(store, settings, cause, text, sender, now, implicit=True)
        for cause in (causes if inert(text).strip() else ())
        if store.value(was_asked, agent.key, cause) and sender.id not in to(store, cause)
    ]
