"""The stored board. This is the only module that writes `branch_states` and `branch_hazards`."""

from __future__ import annotations

from agentstate.base.hints import Collection, Iterable, Sequence
from agentstate.base.record import Record
from agentstate.base.text import encodable, one_line
from agentstate.store.connection import Store

CONFLICT, NAME, MIGRATION, UNKNOWN = "conflict", "name", "migration", "unknown"
TRUNK = ""
"""Stands where another worktree would, for the default branch."""
NAMED = 3
"""The most files, branches or lines that one list names."""


class BoardRow(Record):
    """One worktree. The migration that makes the table describes each field."""

    worktree: str
    repository: str
    branch: str | None = None
    head: str = ""
    state: str = ""
    operation: str | None = None
    fixed: bool = False
    trunk: str | None = None
    tips: str = ""
    remotes: str = ""
    fork: str | None = None
    commits: str = ""
    ahead: int = 0
    behind: int = 0
    uncommitted: int = 0
    pushed: bool = False
    merged: bool = False
    changed_at: float = 0.0
    checked_at: float = 0.0
    news_at: float = 0.0
    ignored: str = ""
    ignored_at: float = 0.0


class Hazard(Record):
    """One thing that would go wrong in a merge, as one of its two sides sees it."""

    worktree: str
    other: str
    other_name: str
    kind: str
    what: str
    path: str
    lines: str
    other_path: str
    other_lines: str

    @property
    def identity(self) -> tuple[str, ...]:
        """What stays the same while the agents go on editing."""
        return self.other, self.kind, self.what if self.kind == NAME else self.path

    def mirrored(self, name: str) -> Hazard:
        """The same from the other side. `name` is this side's."""
        places = (self.other_path, self.other_lines, self.path, self.lines)
        return Hazard(self.other, self.worktree, name, self.kind, self.what, *places)


def name_of(worktree: str, branch: str | None) -> str:
    """What a worktree is called: its branch or, with none, its path."""
    return branch or worktree


def some(items: Sequence[str], separator: str = ", ") -> str:
    """The first few, and a count of the rest."""
    distinct = list(dict.fromkeys(items))
    shown = separator.join(one_line(item, 400) for item in distinct[:NAMED])
    return shown + (f" and {len(distinct) - NAMED} more" if len(distinct) > NAMED else "")


def rows(store: Store, repository: str) -> dict[str, BoardRow]:
    query = f"SELECT {', '.join(BoardRow._fields)} FROM branch_states WHERE repository = ?"
    return {row[0]: BoardRow(*row) for row in store.rows(query, repository)}


def worktrees(store: Store) -> list[tuple[str, str]]:
    """Each that is known, with its repository."""
    return store.rows("SELECT worktree, repository FROM branch_states")


def hazards(store: Store, repository: str, worktree: str | None = None) -> list[Hazard]:
    """Those with the default branch come first."""
    query = (
        f"SELECT {', '.join(Hazard._fields)} FROM branch_states JOIN branch_hazards"
        " USING (worktree) WHERE repository = ?1 AND ifnull(worktree = ?2, 1)"
        " ORDER BY other, kind, path"
    )
    return [Hazard(*row) for row in store.rows(query, repository, worktree)]


def save(store: Store, changed: Collection[BoardRow], gone: Iterable[str]) -> None:
    store.execute_many("DELETE FROM branch_states WHERE worktree = ?", zip(gone))
    store.execute_many(
        f"INSERT OR REPLACE INTO branch_states VALUES ({', '.join('?' * len(BoardRow._fields))})",
        [tuple(row.as_dict().values()) for row in changed],
    )


def replace_hazards(store: Store, worktree: str, found: Iterable[Hazard]) -> None:
    store.execute("DELETE FROM branch_hazards WHERE worktree = ?", worktree)
    store.execute_many(
        f"INSERT INTO branch_hazards VALUES ({', '.join('?' * len(Hazard._fields))})",
        [tuple(map(encodable, each.as_dict().values())) for each in found],
    )


def forget(store: Store, repository: str) -> None:
    """For a repository that is no longer there."""
    with store.write():
        for worktree in (gone := rows(store, repository)):
            replace_hazards(store, worktree, ())
        save(store, (), gone)
