"""Taking one session's changes out of the files, and leaving everyone else's."""

import os
import pathlib
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.startup import dump_json
from agentstate.events import Agent
from agentstate.git.run import Git
from agentstate.journal import (
    contents,
    locking,
    looks,
    losses,
    moves,
    queue,
    restoring,
    tables,
    weave,
    writing,
)
from agentstate.journal.losses import LostFile
from agentstate.journal.owners import Owners
from agentstate.journal.patches import Difference, Side, patch
from agentstate.journal.reading import FileReader
from agentstate.journal.restoring import Occasion
from agentstate.journal.survey import outermost
from agentstate.journal.work import Obstacle, Reversal, Selection, Share, shares
from agentstate.settings import Settings
from agentstate.store.connection import Store

_TIME_LIMIT = 300.0
_RANGES_SHOWN = 5


class Diff(Record):
    """One session's uncommitted changes in one checkout."""

    checkout: str
    patch: bytes
    """For `git apply` at the top of a checkout of the same commit, or else a summary."""
    paths: tuple[str, ...]
    """Absolute, like the next."""
    uncertain: tuple[str, ...]
    """Files with a change that may be the session's, which the patch leaves out."""
    by_products: tuple[str, ...]
    """Ignored files that its scripts have or may have written, which the patch leaves out too."""
    removed_from: tuple[str, ...]
    """Files from which it removed others' uncommitted lines. The commit lacks those already."""


class Undo(Record):
    """What taking a session's changes out does. Paths are absolute."""

    agent: Agent
    keys: frozenset[str]
    """Those of the session's agents, whose changes since `since` are taken out."""
    since: float
    uncertain: bool
    files: dict[str, str]
    """Each file that changes, with `edit`, `delete` or `restore`."""
    patch: bytes
    """Those changes."""
    obstacles: dict[str, str]
    """Each file that stands in the way, with the reason. If there is one, nothing is changed."""
    staged: tuple[str, ...]
    """The files that have a staged version, which stays as it is."""
    by_products: tuple[str, ...]
    """Ignored files that its scripts have or may have written, which stay unless `uncertain`."""
    held: dict[str, str]
    """What each file held when the plan was made."""


def checkouts_of(store: Store, selection: Selection) -> list[str]:
    """Where they are now, since the person may have moved one."""
    for top in () if store.is_copy else _last_seen_in(store, selection):
        if known := tables.checkout(store, top):
            moves.follow(store, known)
    return _last_seen_in(store, selection)


def _last_seen_in(store: Store, selection: Selection) -> list[str]:
    return store.column(
        "SELECT DISTINCT checkout FROM file_versions, json_each(agents) a WHERE seen_at >= ?"
        " AND a.value IN (SELECT value FROM json_each(?))"
        " AND checkout IN (SELECT top FROM checkouts) ORDER BY 1",
        selection.since,
        dump_json(sorted(selection.keys)),
    )


