"""The log's `merged` rows, from the difference between two surveys."""

from itertools import takewhile

from agentstate.agents import registry
from agentstate.branches.sides import Sides
from agentstate.branches.tables import BoardRow
from agentstate.branches.trunk import Trunk
from agentstate.git.run import Git
from agentstate.settings import Settings
from agentstate.store import history
from agentstate.store.connection import Store

_MAKE_A_COMMIT = ("commit", "cherry-pick", "revert")
_MOST_MOVES = 50


def landed(
    sides: Sides,
    settings: Settings,
    trunk: Trunk,
    before: dict[str, BoardRow],
    rows: dict[str, BoardRow],
) -> dict[str, str]:
    """The summary for each worktree whose work the default branch has gained."""
    found = {}
    for top, old in before.items():
        row = rows.get(top)
        branch = (row or old).branch
        if branch == trunk.name or (row and not row.merged and branch == old.branch):
            continue
        moves = _moves(Git(top, settings.environ), old.head) if row and row.head != old.head else []
        has_committed = any(action.startswith(_MAKE_A_COMMIT) for _, action in moves)
        # A branch that was reset or left has nothing ahead either, so its last work is asked about.
        work = (commit for commit, action in moves if not action.startswith(("reset", "checkout")))
        had_work = has_committed or (old.ahead and not old.merged)
        if had_work and trunk.has(sides.scratch, next(work, old.head)):
            found[top] = f"{branch or old.head[:7]} into {trunk.name}"
    return found


def _moves(git: Git, since: str) -> list[list[str]]:
    """Each commit and action in the reflog, newest first. Empty if it ends too soon."""
    output = git.run("log", "--walk-reflogs", f"-{_MOST_MOVES}", "--format=%H%x00%gs", "HEAD")
    moves = [line.split("\0") for line in output.decode(errors="replace").split("\n")[:-1]]
    recent = list(takewhile(lambda move: move[0] != since, moves))
    return recent if len(recent) < len(moves) else []


def note(store: Store, summaries: dict[str, str], now: float) -> None:
    """A merge goes to the worktree's last agent."""
    latest = "worktree = ? AND host IS NULL ORDER BY last_seen_at DESC LIMIT 1"
    for worktree, summary in summaries.items():
        agent = next(iter(registry.select(store, latest, worktree)), None)
        handle = (agent.handle or agent.session_handle) if agent else None
        history.note(store, "merged", now, agent.key if agent else None, handle, summary)
