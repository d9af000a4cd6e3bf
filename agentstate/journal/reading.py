"""Reading back what a checkout's files held: from the store or, for what is committed, from git."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import dropwhile

from agentstate.base.startup import dump_json
from agentstate.git.run import Git, GitError
from agentstate.git.status import indexed_sizes
from agentstate.journal import contents, lines, tables, weave
from agentstate.journal.contents import MissingError
from agentstate.journal.tables import UNKNOWN, File, Version
from agentstate.journal.weave import Weave
from agentstate.store.connection import Store

_BATCH_BYTES, _BATCH_FILES = 2 << 20, 500
_CRLF = b"\r\n"


class FileReader:
    def __init__(self, store: Store, git: Git) -> None:
        self.store, self.git = store, git
        self.versions: dict[str, Version] = {}
        """Those that have been read, or that a look has yet to save."""
        self._committed: dict[tuple[str, str], bytes] = {}
        self._expected: list[File] = []

    def expect(self, files: Iterable[File]) -> None:
        """These are about to be read in this order, so one run of git can serve many."""
        self._expected = [
            file
            for file in files
            if file.base and stat.S_ISREG(file.base_mode) and file.size <= _BATCH_BYTES
            if file.path.isprintable() and file.path == file.path.strip()
        ]

    def data(self, file: File, content: str, limit: int | None = None) -> bytes:
        """One of a file's contents, as it was on disk. Raises MissingError."""
        if not content or content != file.base:
            if content and not contents.is_kept(content):
                raise MissingError("its content was not kept")
            return contents.read(self.store.home, content, limit)
        with suppress(MissingError):
            return contents.read(self.store.home, file.origin or content, limit)
        if (key := (content, file.path)) not in self._committed:
            self._committed = self._read_ahead(key)
        if key not in self._committed:
            form = (
                ("blob",) if stat.S_ISLNK(file.base_mode) else ("--filters", f"--path={file.path}")
            )
            try:
                self._committed[key] = self.git.run("cat-file", *form, content)
            except GitError as error:
                raise MissingError(f"its committed content cannot be read: {error}") from None
        return self._committed[key]

    def _read_ahead(self, first: tuple[str, str]) -> dict[tuple[str, str], bytes]:
        """git gives a batch's sizes before it converts line ends, so a mark parts the contents."""
        keys, room = list[tuple[str, str]](), _BATCH_BYTES
        for file in dropwhile(lambda each: (each.base, each.path) != first, self._expected):
            if len(keys) == _BATCH_FILES or (room := room - file.size) < 0:
                break
            keys.append((file.base, file.path))
        if len(keys) < 2:
            return {}
        mark, asked = os.urandom(16).hex(), "".join(f"{blob} {path}\n" for blob, path in keys)
        try:
            output = self.git.run("cat-file", f"--batch={mark}", "--filters", stdin=asked.encode())
            parts = output.split(f"{mark}\n".encode())[1:]
            return dict(zip(keys, (part[:-1] for part in parts), strict=True))
        except (GitError, ValueError):  # One of them cannot be read, and that one will say why.
            self._expected = []
            return {}

    def lines(self, file: File, content: str) -> list[bytes] | None:
        """None for what is not text, or is not there to be read."""
        if stat.S_ISLNK(file.mode) or stat.S_ISLNK(file.base_mode):
            return None
        try:
            return lines.split(self.data(file, content, lines.MAX_TEXT_BYTES))
        except MissingError:
            return None

    def weave(self, file: File) -> Weave | None:
        """None for a file that is followed as a whole."""
        steps = file.steps.split()
        if (not file.weave and len(steps) > 1) or file.size > lines.MAX_TEXT_BYTES:
            return None
        if (present := self.lines(file, file.content)) is None:
            return None
        if file.weave:
            with suppress(MissingError):
                return weave.decode(contents.read(self.store.home, file.weave), present)
            return None
        if not steps:
            return weave.start(present)
        if (committed := self.lines(file, file.base)) is None:
            return None
        if committed and present and (committed[0][-2:] == _CRLF) != (present[0][-2:] == _CRLF):
            committed = self._as_saved(file, committed)
        return weave.apply(weave.start(committed), present, steps[0], {}).weave

    def _as_saved(self, file: File, committed: list[bytes]) -> list[bytes]:
        """A clean file need not have the line ends that git would give it. Its size tells."""
        old, new = (_CRLF, b"\n") if committed[0].endswith(_CRLF) else (b"\n", _CRLF)
        other = [line.replace(old, new) for line in committed]
        size = indexed_sizes(self.git, [file.path]).get(file.path)
        return other if size == sum(map(len, other)) else committed

    def changes(self, ids: Iterable[str]) -> list[Version]:
        """In the order given. A change that has been forgotten has no author."""
        ids = list(ids)
        if missing := [each for each in ids if each not in self.versions]:
            found = tables.versions(
                self.store, "id IN (SELECT value FROM json_each(?))", dump_json(missing)
            )
            forgotten = Version("", self.git.top, "", 0, (), UNKNOWN, tables.EDITED, "", 0, 0)
            self.versions |= {each: forgotten.replace(id=each) for each in missing}
            self.versions |= {each.id: each for each in found}
        return [self.versions[each] for each in ids]

    def authors(self, file: File, woven: Weave | None) -> list[Version]:
        """The changes whose work a file holds."""
        found = self.changes(file.steps.split())
        edits = {each.id for each in found if each.evidence == tables.EDIT}
        if woven is not None and (writers := weave.authors(woven, edits)):
            return self.changes(sorted(writers))
        wipes = [
            place
            for place, each in enumerate(found)
            if each.effect in (tables.REVERTED, tables.DELETED)
        ]
        since_wipe = found[wipes[-1] + 1 :] if wipes and woven is None else found
        return since_wipe if since_wipe and woven is None else found[-1:]
