"""What happens to an inbox when its agent appears, changes, compacts or is cleared."""

from __future__ import annotations

from agentstate.agents import liveness, registry, teams
from agentstate.base.text import first_few, safe_name
from agentstate.base.times import DAY
from agentstate.broadcasts import addressing, audience, deliveries, hold_copy, inbox, publishing
from agentstate.broadcasts.columns import EXCEPT, lines
from agentstate.events import Agent, Roster
from agentstate.store.connection import Store

_PEERS_NAMED = 20


def address(
    store: Store, agent: Agent, channels: tuple[str, ...], host: str, roster: Roster, now: float
) -> None:
    """Open the agent's inbox. One that is new to a team is greeted."""
    signature = inbox.signature(agent)
    with store.write():
        before = store.value("SELECT addressed_as FROM inboxes WHERE agent = ?", agent.key) or ""
        addressing.readdress(store, agent, host, now, channels)
        deliveries.update_inbox(store, agent.key, addressed_as=signature)
        if not before and not agent.agent_id and (cleared := registry.predecessor(store, agent)):
            _inherit(store, agent, cleared.key, host, now)
        if signature.partition("\n")[0] not in ("", before.partition("\n")[0]):
            _greet(store, agent, roster, now)


def compacted(store: Store, agent: Agent, now: float) -> None:
    """A summary may have lost what still applies, so persistent and feed broadcasts are unseen."""
    with store.write():
        renewed = store.rows(
            "SELECT agent, id FROM broadcasts CROSS JOIN deliveries ON agent = ? AND broadcast = id"
            " WHERE live_until > ? AND (persistent OR sender_kind = 'feed')",
            agent.key,
            now,
        )
        deliveries.start_over(store, renewed)
        addressing.drop_misaddressed(store, "agent = ?", agent.key)
        deliveries.update_inbox(
            store, agent.key, feed_bytes=0, feed_cut=0, feed_renewed_at=now, checked=-1, weighed=-1
        )


def _inherit(store: Store, agent: Agent, old: str, host: str, now: float) -> None:
    """Pass on what was meant for the terminal's last session, which `/clear` has ended.

    What it had not read moves. What it had read is told again only if it still applies, or if any
    new session would get it.
    """
    as_newcomer = [each for each in inbox.addresses(agent, host) if "terminal:" not in each]
    newcomer = audience.AddressBook(store, [audience.Inbox(agent.key, tuple(as_newcomer))])
    before = store.row("SELECT inherited, opened_at FROM inboxes WHERE agent = ?", old)
    inherited, opened_at = before or ("", None)
    query = "SELECT DISTINCT audience FROM broadcasts WHERE live_until > ?"
    in_use = {
        each.removeprefix(EXCEPT) for text in store.column(query, now) for each in lines(text)
    }
    names = (f"agent:{old}", f"session:{old}", *sorted(in_use.intersection(lines(inherited))))
    deliveries.update_inbox(store, agent.key, inherited="\n".join(names))
    hold_copy.follow(store)
    addressing.readdress(store, agent, host, now)

    fixed = audience.unstored(store, old, "id", "live_until > ? AND fixed_at NOT NULL", now)
    deliveries.add(store, [(agent.key, broadcast_id) for (broadcast_id,) in fixed])
    for broadcast_id, is_unread, still_applies, is_open, targets, sender in store.rows(
        "SELECT id, state IN ('pending', 'lost'), persistent OR holds NOT NULL, fixed_at IS NULL,"
        " audience, sender FROM broadcasts CROSS JOIN deliveries ON agent = ? AND broadcast = id"
        " WHERE live_until > ? AND sender_kind IN ('operator', 'agent')",
        old,
        now,
    ):
        if is_unread:
            deliveries.remove(store, [(old, broadcast_id)])
        if is_unread or still_applies:
            deliveries.add(store, [(agent.key, broadcast_id)])
        elif is_open and not newcomer.named_by(targets, None, sender):
            deliveries.copy_progress(store, (agent.key, broadcast_id), (old, broadcast_id))
    addressing.drop_misaddressed(store, "agent = ?", agent.key)
    if opened_at is not None:
        addressing.store_history(store, old, opened_at, now)
        deliveries.update_inbox(store, old, addresses=None, opened_at=None, opened_after=None)


def _greet(store: Store, agent: Agent, roster: Roster, now: float) -> None:

    liveness.reap(store, roster, now)
    peers = teams.welcome(store, agent, roster, now)
    named = first_few(peers, _PEERS_NAMED) or "none"
    team = safe_name(agent.team or "")
    text = f"You are {agent.name} in team {team}. Live peers: {named}."
    publishing.notify(store, [agent.key], text, now + DAY, now, f"{agent.name}@{agent.team}")
