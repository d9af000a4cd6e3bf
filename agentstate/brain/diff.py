"""Bringing a source's broadcasts in line with what it holds now. Callers hold the transaction.

A broadcast is known by its content, so a file that is renamed or rewritten tells nobody again.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from agentstate.brain import sources
from agentstate.brain.offers import Offer
from agentstate.broadcasts import addressing, deliveries, messages
from agentstate.broadcasts.audience import AddressBook
from agentstate.broadcasts.drafts import Draft
from agentstate.settings import Settings
from agentstate.store.connection import Store


@dataclass(frozen=True)
class _Known:
    """An item of the last sync."""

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
    *,
    unreadable: Collection[str] = (),
    check_time: Callable[[], None] = lambda: None,
) -> Counter[str]:
    """Counts the broadcasts that were `added`, `kept`, `removed`, or left `retracted`."""
    known, wanted = _known(store, source, now), _by_content(offers)
    book = addressing.address_book(store, settings)
    counts: Counter[str] = Counter()
    for content_hash, offer in wanted.items():
        check_time()
        before = known.pop(content_hash, None)
        if before is None:
            addressing.spread(store, add(store, source, offer, now), book, now)
            counts["added"] += 1
            continue
        if not before.retracted:
            _renew(store, before, offer, book, now)
        _remember(store, source, offer, before.broadcast_id, retracted=before.retracted)
        counts["retracted" if before.retracted else "kept"] += 1
    keys = {offer.draft.key for offer in wanted.values()}
    for content_hash, before in known.items():
        check_time()
        if before.part not in unreadable:
            _forget(store, source, content_hash)
            if not before.retracted:
                how = "replaced" if before.key in keys else "removed"
                messages.withdraw(store, before.broadcast_id, how, now)
                counts["removed"] += 1
        elif not before.retracted:
            messages.update(store, before.broadcast_id, expires_at=before.ttl and now + before.ttl)
            if not before.is_live:
                addressing.spread(store, before.broadcast_id, book, now)
            counts["kept"] += 1
    return counts


def add(
    store: Store, source: str, offer: Offer, now: float, broadcast_id: str | None = None
) -> str:
    """Store a broadcast as the source's own, addressed to nobody yet."""
    broadcast_id = messages.insert(store, _timed(offer, now), now, broadcast_id)
    sources.enrol(store, source)
    _remember(store, source, offer, broadcast_id, retracted=False)
    return broadcast_id


def entry_for(store: Store, source: str, content_hash: str) -> str | None:
    found: str | None = store.value(
        "SELECT broadcast FROM feed_items WHERE source = ? AND content_hash = ?",
        *(source, content_hash),
    )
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
            *(copy, original),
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
        *(now, source),
    )
    return {content_hash: _Known(*rest) for content_hash, *rest in rows}


def _by_content(offers: Iterable[Offer]) -> dict[str, Offer]:
    """Items that say the same thing are one broadcast, for all their audiences."""
    found: dict[str, Offer] = {}
    for offer in sorted(offers, key=lambda offer: -offer.draft.priority):
        content_hash = offer.draft.content_hash
        first = found.setdefault(content_hash, offer)
        if first is not offer:
            to = tuple(sorted({*first.draft.to, *offer.draft.to}))
            found[content_hash] = replace(first, draft=first.draft.replace(to=to))
    return found


def _renew(store: Store, before: _Known, offer: Offer, book: AddressBook, now: float) -> None:
    draft = _timed(offer, now)
    messages.update(store, before.broadcast_id, **messages.options(draft))
    if not before.is_live or (draft.audience, draft.starts_at) != (
        before.audience,
        before.starts_at,
    ):
        addressing.spread(store, before.broadcast_id, book, now)


def _timed(offer: Offer, now: float) -> Draft:
    """Its life counts from this sync or from its start, and ends by any end that it names."""
    draft = offer.draft
    ends = (draft.expires_at, offer.ttl and max(now, draft.starts_at or now) + offer.ttl)
    return draft.replace(expires_at=min(filter(None, ends), default=None))


def _remember(
    store: Store, source: str, offer: Offer, broadcast_id: str, *, retracted: bool
) -> None:
    store.execute(
        "INSERT OR REPLACE INTO feed_items VALUES (?, ?, ?, ?, ?, ?)",
        *(source, offer.draft.content_hash, broadcast_id, offer.part, offer.ttl, retracted),
    )


def _forget(store: Store, source: str, content_hash: str) -> None:
    store.execute(
        "DELETE FROM feed_items WHERE source = ? AND content_hash = ?", source, content_hash
    )
