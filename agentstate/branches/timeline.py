"""The log's `merged` rows, from the difference between two surveys."""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.branches import trunk
from agentstate.branches.sides import Sides
from agentstate.branches.tables import BoardRow
from agentstate.branches.trunk import Trunk
from agentstate.git.run import Git, GitError
from agentstate.settings import Settings
from agentstate.store import history
from agentstate.store.connection import Store

_MAKE_A_COMMIT = ("commit", "cherry-pick", "revert")
_MOST_MOVES = 50


class Landed(NamedTuple):
    worktree: str
    summary: str


class _Move(NamedTuple):
    """A line of a worktree's reflog."""

    commit: str
    action: str


def entries(
    sides: Sides,
    settings: Settings,
    default: Trunk,
    before: dict[str, BoardRow],
    rows: dict[str, BoardRow],
) -> list[Landed]:
    found: list[Landed] = []
    for top, old in before.items():
        row = rows.get(top)
        moves = _moves(settings, top, old.head) if row and row.head != old.head else []
        branch = (row or old).branch
        has_committed = any(move.action.startswith(_MAKE_A_COMMIT) for move in moves)
        had_work = has_committed or (old.ahead and not old.merged)
        if had_work and branch != default.name and _has_landed(sides, default, old, row, moves):
            found.append(Landed(top, f"{branch or old.head[:7]} into {default.name}"))
    return found


def _moves(settings: Settings, top: str, since: str) -> list[_Move]:
    """Newest first. There are none if the reflog does not go back to that commit."""
    output = Git(top, settings.environ).run(
        "log", "--walk-reflogs", f"-{_MOST_MOVES}", "--format=%H%x00%gs", "HEAD"
    )
    moves = [_Move(*line.split("\0")) for line in output.decode(errors="replace").split("\n")[:-1]]
    recent = list(takewhile(lambda move: move.commit != since, moves))
    return recent if len(recent) < len(moves) else []


def _has_landed(
    sides: Sides, default: Trunk, old: BoardRow, row: BoardRow | None, moves: list[_Move]
) -> bool:
    """A branch that was reset or left has nothing ahead either, so its last work is asked about."""
    if row and not row.merged and row.branch == old.branch:
        return False
    kept = [move.commit for move in moves if not move.action.startswith(("reset", "checkout"))]
    with suppress(GitError):
        head = kept[0] if kept else old.head
        return any(trunk.is_merged(sides.scratch, head, tip) for tip in default.tips.values())
    return False


def note(store: Store, found: list[Landed], now: float) -> None:
    """A merge goes to the worktree's last agent."""
    latest = "worktree = ? AND host IS NULL ORDER BY last_seen_at DESC LIMIT 1"
    for worktree, summary in found:
        agent = next(iter(registry.select(store, latest, worktree)), None)
        handle = (agent.handle or agent.session_handle) if agent else None
        history.note(store, "merged", now, agent.key if agent else None, handle, summary)
