"""One session's part of a checkout's uncommitted work: to show it, or to take it out."""

import stat
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentstate.git import status as git_status
from agentstate.journal import tables, weave
from agentstate.journal.contents import MissingError
from agentstate.journal.generated import is_generated
from agentstate.journal.patches import Difference, Side
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import DELETED, REVERTED, UNCERTAIN, File, Version
from agentstate.journal.weave import Weave

_PLAIN = 0o100644


class Selection(NamedTuple):
    """The changes that these agents have made since a time."""

    keys: frozenset[str]
    since: float = 0.0
    is_trusting: bool = False
    """A change counts even if the person may have made it instead."""

    def is_theirs(self, version: Version) -> bool:
        agents = set(version.agents) - ({tables.NOBODY} if self.is_trusting else set())
        return bool(agents) and agents <= self.keys

    def may_be_theirs(self, version: Version) -> bool:
        return version.evidence == UNCERTAIN and not self.keys.isdisjoint(version.agents)


class Obstacle(NamedTuple):
    """Why a session's changes cannot be taken out of a file."""

    path: str
    why: str
    lines: tuple[int, ...] = ()
    others: tuple[Version, ...] = ()


class Reversal(NamedTuple):
    """A file without a session's changes."""

    file: File
    present: Side | None
    result: Side | None
    steps: str
    woven: Weave | None


