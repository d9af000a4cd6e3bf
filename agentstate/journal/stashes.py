"""Who made each stash, and what it holds. This is the only module that writes `stashes`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from agentstate.base.files import read_bytes
from agentstate.base.startup import dump_json, load_json
from agentstate.git import stash as git_stash
from agentstate.git.checkout import project_of
from agentstate.git.layout import worktrees
from agentstate.git.run import Git, fields
from agentstate.git.stash import Stash
from agentstate.journal import contents, lines, tables
from agentstate.journal.causes import Cause, Suspects
from agentstate.journal.keeping import Keeper
from agentstate.journal.losses import LostFile
from agentstate.journal.survey import blobs
from agentstate.journal.tables import COMMAND, NOBODY, Checkout
from agentstate.store.connection import Store

_MOST_NEW = 10
"""How many stashes one look reads. The next look reads more."""
_MOST_FILES = 5000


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


class Stack:
    """How a repository's stashes have changed since a look last read them."""

    def __init__(self, store: Store, git: Git, checkout: Checkout) -> None:
        self._store, self._git, self._checkout = store, git, checkout
        query = "SELECT id, agent, files FROM stashes WHERE project = ?"
        self._known = {row[0]: row[1:] for row in store.rows(query, checkout.project)}
        self._present = git_stash.stack(checkout.top)
        self._rows: list[tuple[object, ...]] = []

    def keep_new(self, keeper: Keeper, suspects: Suspects) -> Iterator[tuple[Cause, LostFile]]:
        """Yields each file of each new stash, with who stashed it."""
        for stash in [each for each in self._present if each.commit not in self._known][:_MOST_NEW]:
            cause, files = suspects.of_stash(stash.made_at), list(self._read(stash, keeper))
            listed = dump_json([[*each.as_dict().values()][1:7] for each in files])
            self._rows.append(
                (stash.commit, *_maker(cause), stash.made_at, self._checkout.project, listed)
            )
            yield from ((cause, file) for file in files)

    def _read(self, stash: Stash, keeper: Keeper) -> Iterator[LostFile]:
        """Its working files, and the untracked ones that its third parent has."""
        options = ("diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", "--root")
        output = self._git.run(*options, f"{stash.commit}^", stash.commit)
        output += self._git.run(*options, f"{stash.commit}^3", "--", statuses=(0, 128))
        items = fields(output)[: 2 * _MOST_FILES]
        entries = [
            (path, *entry.split()) for entry, path in zip(items[::2], items[1::2], strict=True)
        ]
        entries = [each for each in entries if each[2] not in ("000000", "160000")]
        found = blobs(self._git, [each[4] for each in entries], keeper.adder.room)
        for path, _, mode, base, blob, _ in entries:
            if (data := found.get(blob)) is not None:
                content = keeper.add(path, data)
                yield LostFile(self._git.top, path, content, int(mode, 8), len(data), "", base)

    def dropped(self) -> Iterator[LostFile]:
        """The files of the stashes that are gone, but for those that were applied somewhere."""
        for maker, files in (self._known[commit] for commit in self._gone):
            for row in load_json(files):
                file = LostFile(self._git.top, *row)
                if contents.is_kept(file.content) and not self._was_applied(file):
                    left = _on_disk(file.location)
                    yield file.replace(victims=(maker,), left_behind=contents.id_of(left))

    @property
    def _gone(self) -> set[str]:
        return self._known.keys() - {each.commit for each in self._present}

    def _was_applied(self, file: LostFile) -> bool:
        tops = {self._git.top, self._checkout.project, *worktrees(self._git.top)}
        present = [_on_disk(os.path.join(top, file.path)) for top in tops]
        if file.content in map(contents.id_of, present):
            return True
        with suppress(contents.MissingError):
            stashed = contents.read(self._store.home, file.content, lines.MAX_TEXT_BYTES)
            base = blobs(self._git, [file.base], lines.MAX_TEXT_BYTES).get(file.base, b"")
            return any(lines.holds_work(each, stashed, base) for each in present)
        return False

    def save(self) -> None:
        """A stash that an earlier release recorded keeps its maker."""
        self._store.execute_many(
            "INSERT INTO stashes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET project = excluded.project, files = excluded.files",
            self._rows,
        )
        gone = [(commit,) for commit in self._gone]
        self._store.execute_many("DELETE FROM stashes WHERE id = ?", gone)

    @property
    def has_changed(self) -> bool:
        return bool(self._rows or self._gone)


def _on_disk(path: str) -> bytes:
    try:
        return read_bytes(path, 100 << 20)
    except (OSError, ValueError):
        return b""


def release(store: Store, keys: Iterable[str]) -> None:
    store.execute_many("UPDATE stashes SET agent = '' WHERE agent = ?", [(key,) for key in keys])


def prune(store: Store, before: float) -> None:
    """Forget the stashes of repositories that no look has seen lately."""
    store.execute(
        "DELETE FROM stashes WHERE made_at < ?1 AND ifnull(project, '') NOT IN"
        " (SELECT project FROM checkouts WHERE looked_at >= ?1)",
        before,
    )
