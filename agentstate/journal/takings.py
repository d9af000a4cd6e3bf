"""Judging a change that took uncommitted work from a file: whether it is a loss, and whose."""

from collections.abc import Collection
from typing import NamedTuple

from agentstate.journal import tables
from agentstate.journal.causes import Cause
from agentstate.journal.lines import essence
from agentstate.journal.losses import LostFile
from agentstate.journal.owners import Owners
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import NOBODY, File, Version
from agentstate.journal.weave import Woven

_MANY_LINES = 10
"""An edit in place that drops fewer of someone's lines is ordinary editing."""
_CONFLICT_MARKER = b"<<<<<<< "


class Taking(NamedTuple):
    before: File
    version: Version
    cause: Cause
    woven: Woven | None
    """None for a file that is followed as a whole."""

    @property
    def lost(self) -> LostFile:
        return LostFile.of(self.version.checkout, self.before, self.version.content)

    @property
    def is_wipe(self) -> bool:
        return self.version.effect in (tables.DELETED, tables.REVERTED)


def victims(
    taking: Taking, reader: FileReader, owners: Owners, moved: Collection[bytes]
) -> tuple[str, ...] | None:
    """Whom to tell, or None if this is no loss. `moved` has the lines that other files gained."""
    before, version, cause, woven = taking
    is_most = False
    if woven is None:
        changed = destroyed = reader.authors(before, None)
    else:
        dropped = [line for line in woven.dropped if essence(line.text) not in moved]
        changed = reader.changes({line.by for line in (*dropped, *woven.edited)})
        # The change that wrote a conflict's markers was git's, and resolving it loses nothing.
        merges = {line.by for line in dropped if line.text.startswith(_CONFLICT_MARKER)}
        destroyed = reader.changes({line.by for line in dropped} - merges)
        if taking.is_wipe and woven.dropped and not changed:
            return None  # All of its lines are in other files now.
        if taking.is_wipe:  # What it had deleted, or changed only a little, is undone too.
            destroyed = reader.authors(before, reader.weave(before))
        elif _is_in_place(cause) and len(dropped) < _MANY_LINES:
            destroyed = []
        else:
            is_most = bool(dropped) and len(dropped) >= len(woven.edited) + _left(woven, version)
    takes_others = any(_others(each, cause, owners) for each in changed)
    if not (taking.is_wipe or (cause.agents and (takes_others or is_most))):
        return None
    news = (each for each in destroyed if _is_worth_telling(each, taking, is_most))
    return tuple(sorted({key for each in news for key in _others(each, cause, owners)}))


def _is_in_place(cause: Cause) -> bool:
    return cause.call is not None and not cause.call.is_shell and cause.call.tool != "Write"


def _left(woven: Woven, version: Version) -> int:
    """How many of the uncommitted lines from before a version are still there."""
    earlier = (line for line in woven.weave if line.by not in ("", version.id) and not line.died)
    return sum(bool(line.text.strip()) for line in earlier)


def _others(version: Version, cause: Cause, owners: Owners) -> set[str]:
    """Those who may have made a version, but for whoever has now taken it."""

    def owner(key: str) -> str:
        return agent.key if key and (agent := owners.of(key)) else key

    return set(map(owner, version.agents or (NOBODY,))) - {owner(k) for k in cause.agents if k}


def _is_worth_telling(lost: Version, taking: Taking, is_most: bool) -> bool:
    is_ignored = taking.before.status == tables.IGNORED
    is_scripts = lost.evidence in (tables.SCRIPT, tables.UNCERTAIN)
    if is_scripts and not taking.before.base and (is_ignored or NOBODY in lost.agents):
        return False  # It is a by-product of a build or a test.
    if taking.is_wipe or taking.cause.evidence in (tables.EDIT, tables.COMMAND):
        return True
    # What one script generated and another generates again is nobody's loss.
    may_be_generated = is_scripts or (is_ignored and not lost.agents and not is_most)
    return taking.woven is not None and not may_be_generated
