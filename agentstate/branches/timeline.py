"""The log's `committed` and `merged` rows, from the difference between two surveys."""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.masking import mask
from agentstate.branches import trunk
from agentstate.branches.sides import Sides
from agentstate.branches.tables import BoardRow
from agentstate.branches.trunk import Trunk
from agentstate.events import Agent
from agentstate.git.run import Git, GitError
from agentstate.settings import Settings
from agentstate.store import history
from agentstate.store.connection import Store

_MAKE_A_COMMIT = ("commit", "cherry-pick", "revert")
_MOST_MOVES = 50


class Milestone(NamedTuple):
    worktree: str
    kind: str
    summary: str
    subject: str = ""
    """A commit's, which is shown only within its project."""


class _Move(NamedTuple):
    """A line of a worktree's reflog."""

    commit: str
    action: str
    subject: str


def entries(
    sides: Sides,
    settings: Settings,
    default: Trunk,
    before: dict[str, BoardRow],
    rows: dict[str, BoardRow],
) -> list[Milestone]:
    found: list[Milestone] = []
    for top, old in before.items():
        row = rows.get(top)
        moves = _moves(settings, top, old.head) if row and row.head != old.head else []
        branch = (row or old).branch
        made = [move for move in reversed(moves) if move.action.startswith(_MAKE_A_COMMIT)]
        for commit, _, subject in made:
            summary = f"{commit[:7]} on {branch or 'no branch'}"
            found.append(Milestone(top, "committed", summary, subject * settings.records_activity))
        had_work = bool(made or (old.ahead and not old.merged))
        if had_work and branch != default.name and _has_landed(sides, default, old, row, moves):
            found.append(Milestone(top, "merged", f"{branch or old.head[:7]} into {default.name}"))
    return found


def _moves(settings: Settings, top: str, since: str) -> list[_Move]:
    """Newest first. There are none if the reflog does not go back to that commit."""
    output = Git(top, settings.environ).run(
        "log", "--walk-reflogs", f"-{_MOST_MOVES}", "--format=%H%x00%gs%x00%s", "HEAD"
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


def note(store: Store, found: list[Milestone], authors: dict[str, str], now: float) -> None:
    """A commit goes to the agent whose call made it, and a merge to the worktree's last agent."""
    for worktree, kind, summary, subject in found:
        if kind == "committed":
            agent = registry.get(store, authors.get(worktree, "")) or _at_work(store, worktree)
        else:
            latest = "worktree = ? AND host IS NULL ORDER BY last_seen_at DESC LIMIT 1"
            agent = next(iter(registry.select(store, latest, worktree)), None)
        if agent is None:
            history.note(store, kind, now, None, None, summary)
        else:
            text = f"{summary}: {mask(subject)}" if subject else summary
            history.note(store, kind, now, agent.key, agent.handle or agent.session_handle, text)


def _at_work(store: Store, worktree: str) -> Agent | None:
    """Another agent's survey may see a commit while the call that made it is still running."""
    agents = registry.select(
        store, "worktree = ? AND status = 'working' AND host IS NULL", worktree
    )
    return agents[0] if len({agent.session_id for agent in agents}) == 1 else None
