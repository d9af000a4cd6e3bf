"""Keeping what is staged, where the index holds something other than the file."""

import time
from collections.abc import Iterator, Mapping

from agentstate.journal import contents, lines, survey, tables
from agentstate.journal.causes import Cause
from agentstate.journal.keeping import Keeper
from agentstate.journal.ledger import Ledger
from agentstate.journal.losses import LostFile
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import File

_PLAIN = 0o100644


def keep(reader: FileReader, keeper: Keeper, ledger: Ledger, restaged: list[File]) -> None:
    """Store the staged contents of these files."""
    different = [file for file in restaged if file.indexed not in ("", file.content)]
    found = survey.blobs(reader.git, [file.indexed for file in different], keeper.adder.room)
    for file in different:
        if (data := found.get(file.indexed)) is not None:
            is_new = not contents.exists(reader.store.home, file.indexed)
            staged = file.replace(content=keeper.add(file.path, data), size=len(data))
            if is_new:
                staged = staged.replace(mode=file.mode or _PLAIN, seen_at=time.time())
                ledger.version(File(file.path), staged, Cause(), tables.STAGED)


def lost(
    reader: FileReader, known: Mapping[str, File], now: Mapping[str, File]
) -> Iterator[LostFile]:
    """The staged contents that only the index had, and that it no longer has."""
    for path, before in known.items():
        file = now.get(path) or File(path, base=before.base, content=before.base)
        if before.indexed in ("", before.content, file.indexed, file.content, file.base):
            continue
        if file.content not in ("", before.base) and file.content in (file.indexed, file.base):
            continue  # The file has been staged again, which supersedes it.
        try:
            staged = contents.read(reader.store.home, before.indexed)
        except contents.MissingError:
            continue
        base = b"".join(reader.lines(before, before.base) or ())
        present = b"".join(reader.lines(file, file.content) or ())
        if not lines.holds_work(present, staged, base):
            top = reader.git.top
            yield LostFile(
                top,
                path,
                before.indexed,
                before.mode or before.base_mode or _PLAIN,
                len(staged),
                before.folders,
                left_behind=file.content,
                victims=tables.makers_of(reader.store, top, path, before.indexed),
            )