class Share:
    """A session's share of one file."""

    def __init__(self, reader: FileReader, file: File, selection: Selection) -> None:
        self._reader, self.file = reader, file
        self._woven = reader.weave(file)
        self._all = reader.changes(file.steps.split())
        self._steps = _standing(self._all, selection)
        referred = {line.by for line in self._woven or () if line.by} - set(file.steps.split())
        versions = [*reader.changes(referred), *self._steps]
        self._ever = {each.id for each in versions if self._counts(each, selection)}
        recent = [each for each in versions if each.seen_at >= selection.since]
        self._chosen = self._ever.intersection(each.id for each in recent)
        uncounted = [
            each
            for each in recent
            if each.id not in self._ever and not selection.keys.isdisjoint(each.agents)
        ]
        is_ignored = file.status == tables.IGNORED
        self._doubtful = [] if is_ignored else list(filter(selection.may_be_theirs, uncounted))
        self.is_passed_over = bool(
            is_ignored and uncounted and file.content and not self._is_output
        )
        """Whether it is an ignored file with a change that is left out, which must be said."""

    @property
    def _is_output(self) -> bool:
        return is_generated(self.file.path, is_ignored=True)

    def _counts(self, version: Version, selection: Selection) -> bool:
        """Among ignored files, a script's edit is work only in a text that no script has made.

        The rest, such as reports and databases, change at every run, and would stop every undo.
        """
        if not selection.is_theirs(version):
            return False
        is_meant = version.evidence in (tables.EDIT, tables.COMMAND) or version.effect == DELETED
        if is_meant or self.file.status != tables.IGNORED:
            return True
        is_scripts = any(each.evidence in (tables.SCRIPT, UNCERTAIN) for each in self._all[:1])
        is_written = self._woven is not None and not is_scripts
        return (is_written or selection.is_trusting) and not self._is_output

    @property
    def is_in_doubt(self) -> bool:
        """Whether the file holds a change that may be the session's, or may not."""
        ids = {each.id for each in self._doubtful}
        if self._woven is None:  # A file that is followed as a whole cannot be taken apart.
            places = [place for place, each in enumerate(self._steps) if each.id in self._chosen]
            return bool(ids) or bool(places and places[-1] - places[0] >= len(places))
        if not ids:
            return False
        return weave.present(weave.without(self._woven, ids)) != weave.present(self._woven)

    @property
    def has_removed(self) -> bool:
        """Whether it took out lines that others had not committed, which no patch can show."""
        gone = (line for line in self._woven or () if line.died in self._chosen)
        return any(line.by and line.by not in self._ever and not line.lives_on for line in gone)

    def difference(self) -> Difference | None:
        """From the commit with the session's earlier changes, to the commit with all of them."""
        if not self._chosen or self.file.is_as_committed:
            return None
        if self._woven is None and self.is_in_doubt:
            return None
        if self._woven is None:
            last = max(place for place, each in enumerate(self._steps) if each.id in self._chosen)
            first = next(each for each in self._steps if each.id in self._chosen)
            before = self._side(first.before, first.before_mode)
            after = self._side(self._steps[last].content, self._steps[last].mode)
        else:
            earlier = weave.without(self._woven, self._chosen)
            before = self._text(weave.only(earlier, self._ever), self._ever - self._chosen)
            after = self._text(weave.only(self._woven, self._ever), self._ever)
        return Difference(self.file.path, before, after) if before != after else None

    def _text(self, lines: list[bytes], changes: Collection[str]) -> Side | None:
        """The file as these changes alone would have left it."""
        exists, mode = bool(self.file.base), self.file.base_mode or _PLAIN
        for each in (each for each in self._steps if each.id in changes):
            exists = bool(each.content) and (exists or not each.before)
            if each.content and (not each.before or (each.mode ^ each.before_mode) & stat.S_IXUSR):
                mode = each.mode
        is_there = lines or (exists and (self.file.content or self.file.base))
        return Side(b"".join(lines), _plain(mode)) if is_there else None

    def _side(self, content: str, mode: int) -> Side | None:
        return Side(self._reader.data(self.file, content), mode) if content else None

    def reversal(self) -> Reversal | Obstacle | None:
        """None if the session has nothing in the file."""
        path = self.file.path
        if self._doubtful and self.is_in_doubt:
            ids = {each.id for each in self._doubtful}
            present = (line for line in self._woven or () if not line.died)
            numbers = tuple(n for n, line in enumerate(present, 1) if line.born in ids)
            return Obstacle(
                path, "the author is uncertain, and may be", numbers, tuple(self._doubtful)
            )
        if not self._chosen:
            return None
        try:
            found = self._of_whole() if self._woven is None else self._of_lines(self._woven)
        except MissingError as error:
            return Obstacle(path, str(error))
        if isinstance(found, Obstacle):
            return found
        if (
            self.file.base
            and not self.file.origin
            and git_status.filtered(self._reader.git, [path])
        ):
            return Obstacle(path, "a git filter hides what it held before")
        return None if found.result == found.present else found

    @property
    def _present(self) -> Side | None:
        return self._side(self.file.content, self.file.mode)

    def _of_whole(self) -> Reversal | Obstacle:
        first = next((n for n, each in enumerate(self._all) if each.id in self._chosen), 0)
        if later := [each for each in self._all[first:] if each.id not in self._chosen]:
            return Obstacle(self.file.path, "changed since by", (), tuple(later))
        steps = " ".join(each.id for each in self._all[:first])
        result = self._side(self._all[first].before, self._mode())
        return Reversal(self.file, self._present, result, steps, None)

    def _of_lines(self, woven: Weave) -> Reversal | Obstacle:
        formatters = [each.id for each in self._all if each.evidence != tables.EDIT]
        if tangles := weave.tangled(woven, self._chosen, formatters):
            others = self._reader.changes(set().union(*tangles.values()))
            return Obstacle(
                self.file.path, "tangled with the work of", tuple(tangles), tuple(others)
            )
        rest = weave.without(woven, self._chosen)
        lines, exists = weave.present(rest), bool(self.file.base)
        left = [each for each in self._all if each.id not in self._chosen]
        in_use = {line.born for line in rest} | {line.died for line in rest}
        for each in left:
            if not (each.before and each.content):
                exists = bool(each.content)
        has_no_end = any(not line.endswith(b"\n") for line in lines[:-1])
        if (lines and not exists) or has_no_end:
            others = [each for each in left if each.id in in_use]
            return Obstacle(self.file.path, "tangled with the work of", (), tuple(others))
        result = Side(b"".join(lines), self._mode()) if exists else None
        return Reversal(self.file, self._present, result, " ".join(each.id for each in left), rest)

    def _mode(self) -> int:
        mode = self.file.mode
        for each in reversed(self._all):
            is_changed = (each.mode ^ each.before_mode) & (stat.S_IXUSR | 0o170000)
            if each.id in self._chosen and each.before_mode and is_changed:
                mode = each.before_mode
        return mode or self.file.base_mode or _PLAIN


def _plain(mode: int) -> int:
    return 0o100755 if mode & stat.S_IXUSR else _PLAIN


def _standing(steps: list[Version], selection: Selection) -> list[Version]:
    """The changes since the file was last wiped of everything that the session had done to it."""
    start, is_all_chosen = 0, True
    for place, each in enumerate(steps, 1):
        is_chosen = selection.is_theirs(each) and each.seen_at >= selection.since
        is_all_chosen = is_all_chosen and is_chosen
        is_wiped_by_other = not is_chosen and each.effect in (REVERTED, DELETED)
        if is_wiped_by_other or (is_all_chosen and each.effect == REVERTED):
            start = place - is_wiped_by_other * selection.may_be_theirs(each)
    return steps[start:]


def shares(reader: FileReader, selection: Selection) -> Iterator[Share]:
    """For each file of a checkout that the session may have changed."""
    files = [file for _, file in sorted(tables.files(reader.store, reader.git.top).items())]
    reader.expect(files)
    for file in files:
        versions = reader.changes(file.steps.split())
        if file.weave or any(not selection.keys.isdisjoint(each.agents) for each in versions):
            yield Share(reader, file, selection)
