"""Telling who changed each uncommitted file, from the record, file times, and git's index."""

from __future__ import annotations

import os

from agentstate.git import status as git_status
from agentstate.git.pathspecs import with_parents
from agentstate.git.status import IGNORED, MODIFIED, STAGED, FileStatus
from agentstate.workspace import authorship
from agentstate.workspace.authorship import EDIT, Mark
from agentstate.workspace.runs import NOBODY
from agentstate.workspace.timeline import Timeline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from agentstate.git.run import Git
    from agentstate.git.status import IndexEntry
    from agentstate.store.connection import Store

MAX_SAVED = 10_000
"""Findings that one look may add to the record. The rest are worked out again at the next."""
_MARGIN_NS = 10_000_000
_UNKNOWN = "unknown"
"""The evidence in a row that only lists a file in the view."""


class Attribution:
    """One look at a checkout, whose `status` was read after `as_of`."""

    def __init__(self, store: Store, git: Git, status: Sequence[FileStatus], as_of: float) -> None:
        self._store, self._git, self._status = store, git, status
        self._as_of_ns = int(as_of * 1e9)
        self._recorded: dict[str, list[Mark]] = {}
        for mark in authorship.marks(store, git.top):
            self._recorded.setdefault(mark.path, []).append(mark)
        self._stats: dict[str, os.stat_result | None] = {}
        self._index: dict[str, IndexEntry] = {}
        self.marks: dict[str, list[Mark]] = {}
        """For each file that has been examined, the marks that hold. None means no known author."""

    def examine(self, files: Iterable[FileStatus]) -> list[FileStatus]:
        """Fill in `marks`. Returns the files, less the ignored ones that no edit tool wrote."""
        found = self._with_edited_ignored(files)
        new = [file for file in found if file.path not in self.marks]
        filtered = git_status.filtered(self._git, [f.path for f in new if f.states == {MODIFIED}])
        for file in new:
            self.marks[file.path] = self._candidates(file)
        doubtful = [file for file in new if file.path in filtered or self._needs_git(file)]
        self._drop_settled(doubtful, filtered)
        unexplained = [
            file for file in new if IGNORED not in file.states and not self._is_explained(file)
        ]
        self._infer([file for file in unexplained if not self._only_looks_changed(file, filtered)])
        for file in new:
            if self._only_looks_changed(file, filtered):
                self.marks[file.path] = [m for m in self.marks[file.path] if m.evidence == EDIT]
        return found

    def save(self, *, is_whole: bool, unknown_too: bool = False) -> None:
        """Bring the record up to date. With `is_whole`, the status covered the whole checkout."""
        holding = {mark for marks in self.marks.values() for mark in marks}
        if unknown_too:
            paths = (path for path, marks in self.marks.items() if not marks)
            holding.update(self._nobodys(path) for path in paths)
        unexamined = [file.path for file in self._status if file.path not in self.marks]
        in_use = {parent for path in unexamined for parent in with_parents(path.rstrip("/"))}
        closed = {path[:-1] for path in unexamined if path.endswith("/")}
        recorded = {mark for marks in self._recorded.values() for mark in marks}

        def is_outdated(mark: Mark) -> bool:
            if mark.changed_ns >= self._as_of_ns - _MARGIN_NS:
                return False  # The status may have been read before this change.
            is_ignored = mark.evidence == EDIT and self._is_hidden(mark.path, closed)
            return mark.path in self.marks or (
                is_whole and mark.path not in in_use and not is_ignored
            )

        outdated = list(filter(is_outdated, recorded - holding))
        new = sorted(holding - recorded, key=lambda mark: (not mark.agent, mark.path))[:MAX_SAVED]
        if outdated or new:
            with self._store.write():
                authorship.remove(self._store, self._git.top, outdated)
                authorship.add(self._store, self._git.top, new)

    def _nobodys(self, path: str) -> Mark:
        status = self._stat(path)
        return Mark(
            path, NOBODY, _UNKNOWN, status.st_ctime_ns if status else self._as_of_ns, not status
        )

    def _is_hidden(self, path: str, directories: set[str]) -> bool:
        return not directories.isdisjoint(with_parents(path)) and self._stat(path) is not None

    def _stat(self, path: str) -> os.stat_result | None:
        if path not in self._stats:
            self._stats[path] = authorship.stat(os.path.join(self._git.top, path))
        return self._stats[path]

    def _with_edited_ignored(self, files: Iterable[FileStatus]) -> list[FileStatus]:
        """What a command leaves among ignored files is a by-product, and nobody's work."""
        found, ignored = [], set()
        for file in files:
            if file.states == {IGNORED}:
                ignored.add(file.path.rstrip("/"))
            elif not file.path.endswith("/"):
                found.append(file)
        for path, marks in self._recorded.items() if ignored else ():
            if any(mark.evidence == EDIT for mark in marks) and self._is_hidden(path, ignored):
                found.append(FileStatus(path, frozenset((IGNORED,)), True))
        return found

    def _candidates(self, file: FileStatus) -> list[Mark]:
        """The marks that fit the file as it is, with those of a deleted or moved directory."""
        status = self._stat(file.path)
        keeps_staged_content = file.states == {STAGED, MODIFIED}
        found = []
        for path in with_parents(file.path) if self._recorded else ():
            for mark in self._recorded.get(path, ()):
                if mark.evidence == _UNKNOWN or (IGNORED in file.states and mark.evidence != EDIT):
                    continue
                if path == file.path:
                    if bool(mark.deleted) == (not status) or keeps_staged_content:
                        found.append(mark)
                elif not status and mark.deleted:
                    found.append(mark.replace(path=file.path))
                elif (
                    status
                    and file.is_new
                    and not mark.deleted
                    and status.st_ctime_ns <= mark.changed_ns
                ):
                    found.append(mark.replace(path=file.path, changed_ns=status.st_ctime_ns))
        return found

    def _is_latest(self, mark: Mark) -> bool:
        """Whether the file has not been touched since."""
        status = self._stat(mark.path)
        return status is not None and status.st_ctime_ns == mark.changed_ns

    def _is_explained(self, file: FileStatus) -> bool:
        marks = self.marks[file.path]
        return (
            any(map(self._is_latest, marks))
            if self._stat(file.path)
            else any(m.deleted for m in marks)
        )

    def _needs_git(self, file: FileStatus) -> bool:
        """Whether the file may have been committed or restored since one of its marks."""
        if file.is_new:
            return False
        return not self._stat(file.path) or not all(map(self._is_latest, self.marks[file.path]))

    def _drop_settled(self, files: list[FileStatus], filtered: set[str]) -> None:
        """Drop the marks of changes that were committed or restored before the present one.

        While nothing is staged, the index holds the file's time from when it was last clean.
        Staging overwrites that, and leaves only the time of the last commit to go by.
        """
        self._index.update(git_status.index_entries(self._git, [file.path for file in files]))
        clean_at = {
            file.path: entry.ctime_ns
            for file in files
            if (entry := self._index.get(file.path))
            and entry.ctime_ns
            and STAGED not in file.states
        }
        if rest := [
            file.path for file in files if file.path not in clean_at and self.marks[file.path]
        ]:
            since = min(mark.changed_ns for path in rest for mark in self.marks[path]) / 1e9
            times = git_status.committed_ns(self._git, rest, since)
            clean_at.update((path, times.get(path, 0)) for path in rest)
        for path, time_ns in clean_at.items():
            self.marks[path] = [
                mark
                for mark in self.marks[path]
                if mark.changed_ns > time_ns or (self._is_latest(mark) and path not in filtered)
            ]

    def _only_looks_changed(self, file: FileStatus, filtered: set[str]) -> bool:
        """With its filter off, git cannot compare such a file. Only a new size shows a change."""
        if file.path not in filtered or not (status := self._stat(file.path)):
            return False
        entry = self._index.get(file.path)
        return entry is None or entry.size in (0, status.st_size & 0xFFFFFFFF)

    def _infer(self, files: list[FileStatus]) -> None:
        """A change is by whoever was running a command at the time. ctime cannot be backdated."""
        if not files:
            return
        times = {file.path: self._changed_ns(file.path) for file in files}
        since = {path: self._existed_ns(path) for path in times if not self._stat(path)}
        first = min((*times.values(), *since.values()))
        timeline = Timeline(self._store, self._git.top, first, max(times.values()))
        busy = self._busy_directories() if since else set()
        between: dict[tuple[int, int], set[str]] = {}
        for path, time_ns in times.items():
            agents = timeline.agents_at(time_ns)
            if agents and path in since and self._holder(path) in busy:
                span = (since[path], time_ns)
                if span not in between:
                    between[span] = timeline.agents_between(*span)
                agents = agents | between[span]
            self.marks[path] += authorship.inferred(path, agents, time_ns, path in since)

    def _holder(self, path: str) -> str:
        """A file, or if it is gone, the nearest directory above it that is not."""
        return next((each for each in with_parents(path) if self._stat(each)), "")

    def _changed_ns(self, path: str) -> int:
        status = self._stat(self._holder(path))
        return status.st_ctime_ns if status else 0

    def _existed_ns(self, path: str) -> int:
        return self._index[path].ctime_ns if path in self._index else 0

    def _busy_directories(self) -> set[str]:
        """Those whose time may come from something other than the one deletion in them."""
        busy: set[str] = set()
        deleted: dict[str, str] = {}
        for path in (*(file.path.rstrip("/") for file in self._status), *self._recorded):
            for entry in with_parents(path):
                parent = os.path.dirname(entry)
                if not entry or parent in busy or not (folder := self._stat(parent)):
                    continue
                if status := self._stat(entry):
                    is_cause = status.st_ctime_ns >= folder.st_ctime_ns - _MARGIN_NS
                else:
                    is_cause = deleted.setdefault(parent, entry) != entry
                if is_cause:
                    busy.add(parent)
        return busy
