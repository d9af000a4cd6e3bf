"""Bringing a source's broadcasts in line with what it holds now. Callers hold the transaction.

A broadcast is known by its content, so a file that is renamed or rewritten tells nobody again.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable

from agentstate.base.record import Record
from agentstate.brain import sources
from agentstate.brain.offers import Offer
from agentstate.broadcasts import addressing, deliveries, messages
from agentstate.broadcasts.drafts import Draft
from agentstate.settings import Settings
from agentstate.store.connection import Store


class _Known(Record):
    """An item of the last sync."""

    content_hash: str
    broadcast_id: str
    key: str | None
    audience: str
    starts_at: float | None
    is_live: bool
    part: str | None
    ttl: float | None
    retracted: bool


def publish(
    store: Store,
    settings: Settings,
    source: str,
    offers: Iterable[Offer],
    now: float,
    unreadable: Collection[str] = (),
    check_time: Callable[[], None] = lambda: None,
) -> Counter[str]:
    """Counts the broadcasts that were `added`, `kept`, `removed`, or left `retracted`."""
    known, wanted = _known(store, source, now), _by_content(offers)
    check_time()
    addressing.open_and_close(store, settings.host_name, now)
    sources.enrol(store, source)
    fresh = {name: offer for name, offer in wanted.items() if name not in known}
    kept = [(known[name], offer) for name, offer in wanted.items() if name in known]
    drafts = (_timed(offer, now) for offer in fresh.values())
    ids = dict(zip(fresh, messages.insert_addressed(store, drafts, now), strict=True))
    _remember(store, source, [(name, ids[name], offer, False) for name, offer in fresh.items()])
    check_time()
    _renew(store, source, kept, now)
    missing = [before for name, before in known.items() if name not in wanted]
    unsure = [each for each in missing if each.part in unreadable and not each.retracted]
    ends = {each.broadcast_id: {"expires_at": each.ttl and now + each.ttl} for each in unsure}
    messages.update_many(store, ends)
    messages.renumber(store, [each.broadcast_id for each in unsure if not each.is_live], now)
    gone = [before for before in missing if before.part not in unreadable]
    removed = _remove(store, source, gone, {offer.draft.key for offer in wanted.values()}, now)
    retracted = sum(before.retracted for before, _ in kept)
    in_force = len(kept) - retracted + len(unsure)
    return +Counter(added=len(fresh), kept=in_force, removed=removed, retracted=retracted)


def _renew(store: Store, source: str, kept: list[tuple[_Known, Offer]], now: float) -> None:
    changes, readdressed = {}, []
    for before, offer in kept:
        if before.retracted:
            continue
        draft = offer.draft
        changes[before.broadcast_id] = {**messages.options(draft), "expires_at": _end(offer, now)}
        has_moved = (draft.audience, draft.starts_at) != (before.audience, before.starts_at)
        if has_moved or not before.is_live:
            readdressed.append((before, draft))
    messages.update_many(store, changes)
    messages.renumber(store, [before.broadcast_id for before, _ in readdressed], now)
    for before, draft in readdressed:
        if draft.audience != before.audience:
            addressing.drop_misaddressed(store, "broadcast = ?", before.broadcast_id)
    moved = [
        (before.content_hash, before.broadcast_id, offer, before.retracted)
        for before, offer in kept
        if (offer.part, offer.ttl) != (before.part, before.ttl)
    ]
    _remember(store, source, moved)


def _remove(
    store: Store, source: str, gone: list[_Known], keys: Collection[str | None], now: float
) -> int:
    """Returns how many were withdrawn. `keys` are those that the source still has."""
    store.execute_many(
        "DELETE FROM feed_items WHERE source = ? AND content_hash = ?",
        [(source, before.content_hash) for before in gone],
    )
    reasons = {
        before.broadcast_id: "replaced" if before.key in keys else "removed"
        for before in gone
        if not before.retracted
    }
    messages.withdraw_many(store, reasons, now)
    return len(reasons)


def add(
    store: Store, source: str, offer: Offer, now: float, broadcast_id: str | None = None
) -> str:
    """Store a broadcast as the source's own, addressed to nobody yet."""
    broadcast_id = messages.insert(store, _timed(offer, now), now, broadcast_id)
    sources.enrol(store, source)
    _remember(store, source, [(offer.draft.content_hash, broadcast_id, offer, False)])
    return broadcast_id


