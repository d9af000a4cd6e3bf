"""Keeping the journal within its days, its bytes and the room on the disk."""

import os
import time
from contextlib import suppress

from agentstate.agents.registry import RUNNING
from agentstate.base.errors import StoreBusyError
from agentstate.base.files import write_atomically
from agentstate.base.startup import dump_json
from agentstate.base.times import HOUR
from agentstate.journal import commits, contents, locking, losses, queue, stashes, tables
from agentstate.journal.tables import NOT_KEPT, SHREDDED
from agentstate.settings import Settings
from agentstate.store.connection import Store

_HIGH, _LOW = 0.9, 0.8
"""Past the first share of its bound, the journal is brought down to the second."""
_PATIENCE = 30.0
_UNUSED, _UNCOMMITTED, _LOST, _PRESENT = 0, 2, 3, 4
_BY_WORTH = f"""
WITH uses (id, worth) AS (
  SELECT content, {_UNCOMMITTED} - committed FROM file_versions WHERE seen_at >= ?1
  UNION ALL SELECT before, {_UNCOMMITTED} - committed FROM file_versions WHERE seen_at >= ?1
  UNION ALL SELECT content, {_LOST} FROM lost_files
  UNION ALL SELECT weave, {_LOST} FROM lost_files
  UNION ALL SELECT value, {_PRESENT} FROM files,
    json_each(json_array(content, origin, indexed, weave))
  UNION ALL SELECT json_extract(value, '$[1]'), {_PRESENT} FROM stashes, json_each(stashes.files)
)
SELECT id, size, ifnull(worth, {_UNUSED}) AS worth FROM contents
LEFT JOIN (SELECT id, max(worth) AS worth FROM uses GROUP BY id) USING (id)
ORDER BY 3, kept_at
"""
"""What has since been committed goes first, then other versions, then losses, each by age."""


def tidy_if_due(store: Store, settings: Settings, now: float, needed: int = 0) -> None:
    """Once an hour, or when the journal or the disk is too full for `needed` more bytes."""
    marker = os.path.join(store.home, "journal", "tidied")
    try:
        is_due = abs(now - os.stat(marker).st_mtime) > HOUR
    except FileNotFoundError:
        is_due = True
    excess = max(_over_bound(store, settings, needed, _HIGH), _short_on_disk(store, needed))
    if is_due or excess > 0:
        with suppress(StoreBusyError), locking.everything(store, 1.0 if needed else 0):
            _expire(store, now)
            _evict(store, now, _over_bound(store, settings, needed, _LOW))
            if (short := _short_on_disk(store, needed)) > 0:
                _evict(store, now, short, spared=_UNCOMMITTED)
            if is_due:
                _sweep(store)
                write_atomically(marker, b"", durable=False)
                os.utime(marker, (now, now))


def _over_bound(store: Store, settings: Settings, needed: int, share: float) -> float:
    return contents.used(store) + needed - settings.journal_max_bytes * share


def _short_on_disk(store: Store, needed: int) -> int:
    """Emptying the journal is no cure for a disk that something else has filled."""
    short = needed - contents.free_on_disk(store.home)
    return short if short < contents.used(store) / 2 else 0


def _expire(store: Store, now: float) -> None:
    before = now - losses.LIFE
    abandoned = (
        "max(looked_at, changed_at, narrowed_at) < ? AND top NOT IN"
        f" (SELECT checkout FROM authorship JOIN conversations ON key = agent WHERE {RUNNING})"
    )
    with store.write():
        losses.delete(
            store, store.column("SELECT id FROM rescue_copies WHERE kept_at <= ?", before)
        )
        for checkout in tables.checkouts(store, abandoned, before):
            tables.forget(store, checkout.top)
        tables.prune(store, before)
        stashes.prune(store, before)
        commits.prune(store, before)


def _evict(store: Store, now: float, excess: float = 0, spared: int = _PRESENT) -> None:
    """What a file holds now is never dropped, since that is what the next call could destroy.

    Work that git lacks gives way only to the journal's own bound. A full disk may pass in a moment.
    """
    doomed = []
    for content, size, worth in store.rows(_BY_WORTH, now - losses.LIFE):
        if worth == _UNUSED or (excess > 0 and worth < spared):
            doomed.append(content)
            excess -= size
    _drop(store, doomed)


def _drop(store: Store, ids: list[str]) -> None:
    """Delete contents, and the losses that are left with nothing. No look may be running."""
    contents.delete(store, ids)
    losses.forget_contents(store, dump_json(ids))


def _sweep(store: Store) -> None:
    """Delete what killed processes left behind."""
    contents.sweep(store)
    root = os.path.dirname(queue.folder(store.home, ""))
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            with suppress(FileNotFoundError):
                if time.time() - os.stat(path).st_mtime > (HOUR if folder == root else losses.LIFE):
                    os.unlink(path)


def delete_losses(store: Store, ids: list[str]) -> None:
    """Their contents go too, but for those that a file holds now or that another loss has."""
    with locking.everything(store, _PATIENCE):
        theirs = {file.content for each in ids for file in losses.files(store, "loss = ?", each)}
        losses.delete(store, ids)
        rows = store.rows(_BY_WORTH, 0)
        contents.delete(
            store, [each for each, _, worth in rows if each in theirs and worth < _LOST]
        )


def shred(store: Store, places: list[tuple[str, str]]) -> list[tables.Version]:
    """Drop every content that these files have had. Returns the versions that had one."""
    with locking.everything(store, _PATIENCE):
        found: list[tables.Version] = []
        doomed: set[str] = set()
        for top, path in places:
            where = ("checkout = ? AND path = ?", top, tables.stored(path))
            found += tables.versions(store, *where)
            doomed.update(
                c for each in losses.files(store, *where) for c in (each.content, each.weave)
            )
            for file in tables.files(store, top, [path]).values():
                doomed.update((file.content, file.origin, file.indexed, file.weave))
                if file.content and not file.is_as_committed:
                    marked = SHREDDED + file.content.lstrip(NOT_KEPT + SHREDDED)
                    tables.save_files(store, top, [file.replace(content=marked, weave="")])
        doomed.update(content for each in found for content in (each.content, each.before))
        held = [each for each in found if contents.exists(store.home, each.content)]
        _drop(store, sorted(doomed - {""}))
        _evict(store, time.time())  # A weave that nothing uses any more may have lines too.
        _sweep(store)
    return held
