"""Who made each stash. This is the only module that writes the table `stashes`."""

from __future__ import annotations

from agentstate.git import stash as git_stash
from agentstate.git.checkout import project_of
from agentstate.store.connection import PRUNE_STEP
from agentstate.workspace import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.git.stash import Stash
    from agentstate.store.connection import Store


def makers(store: Store, checkout: str, next_call: str = "") -> dict[Stash, tuple[str, bool]]:
    """Each stash, newest first, with its maker's key and whether that is only inferred.

    `next_call` is the id of a call that is on record but has yet to run.
    """
    found = {}
    stack = git_stash.stack(checkout)
    project = project_of(checkout)
    busy = (
        [run for run in runs.stashing(store, next_call) if project_of(run.checkout) == project]
        if stack
        else []
    )
    for stash in stack:
        row = store.row("SELECT agent, inferred FROM stashes WHERE id = ?", stash.commit)
        maker = next((run.agent for run in busy if _is_from(stash, run)), runs.NOBODY)
        found[stash] = (row[0], bool(row[1])) if row else (maker, False)
    return found


def _is_from(stash: Stash, run: runs.Run) -> bool:
    return stash.made_at >= int(run.started_at)


def before_command(store: Store, checkout: str, call_id: str) -> None:
    """Settle who made the stashes that are there. Their times are too coarse to tell afterwards."""
    if found := makers(store, checkout, call_id):
        _add(store, ((stash, *maker) for stash, maker in found.items()))


def after_command(store: Store, run: runs.Run) -> None:
    """A script may have stashed too, but a call in progress that says so is the likelier maker."""
    found = makers(store, run.checkout).items()
    new = [stash for stash, (key, _) in found if _is_from(stash, run) and (run.stashes or not key)]
    if new:
        _add(store, ((stash, run.agent, not run.stashes) for stash in new))


def _add(store: Store, rows: Iterable[tuple[Stash, str, bool]]) -> None:
    store.execute_many(
        "INSERT OR IGNORE INTO stashes VALUES (?, ?, ?, ?)",
        ((stash.commit, agent, inferred, stash.made_at) for stash, agent, inferred in rows),
    )


def agents(store: Store) -> list[str]:
    return store.column("SELECT DISTINCT agent FROM stashes")


def release(store: Store, keys: Iterable[str]) -> None:
    store.execute_many(
        "UPDATE stashes SET agent = ? WHERE agent = ?", ((runs.NOBODY, key) for key in keys)
    )


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM stashes WHERE id IN (SELECT id FROM stashes WHERE made_at < ?"
        f" AND agent NOT IN ({runs.STILL_HELD}) LIMIT {PRUNE_STEP})",
        before,
    )