def entry_for(store: Store, source: str, content_hash: str) -> str | None:
    query = "SELECT broadcast FROM feed_items WHERE source = ? AND content_hash = ?"
    found: str | None = store.value(query, source, content_hash)
    return found


def merge_copies(store: Store, now: float) -> None:
    """Fold each imported copy of a source's broadcast into the original, with who has read it."""
    for copy, original in store.rows(
        "SELECT id, broadcast FROM feed_items i JOIN broadcasts b"
        " ON b.content_hash = i.content_hash AND sender = 'feed:' || i.source"
        " WHERE id IS NOT broadcast AND withdrawn_at IS NULL AND origin IS NULL"
    ):
        messages.withdraw(store, copy, "replaced", now)
        for key, *progress in store.rows(
            "SELECT agent, state, sent_at, shown_at, acked_at FROM deliveries"
            " WHERE broadcast = ? AND ? NOT NULL AND state IN ('sent', 'seen', 'acked')",
            copy,
            original,
        ):
            deliveries.save_imported(store, (key, original), *progress)


def _known(store: Store, source: str, now: float) -> dict[str, _Known]:
    # A retraction is noted here because it must outlast the broadcast, which is pruned in time.
    store.execute(
        "UPDATE feed_items SET retracted = 1 WHERE source = ? AND NOT retracted"
        " AND (SELECT withdrawn_as FROM broadcasts WHERE id = broadcast) = 'retracted'",
        source,
    )
    store.execute(
        "DELETE FROM feed_items WHERE source = ? AND NOT retracted"
        " AND NOT EXISTS (SELECT 1 FROM broadcasts WHERE id = broadcast AND withdrawn_at IS NULL)",
        source,
    )
    rows = store.rows(
        "SELECT i.content_hash, broadcast, key, audience, starts_at, live_until > ?, part, ttl,"
        " retracted FROM feed_items i LEFT JOIN broadcasts ON id = broadcast WHERE i.source = ?",
        now,
        source,
    )
    return {row[0]: _Known(*row) for row in rows}


def _by_content(offers: Iterable[Offer]) -> dict[str, Offer]:
    """Items that say the same thing are one broadcast, for all their audiences."""
    found: dict[str, Offer] = {}
    for offer in sorted(offers, key=lambda offer: -offer.draft.priority):
        content_hash = offer.draft.content_hash
        first = found.setdefault(content_hash, offer)
        if first is not offer:
            to = tuple(sorted({*first.draft.to, *offer.draft.to}))
            found[content_hash] = first.replace(draft=first.draft.replace(to=to))
    return found


def _timed(offer: Offer, now: float) -> Draft:
    return offer.draft.replace(expires_at=_end(offer, now))


def _end(offer: Offer, now: float) -> float | None:
    """Its life counts from this sync or from its start, and stops at any end that it names."""
    draft = offer.draft
    ends = (draft.expires_at, offer.ttl and max(now, draft.starts_at or now) + offer.ttl)
    return min(filter(None, ends), default=None)


def _remember(store: Store, source: str, items: list[tuple[str, str, Offer, bool]]) -> None:
    """Each item is a content hash, a broadcast's id, an offer and whether it is retracted."""
    store.execute_many(
        "INSERT OR REPLACE INTO feed_items VALUES (?, ?, ?, ?, ?, ?)",
        [(source, name, id_, offer.part, offer.ttl, out) for name, id_, offer, out in items],
    )
