"""Turning each new content of a file into a version, its authors and, if work went, a loss."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from agentstate.base.ids import new_id
from agentstate.journal import contents, losses, tables, weave
from agentstate.journal.causes import Cause
from agentstate.journal.keeping import Keeper
from agentstate.journal.lines import essence
from agentstate.journal.losses import LostFile
from agentstate.journal.owners import Owners
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import DELETED, EDIT, NOBODY, REVERTED, SCRIPT, File, Version
from agentstate.journal.weave import Weave, Woven, WovenLine

_MOST_STEPS = 200
"""How many changes are remembered of a file that is followed as a whole."""
_MANY_LINES = 10
"""An edit in place that drops fewer of someone's lines is ordinary editing."""


class Taking(NamedTuple):
    """A change that took uncommitted work from a file. It is a loss unless that work turns up."""

    before: File
    version: Version
    cause: Cause
    woven: Woven | None

    @property
    def lost(self) -> LostFile:
        return LostFile.of(self.version.checkout, self.before, self.version.content)


class Ledger:
    """What one look has found, before it is saved."""

    def __init__(self, reader: FileReader, keeper: Keeper, expected: Sequence[LostFile]) -> None:
        self._expected = {each.path: each for each in expected}
        self._reader, self._keeper, self._store = reader, keeper, reader.store
        self._owners = Owners(reader.store)
        self.versions: list[Version] = []
        self._takings: dict[str, list[Taking]] = {}
        self._donors: dict[bytes, str] = {}
        """The lines that files have lost in this look, which another may have gained."""
        self._borrowed: set[bytes] = set()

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
        is_back = (each for each in earlier if (each.content, each.base) == _identity(after))
        restored = None if is_clean or cause.evidence == EDIT else next(is_back, None)
        if (meant := self._expected.get(after.path)) and (meant.content, meant.base) == _identity(
            after
        ):
            restored = meant
        version = self.version(before, after, cause, _effect(before, after, is_clean, restored))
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
        found = []
        for taking in chain.from_iterable(self._takings.values()):
            is_moved = taking.version.effect == DELETED and taking.before.content in arrived
            victims = None if is_moved and taking.before.size else self._victims(taking)
            is_wiped = taking.version.effect in (DELETED, REVERTED)
            if victims is not None and not (is_wiped and is_committed(taking.before.content)):
                found.append((taking.cause, taking.lost.replace(victims=victims)))
        return found

    def _victims(self, taking: Taking) -> tuple[str, ...] | None:
        """Whom to tell. None if this is no loss at all."""
        before, version, cause, woven = taking
        is_wiped = version.effect in (DELETED, REVERTED)
        if woven is None:
            gone = dropped = self._reader.authors(before, None)
            is_total = False
        else:
            lines = [line for line in woven.dropped if essence(line.text) not in self._borrowed]
            gone = self._writers([*lines, *woven.edited])
            if is_wiped and not gone and woven.dropped:
                return None  # Its lines were moved to another file.
            dropped = self._writers(lines)
            if is_wiped:  # What it had deleted, or changed only a little, is undone too.
                dropped = self._reader.authors(before, self._reader.weave(before))
            is_total = bool(lines) and len(lines) >= len(woven.edited) + _left(woven, version.id)
            is_in_place = cause.call and not cause.call.is_shell and not _replaces(cause)
            if is_in_place and not is_wiped and len(lines) < _MANY_LINES:
                dropped, is_total = [], False
        takes_others = bool(cause.agents) and any(self._others(each, cause) for each in gone)
        if not (is_wiped or takes_others or (is_total and cause.agents)):
            return None
        worth_telling = [each for each in dropped if _is_worth_telling(each, taking, is_wiped)]
        return tuple(dict.fromkeys(k for each in worth_telling for k in self._others(each, cause)))

    def _writers(self, lines: list[WovenLine]) -> list[Version]:
        return self._reader.changes(dict.fromkeys(line.by for line in lines))

    def _others(self, version: Version, cause: Cause) -> list[str]:
        """Those who may have made a version, but for whoever has now removed it."""
        own = {self._owner(key) for key in cause.agents if key}
        return [key for key in map(self._owner, version.agents or (NOBODY,)) if key not in own]

    def _owner(self, key: str) -> str:
        return agent.key if key and (agent := self._owners.of(key)) else key


def _identity(file: File) -> tuple[str, str]:
    return file.content, file.base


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


def _left(woven: Woven, step: str) -> int:
    """How many of the uncommitted lines from before a step are still there."""
    earlier = (line for line in woven.weave if line.by not in ("", step) and not line.died)
    return sum(bool(line.text.strip()) for line in earlier)


def _replaces(cause: Cause) -> bool:
    return cause.call is not None and cause.call.tool == "Write"


def _is_worth_telling(lost: Version, taking: Taking, is_wiped: bool) -> bool:
    """What one script generated and another generates again is nobody's loss."""
    is_ignored = taking.before.status == tables.IGNORED
    is_generated = lost.evidence in (SCRIPT, tables.UNCERTAIN) or (is_ignored and not lost.agents)
    if (
        is_generated
        and lost.agents
        and not taking.before.base
        and (is_ignored or NOBODY in lost.agents)
    ):
        return False  # It is a build's or a test's by-product.
    is_aimed = taking.cause.evidence in (EDIT, tables.COMMAND)
    is_text = taking.woven is not None
    return is_wiped or is_aimed or (is_text and not is_generated)
