"""Who made each stash, and what it holds. This is the only module that writes `stashes`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agentstate.base.startup import dump_json, load_json
from agentstate.git import stash as git_stash
from agentstate.git.checkout import project_of, read, shared_file, top_of
from agentstate.git.run import Git
from agentstate.git.stash import Stash
from agentstate.journal import snapshots, tables
from agentstate.journal.causes import Cause, Suspects
from agentstate.journal.keeping import Keeper
from agentstate.journal.losses import LostFile
from agentstate.journal.tables import COMMAND, NOBODY, Checkout
from agentstate.store.connection import Store

_MOST_NEW = 10
"""How many stashes one look reads. The next look reads more."""


def makers(store: Store, top: str) -> dict[Stash, tuple[str, bool]]:
    """Each stash, newest first, with its maker's key and whether that is only inferred."""
    found = {}
    for stash in git_stash.stack(top):
        if row := store.row("SELECT agent, inferred FROM stashes WHERE id = ?", stash.commit):
            found[stash] = row[0], bool(row[1])
        else:
            checkout = tables.checkout(store, top) or Checkout(top, project_of(top))
            suspects = Suspects(store, checkout, stash.made_at)
            found[stash] = _maker(suspects.of_stash(stash.made_at))
    return found


def _maker(cause: Cause) -> tuple[str, bool]:
    return (*cause.agents, NOBODY)[0], cause.evidence != COMMAND


def _autostashes(top: str) -> Iterator[Stash]:
    """A rebase that has stopped, in any worktree, holds its stash outside the stack."""
    shared = Path(shared_file(top) or "")
    for file in (
        *shared.glob("rebase-*/autostash"),
        *shared.glob("worktrees/*/rebase-*/autostash"),
    ):
        with suppress(FileNotFoundError):  # The rebase has just ended.
            if (commit := read(str(file))).isalnum():
                yield Stash("autostash", commit, int(file.stat().st_mtime), "")


class Stack:
    """How a repository's stashes have changed since a look last read them."""

    def __init__(self, store: Store, git: Git, checkout: Checkout) -> None:
        self._store, self._git, self._checkout = store, git, checkout
        query = "SELECT id, agent, files FROM stashes WHERE project = ?"
        self._known = {row[0]: row[1:] for row in store.rows(query, checkout.project)}
        is_there = top_of(git.top) == git.top
        self._present = [*git_stash.stack(git.top), *_autostashes(git.top)] if is_there else []
        self._rows: list[tuple[object, ...]] = []
        self.gained: set[str] = set()
        """The paths in the stashes that are new."""

    def keep_new(self, keeper: Keeper, suspects: Suspects) -> Iterator[tuple[Cause, LostFile]]:
        """Yields each file of each new stash, with who stashed it."""
        for stash in [each for each in self._present if each.commit not in self._known][:_MOST_NEW]:
            cause, files = suspects.of_stash(stash.made_at), list(self._read(stash, keeper))
            self.gained.update(file.path for file in files)
            listed = dump_json([[*each.as_dict().values()][1:7] for each in files])
            self._rows.append(
                (stash.commit, *_maker(cause), stash.made_at, self._checkout.project, listed)
            )
            yield from ((cause, file) for file in files)

    def _read(self, stash: Stash, keeper: Keeper) -> Iterable[LostFile]:
        """Its working files, what its second parent has staged, and its third's untracked files."""
        commit = stash.commit
        parts = ((f"{commit}^", commit), (f"{commit}^2",), (f"{commit}^3",))
        files = (file for part in parts for file in snapshots.keep(self._git, keeper, *part))
        return dict.fromkeys(files)

    def dropped(self) -> Iterator[LostFile]:
        """The files of the stashes that are gone, but for those that were applied somewhere."""
        for maker, rows in (self._known[commit] for commit in self._gone):
            files = [LostFile(self._git.top, *row) for row in load_json(rows)]
            lost = list(snapshots.unapplied(self._git, self._store.home, files))
            # Once a file's working version has been applied, its staged one is merely older.
            first = {file.path: file.content for file in reversed(files)}
            gone = {file.path for file in lost if file.content == first[file.path]}
            for file in (file for file in lost if file.path in gone):
                authors = tables.makers_of(self._store, file.checkout, file.path, file.content)
                yield file.replace(victims=tuple({*authors, *filter(None, [maker])}))

    @property
    def _gone(self) -> set[str]:
        return self._known.keys() - {each.commit for each in self._present}

    def save(self) -> None:
        """A stash that an earlier release recorded keeps its maker."""
        self._store.execute_many(
            "INSERT INTO stashes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET project = excluded.project, files = excluded.files",
            self._rows,
        )
        gone = [(commit,) for commit in self._gone]
        self._store.execute_many("DELETE FROM stashes WHERE id = ?", gone)


def release(store: Store, keys: Iterable[str]) -> None:
    store.execute_many("UPDATE stashes SET agent = '' WHERE agent = ?", [(key,) for key in keys])


def prune(store: Store, before: float) -> None:
    """Forget the stashes of repositories that no look has seen lately."""
    store.execute(
        "DELETE FROM stashes WHERE made_at < ?1 AND ifnull(project, '') NOT IN"
        " (SELECT project FROM checkouts WHERE looked_at >= ?1)",
        before,
    )
