"""Turning each new content of a file into a version, its authors and, if work went, a loss."""

from collections.abc import Callable, Sequence
from itertools import chain

from agentstate.base.ids import new_id
from agentstate.journal import contents, losses, tables, weave
from agentstate.journal.causes import Cause
from agentstate.journal.keeping import Keeper
from agentstate.journal.losses import LostFile
from agentstate.journal.owners import Owners
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import DELETED, EDIT, REVERTED, File, Version
from agentstate.journal.takings import Taking, victims
from agentstate.journal.weave import Weave, Woven

_MOST_STEPS = 200
"""How many changes are remembered of a file that is followed as a whole."""
_NOT_WRITTEN = (tables.RESTORED, tables.STAGED, tables.STASHED)


class Ledger:
    """What one look has found, before it is saved."""

    def __init__(self, reader: FileReader, keeper: Keeper, expected: Sequence[LostFile]) -> None:
        self._expected = {each.path: each for each in expected}
        self._reader, self._keeper, self._store = reader, keeper, reader.store
        self.versions: list[Version] = []
        self._takings: dict[str, list[Taking]] = {}
        self._donors: dict[bytes, str] = {}
        """The lines that files have lost in this look, which another may have gained."""
        self._borrowed: set[bytes] = set()
        self.deleters: dict[str, Cause] = {}
        """By content, who has deleted a file in this look."""

    def version(self, before: File, after: File, cause: Cause, effect: str) -> Version:
        made = Version(
            new_id(),
            self._reader.git.top,
            after.path,
            min(after.seen_at, (cause.call and cause.call.ended_at) or after.seen_at),
            cause.agents,
            cause.evidence,
            effect,
            after.content,
            after.mode,
            after.size,
            before.content,
            before.mode,
        )
        self.versions.append(made)
        self._reader.versions[made.id] = made
        return made

    def step(self, before: File, after: File, cause: Cause, is_clean: bool) -> File:
        """Record a change. `after` still has the history of `before`, and gets its own."""
        earlier = self._lost_earlier(before)
        candidates = [] if is_clean or cause.evidence == EDIT else earlier
        if after.path in self._expected:
            candidates = [self._expected[after.path], *candidates]
        restored = next((each for each in candidates if _is_back(each, after)), None)
        version = self.version(before, after, cause, _effect(before, after, is_clean, restored))
        if not after.content:
            self.deleters[before.content] = cause
        steps = [*before.steps.split(), version.id]
        donors = self._donors
        if earlier and cause.evidence != EDIT and not restored:
            donors = self._donors_in(earlier[0]) | donors
        is_plain = not before.steps and not donors
        woven = None if is_plain else self._woven(before, after, version.id, donors)
        if before.steps and not before.is_as_committed and before.content:
            self._takings.setdefault(before.path, []).append(Taking(before, version, cause, woven))
        if woven:
            self._donors |= weave.donors_of(woven.dropped)
            self._borrowed |= woven.borrowed
        if restored:
            return after.replace(steps=restored.steps, weave=restored.weave)
        if woven:
            return self.with_weave(after.replace(steps=" ".join(steps)), woven.weave)
        return after.replace(steps=" ".join(steps[-_MOST_STEPS:]), weave="")

    def _woven(
        self, before: File, after: File, step: str, donors: dict[bytes, str]
    ) -> Woven | None:
        if (lines := self._reader.lines(after, after.content)) is None:
            return None
        known = self._reader.weave(before)
        return None if known is None else weave.apply(known, lines, step, donors)

    def with_weave(self, file: File, woven: Weave) -> File:
        kept = self._keeper.add(file.path, weave.encode(woven))
        return file.replace(weave=kept if contents.is_kept(kept) else "")

    def rebased(self, file: File, base: str, base_mode: int) -> File:
        """A file that is still uncommitted, over a new commit."""
        moved = file.replace(base=base, base_mode=base_mode, origin="", weave="")
        known, committed = self._reader.weave(file), self._reader.lines(moved, base)
        if known is None or committed is None:
            return moved
        woven = weave.rebased(known, committed)
        used = {change for line in woven for change in (line.born, line.by, line.died)}
        steps = " ".join(step for step in file.steps.split() if step in used)
        return self.with_weave(moved.replace(steps=steps or weave.UNSEEN), woven)

    def uncommitted_again(self, clean: File, after: File) -> File | None:
        """A file whose commits have been taken back gets the history that it had before them."""
        where = ("checkout = ? AND path = ? AND committed", self._reader.git.top)
        steps, wanted = list[Version](), after.content
        for each in reversed(tables.versions(self._store, *where, tables.stored(after.path))):
            if each.content == wanted != clean.base and each.effect not in _NOT_WRITTEN:
                steps.insert(0, each)
                wanted = each.before
        if not steps or wanted != clean.base:
            return None
        after = after.replace(steps=" ".join(each.id for each in steps))
        woven = self._reader.weave(clean)
        for each in steps:
            if woven is None or (lines := self._reader.lines(after, each.content)) is None:
                return after
            woven = weave.apply(woven, lines, each.id, {}).weave
        return self.with_weave(after, woven or [])

    def _lost_earlier(self, file: File) -> list[LostFile]:
        """Newest first. A stash, a rescue or a hook that parks files may be bringing one back."""
        top, path = self._reader.git.top, tables.stored(file.path)
        found = losses.files(self._store, "checkout = ? AND path = ? AND steps != ''", top, path)
        found += (each.lost for each in self._takings.get(file.path, ()))
        return found[::-1]

    def _donors_in(self, lost: LostFile) -> dict[bytes, str]:
        known = self._reader.weave(lost.as_file) or []
        return weave.donors_of([line for line in known if not line.died])

    def losses(self, is_committed: Callable[[str], bool]) -> list[tuple[Cause, LostFile]]:
        latest = {each.path: each for each in self.versions}.values()
        arrived = {each.content for each in latest if each.effect == tables.CREATED}
        found, owners = [], Owners(self._store)
        for taking in chain.from_iterable(self._takings.values()):
            is_moved = taking.version.effect == DELETED and taking.before.content in arrived
            if is_moved and taking.before.size:
                continue
            told = victims(taking, self._reader, owners, self._borrowed)
            if told is not None and not (taking.is_wipe and is_committed(taking.before.content)):
                found.append((taking.cause, taking.lost.replace(victims=told)))
        return found


def _is_back(lost: LostFile, file: File) -> bool:
    return (lost.content, lost.base) == (file.content, file.base)


def is_same(before: File, after: File) -> bool:
    """Whether git would see no change."""
    is_same_content = before.content.lstrip("~!") == after.content.lstrip("~!")
    return is_same_content and tables.is_same_kind(before.mode, after.mode)


def _effect(before: File, after: File, is_clean: bool, restored: LostFile | None) -> str:
    if restored:
        return tables.RESTORED
    if not after.content:
        return DELETED
    if is_clean and after.is_as_committed:
        return REVERTED
    return tables.EDITED if before.content else tables.CREATED
