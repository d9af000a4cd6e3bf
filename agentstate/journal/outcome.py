"""What an agent has to show for its work, for the person who is to review it."""

from __future__ import annotations

import os
from contextlib import suppress

from agentstate.agents import turns
from agentstate.base.errors import StoreBusyError
from agentstate.base.hints import Sequence
from agentstate.base.lazy import load
from agentstate.calls.table import DONE, Call
from agentstate.journal import queue
from agentstate.journal.tables import IGNORED
from agentstate.settings import Settings
from agentstate.store.connection import Store

_PATIENCE = 1.5
"""Seconds to wait for a look that is under way. A client waits for the hook that does this."""
_VERSIONS = (
    "SELECT v.checkout, v.path, v.before, v.before_mode, v.content, v.mode"
    " FROM file_versions v LEFT JOIN files f USING (checkout, path), json_each(agents) a"
    " WHERE v.seen_at >= ? AND a.value IN (SELECT key FROM conversations WHERE terminal = ?)"
    f" AND f.status IS NOT '{IGNORED}' ORDER BY v.rowid"
)
_COMMITS = (
    "SELECT checkout, id FROM made_commits JOIN conversations ON key = agent"
    " WHERE made_at >= ? AND terminal = ? ORDER BY made_at"
)


def left_work(store: Store, settings: Settings, calls: Sequence[Call], since: float) -> bool:
    """Whether these calls of one terminal have left a file changed, or made a commit.

    Outside a checkout nothing is looked at, so there an edit tool that succeeded counts.
    """
    for top in {top for call in calls for top in call.places}:
        if queue.pending(store.home, top):
            with suppress(StoreBusyError):
                load("agentstate.journal.looks:look")(store, settings, top, patience=_PATIENCE)
    first: dict[tuple[str, str], list[object]] = {}
    last = dict(first)
    terminal = calls[0].terminal
    for top, path, *states in store.rows(_VERSIONS, since, terminal):
        first.setdefault((top, path), states[:2])
        last[top, path] = states[2:]
    has_committed = bool(store.value(_COMMITS, since, terminal))
    return first != last or has_committed or any(_is_unwatched_edit(call) for call in calls)


def _is_unwatched_edit(call: Call) -> bool:
    is_in_project = any(path.startswith(f"{call.cwd}/") for path in call.writes)
    return is_in_project and call.state == DONE and not call.places


def committed(store: Store, settings: Settings, terminal: str) -> bytes:
    """The commits of a terminal's latest turn, as `git show` gives them."""
    shown = ("show", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--format=medium")
    git = load("agentstate.git.run:Git")  # The hook at a turn's end has no use for git.
    return b"\n".join(
        git(top, settings.environ).run(*shown, "--no-color", commit)
        for top, commit in store.rows(_COMMITS, turns.began_at(store, terminal), terminal)
        if os.path.isdir(top)
    )
