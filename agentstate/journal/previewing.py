"""Whose lines a call would drop or commit, for a guard to judge before it runs."""

from agentstate.git.run import Git
from agentstate.journal import lines, looks, queue, tables, weave
from agentstate.journal.changes import Holders, holders_of
from agentstate.journal.owners import Owners
from agentstate.journal.reading import FileReader
from agentstate.settings import Settings
from agentstate.store.connection import Store

_PATIENCE = 8.0


def dropped_by(store: Store, settings: Settings, top: str, path: str, new: bytes | None) -> Holders:
    """Whose work would be gone if a file held `new`, or something that is not known.

    A line that would only be moved, reformatted or edited is not gone.
    """
    if queue.pending(store.home, top):
        looks.look(store, settings, top, patience=_PATIENCE)
    if (file := tables.files(store, top, [path]).get(path)) is None or file.is_as_committed:
        return Holders()
    reader = FileReader(store, Git(top, settings.environ))
    woven, after = reader.weave(file), None if new is None else lines.split(new)
    if woven is None or after is None:
        versions = reader.authors(file, woven)
    else:
        dropped = weave.apply(woven, after, weave.UNSEEN, {}).dropped
        versions = reader.changes({line.by for line in dropped})
    return _holders(store, versions)


def staged_by(store: Store, settings: Settings, top: str) -> dict[str, Holders]:
    """Whose work the index has of each file that has changed again since it was staged."""
    reader, found = FileReader(store, Git(top, settings.environ)), {}
    for path, file in tables.files(store, top).items():
        if file.indexed not in ("", file.content):
            woven, staged = reader.weave(file), reader.lines(file, file.indexed)
            if woven and staged and (changes := weave.makers_of(woven, staged)):
                found[path] = _holders(store, reader.changes(changes))
    return found


def _holders(store: Store, versions: list[tables.Version]) -> Holders:
    marks = (
        (tables.NOBODY if each.released else key, each.evidence)
        for each in versions
        for key in each.agents or (tables.NOBODY,)
    )
    return holders_of(marks, Owners(store))