class Work:
    """A session's work in some checkouts, at or below `places` if any are given."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        selection: Selection,
        tops: Sequence[str],
        places: Collection[str],
    ) -> None:
        self._store, self._settings, self._selection = store, settings, selection
        self._tops, self._places = tops, set(places)

    @contextmanager
    def _current(self) -> Iterator[dict[str, list[Share]]]:
        """Each checkout's shares after a look. No other look runs until the block ends."""
        store, found = self._store, {}
        taken: set[str] = set()
        for top in () if store.is_copy else self._tops:
            looks.catch_up(store, self._settings, top)
        with ExitStack() as held:
            for top in self._tops:
                held.enter_context(locking.checkout(store, top, looks.PATIENCE))
                reader = FileReader(store, Git(top, self._settings.environ, _TIME_LIMIT))
                here = {f"{top}/{each.file.path}": each for each in shares(reader, self._selection)}
                # Of two repositories that list one file, the outer has known it longer.
                found[top] = [
                    s for at, s in here.items() if self._is_wanted(at) and at not in taken
                ]
                taken.update(here)
            yield found

    def _is_wanted(self, path: str) -> bool:
        return not self._places or not self._places.isdisjoint(
            map(str, (path, *pathlib.Path(path).parents))
        )

    def diffs(self, as_stat: bool) -> list[Diff]:
        found = []
        with self._current() as current:
            for top, each in current.items():
                differences = [one for share in each if (one := _difference(top, share))]
                paths = tuple(os.path.join(top, one.path) for one in differences)
                doubts = tuple(os.path.join(top, s.file.path) for s in each if s.is_in_doubt)
                left = _by_products({top: each})
                removed = tuple(os.path.join(top, s.file.path) for s in each if s.has_removed)
                if paths or doubts or left or removed:
                    text = self._patch(top, differences, as_stat)
                    found.append(Diff(top, text, paths, doubts, left, removed))
        return found

    def _patch(self, top: str, differences: list[Difference], as_stat: bool) -> bytes:
        """A submodule's files are named from the top of the checkout that has it."""
        inside = f"{top}/".removeprefix(f"{outermost(top)}/")
        named = [each._replace(path=inside + each.path) for each in differences]
        return patch(named, self._settings.environ, as_stat)

    def plan(self, agent: Agent) -> Undo:
        with self._current() as current:
            return self._planned(agent, current)[0]

    def undo(self, shown: Undo, occasion: Occasion) -> str:
        """Carry out a plan, provided that it still stands. Returns the id of the way back."""
        with self._current() as current:
            plan, reversals = self._planned(shown.agent, current)
            changed = [path for path, held in shown.held.items() if plan.held.get(path) != held]
            changed += plan.obstacles or (plan.files if plan.patch != shown.patch else ())
            changed += (
                os.path.join(top, each.file.path)
                for top, each in reversals
                if each.present
                and queue.sight(top, each.file.path).stamp != each.file.stamp.rstrip("?")
            )
            if changed:
                raise InputError(f"nothing was undone, because {changed[0]} has changed meanwhile")
            adder = contents.Adder(self._store.home, contents.free_on_disk(self._store.home))
            wanted = [_kept(adder, top, each) for top, each in reversals]
            replaced = [
                LostFile.of(top, each.file, result.content)
                for (top, each), result in zip(reversals, wanted, strict=True)
            ]
            adder.save(self._store, time.time())
            loss, failed = restoring.overwrite(
                self._store, self._settings, wanted, replaced, occasion
            )
            for path, why in failed.items():
                written = [each for each in replaced if each.location not in failed]
                outcome = self._roll_back(loss or "", written, occasion)
                raise InputError(f"{path} could not be written ({why}), {outcome}")
        return loss or ""

    def _roll_back(self, loss: str, written: Sequence[LostFile], occasion: Occasion) -> str:
        if restoring.overwrite(self._store, self._settings, written, (), occasion)[1]:
            return f"nor could the others be put back. To try again: agentstate rescue {loss}"
        with self._store.write():
            losses.delete(self._store, [loss])
        return "so nothing was undone"

    def _planned(
        self, agent: Agent, current: dict[str, list[Share]]
    ) -> tuple[Undo, list[tuple[str, Reversal]]]:
        reversals: list[tuple[str, Reversal]] = []
        obstacles: dict[str, str] = {}
        text = b""
        for top, each in current.items():
            found = [one for share in each if (one := share.reversal())]
            here = [one for one in found if isinstance(one, Reversal)]
            going = {os.path.join(top, one.file.path) for one in here if not one.result}
            for one in found:
                path = os.path.join(top, one.path if isinstance(one, Obstacle) else one.file.path)
                why = (
                    self._explained(one) if isinstance(one, Obstacle) else _blocked(top, one, going)
                )
                obstacles |= {path: why} if why else {}
            reversals += ((top, one) for one in here)
            differences = [Difference(one.file.path, one.present, one.result) for one in here]
            text += self._patch(top, differences, as_stat=False)
        files = {os.path.join(top, each.file.path): _action(each) for top, each in reversals}
        staged = (os.path.join(top, each.file.path) for top, each in reversals if each.file.staged)
        held = {os.path.join(top, each.file.path): each.file.content for top, each in reversals}
        left = _by_products(current)
        plan = Undo(agent, *self._selection, files, text, obstacles, tuple(staged), left, held)
        return plan, reversals

    def _explained(self, obstacle: Obstacle) -> str:
        owners = Owners(self._store)
        keys = (key for each in obstacle.others for key in each.agents or (tables.NOBODY,))
        agents = map(owners.of, keys)
        names = dict.fromkeys(registry.label(each) if each else "the user" for each in agents)
        where, others = _lines(obstacle.lines), " or ".join(sorted(names))
        return f"{where}: {obstacle.why} {others}" if others else obstacle.why


def _by_products(current: dict[str, list[Share]]) -> tuple[str, ...]:
    found = ((top, share) for top, each in current.items() for share in each)
    return tuple(os.path.join(top, share.file.path) for top, share in found if share.is_passed_over)


def _difference(top: str, share: Share) -> Difference | None:
    try:
        return share.difference()
    except contents.MissingError as error:
        path = os.path.join(top, share.file.path)
        raise InputError(f"{path} cannot be shown: {error}. Name the other paths") from None


def _blocked(top: str, reversal: Reversal, going: set[str]) -> str | None:
    path = os.path.join(top, reversal.file.path)
    if why := writing.obstacle(path, going):
        return why
    if writing.in_the_way(path) - going - ({path} if reversal.file.content else set()):
        return "another file is in its way"
    folder = next(each for each in pathlib.Path(path).parents if each.exists())
    return None if os.access(folder, os.W_OK) else "its directory cannot be written"


def _kept(adder: contents.Adder, top: str, reversal: Reversal) -> LostFile:
    """The file that an undo is to write, with the history that it is to have."""
    result = reversal.result or Side(b"", 0)
    content = adder.add(result.data) if reversal.result else ""
    woven = "" if reversal.woven is None else adder.add(weave.encode(reversal.woven))
    if content is None or woven is None:
        raise InputError("nothing was undone, because the disk is too full to keep a way back")
    after = reversal.file.replace(content=content, mode=result.mode, size=len(result.data))
    return LostFile.of(top, after.replace(steps=reversal.steps, weave=woven), "")


def _action(reversal: Reversal) -> str:
    return "delete" if not reversal.result else "edit" if reversal.present else "restore"


def _lines(numbers: Sequence[int]) -> str:
    """Such as `lines 3-5, 9`."""
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1][1:] = [number]
        else:
            ranges.append([number])
    shown = ", ".join("-".join(map(str, each)) for each in ranges[:_RANGES_SHOWN])
    more = " and more" * (len(ranges) > _RANGES_SHOWN)
    return f"line{'s' * (len(numbers) > 1)} {shown}{more}" if numbers else "the file"
