"""When a checkout is looked at, how far the look reaches, and which others it takes in."""

import os
import time
from collections.abc import Collection
from contextlib import suppress

from agentstate.agents.registry import RUNNING
from agentstate.base.errors import StoreBusyError
from agentstate.base.files import size_of
from agentstate.base.text import one_line
from agentstate.base.times import DAY, HOUR
from agentstate.git import run
from agentstate.git.checkout import git_directory, project_of, top_of
from agentstate.git.layout import worktrees
from agentstate.git.run import Git, GitError
from agentstate.git.status import Listing
from agentstate.journal import locking, moves, queue, tables, warnings
from agentstate.journal.look import Look, OwnChange
from agentstate.journal.queue import NAMED, NESTED, WHOLE
from agentstate.journal.survey import MAX_FILES, Survey
from agentstate.journal.tables import Checkout
from agentstate.settings import Settings
from agentstate.store.connection import Store

PATIENCE = 30.0
"""Seconds to wait for another look at the same checkout."""
SLOW = 5.0
"""A checkout that git needs more seconds for is too slow to look at."""
_NESTED_SECONDS = 1.0
"""What a prompt's look spends on the checkouts inside, those that were seen longest ago first."""
_FRESH = 0.25
"""Seconds. An older status has waited for a lock, and may lack what was saved meanwhile."""
_MOST_STAMPS = 1000
_MOST_UNATTENDED = 3


def catch_up(
    store: Store,
    settings: Settings,
    top: str,
    max_age: float = 0,
    *,
    must_succeed: bool = False,
    patience: float = PATIENCE,
    listed: Listing | None = None,
) -> None:
    """Bring a checkout's record up to date, for whatever is about to report on it.

    It runs no git if nothing is known to have changed, and the last look is under `max_age` old.
    A look does what it can without git, so only with `must_succeed` does that raise GitError.
    """
    known = tables.checkout(store, top)
    is_recent = known and time.time() - known.looked_at < max_age
    if not is_recent or queue.pending(store.home, top) or has_changed(store, top):
        with locking.checkout(store, top, patience):
            found = look_under_lock(store, settings, top, WHOLE, listed=listed)
        if must_succeed and found and found.trouble:
            raise GitError(found.trouble)


def stalest(store: Store, tops: Collection[str], effort: float, older_than: float) -> set[str]:
    """The checkouts that were seen longest ago, of those last seen before `older_than`.

    A change that no hook saw shows only to `git status`, whose cost follows the size of the index.
    So `effort` is in bytes of index, and the checkouts are taken until it is spent.
    """
    found = set()
    for looked_at, top in sorted((_looked_at(store, top), top) for top in tops):
        if effort > 0 and looked_at < older_than:
            found.add(top)
            effort -= index_size(top)
    return found


def index_size(top: str) -> int:
    found = git_directory(top)
    return size_of(os.path.join(found[1], "index")) if found else 0


def has_run_git(store: Store, top: str) -> bool:
    """Whether git may have staged, committed or switched since the last look.

    Each of those renames a file into the git directory, whose time comes from a coarser clock.
    """
    found = git_directory(top)
    try:
        return not found or os.stat(found[1]).st_mtime > _looked_at(store, top) - 0.1
    except OSError:
        return True


def _looked_at(store: Store, top: str) -> float:
    return known.looked_at if (known := tables.checkout(store, top)) else 0


def has_changed(store: Store, top: str) -> bool:
    """Whether one of the files that held uncommitted work has changed, as any loss makes it."""
    stamps = tables.stamps(store, top, _MOST_STAMPS)
    return any(queue.sight(top, path).stamp != stamp.rstrip("?") for path, stamp in stamps.items())


def disturbed(store: Store, top: str) -> list[str]:
    """The other checkouts that a script in this one may have reached, and that have changed."""
    project = known.project if (known := tables.checkout(store, top)) else project_of(top)
    inside = tables.checkouts(store, "top > ?1 || '/' AND top < ?1 || '0'", top)
    around = tables.checkouts(store, "top = ?", top_of(os.path.dirname(top)))
    others = {*tables.checkouts(store, "project = ?", project), *inside, *around}
    changed = [each.top for each in others if each.top != top and has_changed(store, each.top)]
    return [*changed, *_unattended(store, top, {each.top: each for each in others})]


def _unattended(store: Store, top: str, known: dict[str, Checkout]) -> list[str]:
    """Some of the worktrees that only the person works in, if a prompt has come meanwhile."""
    attended = store.rows(
        "SELECT worktree, started_at FROM conversations LEFT JOIN turns USING (terminal)"
        f" WHERE {RUNNING}"
    )
    prompted_at = max((at or 0 for worktree, at in attended if worktree == top), default=0)
    tops = {project_of(top), *worktrees(top)} - {top, *(worktree for worktree, _ in attended)}
    due = [
        (last.looked_at if last else 0, each)
        for each in tops
        if (last := known.get(each)) is None
        or (last.looked_at < prompted_at and time.time() - last.changed_at < DAY)
    ]
    return [each for _, each in sorted(due) if top_of(each) == each][:_MOST_UNATTENDED]


def look(
    store: Store, settings: Settings, top: str, reach: int = NAMED, patience: float = PATIENCE
) -> None:
    """Meet a checkout's pending requests, and reach at least this far."""
    with locking.checkout(store, top, patience):
        look_under_lock(store, settings, top, reach)


