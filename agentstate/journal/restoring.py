"""Putting a loss or a version back, without overwriting work that was done since."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.errors import InputError, StoreError
from agentstate.base.record import Record
from agentstate.events import Agent
from agentstate.journal import contents, locking, looks, losses, queue, tables, writing
from agentstate.journal.causes import Cause
from agentstate.journal.look import OwnChange
from agentstate.journal.losses import LostFile
from agentstate.journal.patches import Difference, Side
from agentstate.journal.tables import File
from agentstate.settings import Settings
from agentstate.store.connection import Store


class Restored(Record):
    """What putting a copy back did with each of its files. Paths are absolute."""

    restored: tuple[str, ...]
    unchanged: tuple[str, ...]
    """They were already as the copy has them."""
    newer: tuple[str, ...]
    """Left alone, because they hold work from after the copy. Forcing overwrites them."""
    failed: dict[str, str]
    """Each file that could not be written, with the reason."""
    replaced_in: str | None = None
    """The id of a new copy, of the uncommitted files that this overwrote."""


class Occasion(NamedTuple):
    """One of our own commands that writes files."""

    agent: Agent | None
    """None for the operator."""
    command: str


def restore(
    store: Store, settings: Settings, files: Sequence[LostFile], occasion: Occasion, force: bool
) -> Restored:
    going = {each.location for each in files if not each.content}
    failed = {at.location: why for at in files if (why := writing.obstacle(at.location, going))}
    files = [each for each in files if each.location not in failed]
    unchanged, newer, wanted = [], [], []
    replaced: dict[tuple[str, str], LostFile | None] = {}
    with ExitStack() as held:
        for top in sorted({each.checkout for each in files}):
            held.enter_context(locking.checkout(store, top, looks.PATIENCE))
            here = [each for each in files if each.checkout == top]
            for file, there in _occupants(store, settings, top, here).items():
                # What this is to delete anyway is judged as that deletion, not as being in the way.
                others = [each for each in there if not _goes(each, file, here)]
                if _is_there(file, there):
                    unchanged.append(file.location)
                elif not force and any(_is_newer(file, each) for each in others):
                    newer.append(file.location)
                else:
                    wanted.append(file)
                    replaced |= {(top, each.path): _replaced(file, each) for each in there}
        at_stake = [each for each in replaced.values() if each]
        replaced_in, unwritten = overwrite(store, settings, wanted, at_stake, occasion)
    restored = sorted(each.location for each in wanted if each.location not in unwritten)
    return Restored(
        tuple(restored),
        tuple(sorted(unchanged)),
        tuple(sorted(newer)),
        failed | unwritten,
        replaced_in,
    )


def _occupants(
    store: Store, settings: Settings, top: str, files: Sequence[LostFile]
) -> dict[LostFile, list[File]]:
    """What is in each file's way, after a look has kept it."""
    blockers = {
        file: [os.path.relpath(path, top) for path in writing.in_the_way(file.location)]
        for file in files
    }
    paths = {*(file.path for file in files), *(path for each in blockers.values() for path in each)}
    looks.look_under_lock(store, settings, top, at_risk=paths)
    known = tables.files(store, top)
    return {
        file: [known.get(path) or _committed(top, path) for path in found]
        for file, found in blockers.items()
    }


def _committed(top: str, path: str) -> File:
    """A file of which a look has kept no row is as git has it."""
    seen = queue.sight(top, path)
    content = contents.id_of(queue.with_data(top, seen).data or b"") if seen.stamp else "~"
    return File(
        path, base=content, base_mode=seen.mode, content=content, mode=seen.mode, size=seen.size
    )


def _is_there(file: LostFile, there: list[File]) -> bool:
    found = [(each.path, each.content.lstrip("~!"), each.mode) for each in there]
    return found == ([(file.path, file.content, file.mode)] if file.content else [])


def _is_newer(file: LostFile, there: File) -> bool:
    if there.path != file.path:
        return not there.is_as_committed
    return there.content.lstrip("~!") != file.left_behind.lstrip("~!")


def _goes(there: File, file: LostFile, files: Sequence[LostFile]) -> bool:
    deletions = (each for each in files if each.path == there.path and not each.content)
    return there.path != file.path and any(not _is_newer(each, there) for each in deletions)


def _replaced(file: LostFile, there: File) -> LostFile | None:
    is_at_stake = _is_newer(file, there) or not there.is_as_committed
    left = file.content if there.path == file.path else ""
    return LostFile.of(file.checkout, there, left) if is_at_stake else None


def overwrite(
    store: Store,
    settings: Settings,
    wanted: Sequence[LostFile],
    replaced: Sequence[LostFile],
    occasion: Occasion,
) -> tuple[str | None, dict[str, str]]:
    """List `replaced` as a loss, and only then write `wanted`. The caller holds the locks.

    Returns the id of that loss, and the files that could not be written.
    """
    for each in replaced:
        if each.content and not contents.exists(store.home, each.content):
            raise InputError(f"no file was changed, because {each.location} cannot be kept first")
    agent, loss = occasion.agent, None
    if replaced:
        key, caller = (agent.key, registry.label(agent)) if agent else (None, "operator")
        loss = losses.add(store, replaced, key, caller, occasion.command)
    failed = writing.put_back(store.home, wanted)
    cause = Cause((agent.key,), tables.COMMAND) if agent else Cause()
    for top in {each.checkout for each in wanted}:
        paths = {each.path for each in (*wanted, *replaced) if each.checkout == top}
        own = OwnChange(cause, [each for each in wanted if each.checkout == top], paths)
        with suppress(OSError, StoreError):  # The files are written, and a later look finds them.
            looks.look_under_lock(store, settings, top, at_risk=paths, own=own)
    return loss, failed


def of_version(store: Store, version: tables.Version) -> LostFile:
    """A version may take the place of what is committed, which is not newer work."""
    top, path = version.checkout, version.path
    now = tables.files(store, top, [path]).get(path) or _committed(top, path)
    left = now.content if now.is_as_committed else ""
    return LostFile(top, path, version.content, version.mode, version.size, left_behind=left)


def differences(store: Store, files: Sequence[LostFile]) -> list[Difference]:
    """From each file as it is now, to what putting it back would make of it."""
    found = []
    for file in files:
        seen = queue.sight(file.checkout, file.path)
        data = queue.with_data(file.checkout, seen).data if seen.stamp else None
        try:
            kept = contents.read(store.home, file.content)
        except contents.MissingError as error:
            raise InputError(f"{file.location}: {error}") from None
        before = None if data is None else Side(data, seen.mode)
        found.append(Difference(file.path, before, Side(kept, file.mode) if file.content else None))
    return found