def look_under_lock(
    store: Store,
    settings: Settings,
    top: str,
    reach: int = NAMED,
    at_risk: Collection[str] = (),
    own: OwnChange | None = None,
    listed: Listing | None = None,
) -> Survey | None:
    """Whatever is at or below `at_risk` is kept if it fits, even if it is ignored or large.

    `listed` is a status of the whole checkout, which saves another if it is still fresh.
    """
    requests = [queue.read(file)[1] for file in queue.pending(store.home, top)]
    reach = max((reach, *(request.reach for request in requests)))
    paths = {*at_risk, *(path for request in requests for path in request.paths)}
    found = None
    if (known := tables.checkout(store, top)) is None:
        moves.arrive(store, top)
    if (paths or reach > NAMED) and not (known and moves.follow(store, known)):
        fresh = listed if listed and _is_latest(listed, store, top, requests) else None
        found = _look(store, settings, top, reach > NAMED, paths, bool(at_risk), own, fresh)
        if found.is_whole:
            _look_inside(store, settings, found.nested, reach == NESTED)
    for request in () if store.is_copy else requests:
        with suppress(FileNotFoundError):
            os.unlink(request.file)
    return found


def _is_latest(listed: Listing, store: Store, top: str, requests: list[queue.LookRequest]) -> bool:
    known = tables.checkout(store, top) or Checkout(top, "")
    news = max(known.looked_at, known.changed_at, *(each.at for each in requests))
    return news < listed.began_at and 0 <= time.time() - listed.ended_at < _FRESH


def _look(
    store: Store,
    settings: Settings,
    top: str,
    is_whole: bool,
    paths: set[str],
    is_thorough: bool,
    own: OwnChange | None,
    listed: Listing | None,
) -> Survey:
    checkout = tables.checkout(store, top) or Checkout(top, project_of(top))
    found, trouble, failure = None, "", ""
    home = os.path.realpath(settings.expand("~"))
    if is_whole and top == home:
        trouble = "it is your home directory"
    elif is_whole and not _is_resting(checkout):
        found, trouble = _survey(settings, top, paths, True, is_thorough, listed)
    if trouble and top_of(top) == top:
        checkout = _narrowed(store, checkout, trouble)
    look = Look(store, settings, checkout, is_thorough, own)
    if found is None:
        paths = paths | look.known.keys() if is_whole else paths
        if paths:
            found, failure = _survey(settings, top, paths, False, is_thorough, listed)
    try:
        if found:
            look.take(found, has_git=True)
    except GitError as error:
        found, failure = None, str(error)
        look = Look(store, settings, _narrowed(store, checkout, failure), is_thorough, own)
    if found is None:
        found = Survey(Git(top, settings.environ), paths, False, False)
        found.assume(checkout.head, look.known.values(), failure or trouble * (top != home))
        look.take(found, has_git=False)
    if top_of(top) != top and not os.path.isdir(top):
        tables.forget(store, top)
    return found


def _survey(
    settings: Settings,
    top: str,
    paths: set[str],
    is_whole: bool,
    is_thorough: bool,
    listed: Listing | None,
) -> tuple[Survey | None, str]:
    """A survey, or else why there is none."""
    found = Survey(Git(top, settings.environ, min(SLOW, run.TIMEOUT)), paths, is_whole, is_thorough)
    try:
        found.read(but_for=os.path.realpath(settings.home), listed=listed)
    except GitError as error:
        return None, str(error)
    if len(found.entries) > MAX_FILES:
        return None, f"it has over {MAX_FILES:,} uncommitted files"
    return found, ""


def _narrowed(store: Store, checkout: Checkout, trouble: str) -> Checkout:
    now = time.time()
    if not checkout.narrowed and "not a git repository" not in trouble:
        text = (
            f"in {one_line(checkout.top, 200)} only the files that calls name are kept and"
            f" given an author, because {trouble}"
        )
        warnings.add(store, warnings.ANY_SESSION, text, now)
    return checkout.replace(narrowed=trouble, narrowed_at=now, looked_at=0)


def _is_resting(checkout: Checkout) -> bool:
    """A checkout that git fails in at once is tried again at once, and a slow one in an hour."""
    is_costly = "too long" in checkout.narrowed or "uncommitted files" in checkout.narrowed
    return is_costly and time.time() - checkout.narrowed_at < HOUR


def _look_inside(store: Store, settings: Settings, nested: list[str], is_due: bool) -> None:
    """A call works in its checkout's submodules, but a worktree inside has calls of its own."""
    deadline = time.monotonic() + _NESTED_SECONDS
    known = {top: tables.checkout(store, top) for top in nested if top_of(top) == top}
    for top, last in sorted(known.items(), key=lambda each: each[1].looked_at if each[1] else 0):
        is_worktree = last is not None and _is_linked(top)
        if (is_due or not is_worktree) and time.monotonic() < deadline:
            with suppress(StoreBusyError):  # Then it is being looked at already.
                look(store, settings, top, NESTED if is_due else WHOLE, _NESTED_SECONDS)


def _is_linked(top: str) -> bool:
    found = git_directory(top)
    return found is not None and os.path.exists(os.path.join(found[1], "commondir"))
