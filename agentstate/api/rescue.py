"""`State`: the losses and the versions that the journal has kept."""

import os
import time
from collections.abc import Iterable

from agentstate.agents import registry
from agentstate.api.files import FileService, Path, listed
from agentstate.api.service import reader, several, text
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.git.checkout import top_of
from agentstate.journal import archives, contents, looks, losses, restoring, retention, tables
from agentstate.journal.losses import LostFile, RescueCopy
from agentstate.journal.patches import patch
from agentstate.journal.restoring import Occasion, Restored
from agentstate.paths.disk import relative


class FileVersion(Record):
    """One content that a file has had while it was uncommitted."""

    id: str
    """`rescue` takes it."""
    path: str
    seen_at: float
    authors: tuple[str, ...]
    """Who may have made it, as people are told it. Empty if no agent did."""
    evidence: str
    """`edit`, `command`, `script`, `uncertain` or `unknown`."""
    effect: str
    """`created`, `edited`, `deleted`, `reverted`, `restored`, `staged` or `stashed`."""
    size: int
    kept: bool


class RescueMethods(FileService):
    @reader
    def rescue_copies(self) -> list[RescueCopy]:
        """The losses of the last 7 days, newest first."""
        self._notice_losses()
        return losses.copies(self._store, time.time())

    def rescue(self, copy_id: str, *, force: bool = False, paths: Iterable[Path] = ()) -> Restored:
        """Put back a loss, or only its files at `paths`, or a version. Newer work is left alone.

        `force` overwrites that too, after keeping it. An agent must pass the write guards.
        """
        files = self._kept_files(copy_id, paths)
        command = f"agentstate rescue {copy_id.strip().lower()}"
        if agent := self._acting_agent(copy_id):
            locations = tuple(each.location for each in files)
            self._pass_write_guards(agent, locations, command, copy_id.strip())
        occasion = Occasion(agent, command + " --force" * force)
        return restoring.restore(self._store, self._settings, files, occasion, force)

    @reader
    def rescue_diff(self, copy_id: str, paths: Iterable[Path] = ()) -> bytes:
        """What putting a loss or a version back would change, as a patch."""
        files = self._kept_files(copy_id, paths)
        if not all(map(self._may_read, {each.checkout for each in files})):
            raise InputError(f"{copy_id} is of another project, whose files you may not read")
        differences = restoring.differences(self._store, files)
        return patch(differences, self._settings.environ, as_stat=False)

    def delete_rescue_copies(self, ids: str | Iterable[str] | None) -> list[RescueCopy]:
        """Delete these losses or, with None, all of them, with their contents. Operator only."""
        self._refuse_agents("only the operator may delete a rescue copy: ask the user")
        found = self.rescue_copies()
        if ids is not None:
            found = list(dict.fromkeys(self._loss(each) for each in several(ids, "a copy's id")))
        retention.delete_losses(self._store, [copy.id for copy in found])
        return found

    @reader
    def history(self, path: Path) -> list[FileVersion]:
        """A file's uncommitted versions of the last 7 days, newest first."""
        top, name = self._journalled(path, is_one_file=True)[0]
        if not self._may_read(top):
            raise InputError(f"{top} is another project, whose files you may not read")
        found = tables.versions(self._store, "checkout = ? AND path = ?", top, tables.stored(name))
        return [self._described(each) for each in reversed(found)]

    def shred(self, path: Path) -> list[FileVersion]:
        """Delete every kept content of a file, or of all below a directory. Operator only.

        The file itself stays, and is not kept again until it changes.
        """
        self._refuse_agents("only the operator may shred a file's versions: ask the user")
        places = self._journalled(path, is_one_file=False)
        return [self._described(each) for each in retention.shred(self._store, places)]

    def _notice_losses(self) -> None:
        """Look for losses now, since no hook fires when the person destroys something."""
        self._catch_up()
        losses.list_waiting(self._store)
        here = top_of(self._directory)
        for checkout in tables.checkouts(self._store, "1"):
            max_age = 0 if checkout.top == here else float("inf")
            looks.catch_up(self._store, self._settings, checkout.top, max_age)
        if not self._store.is_copy:
            retention.tidy_if_due(self._store, self._settings, time.time())

    def _loss(self, copy_id: str) -> RescueCopy:
        for copy in losses.copies(self._store, time.time(), "id = ?", copy_id.strip().lower()):
            return copy
        raise InputError(f"no rescue copy has the id {copy_id[:40]!r}: see `agentstate rescue`")

    def _kept_files(self, copy_id: str, paths: Iterable[Path]) -> list[LostFile]:
        self._notice_losses()
        store, wanted = self._store, text(copy_id, "a copy's id").strip().lower()
        if versions := tables.versions(store, "id = ?", wanted):
            if not contents.exists(store.home, versions[0].content):
                why = "is not kept" if versions[0].content else "is a deletion"
                raise InputError(f"version {wanted} {why}: see `agentstate history`")
            files = [restoring.of_version(store, versions[0])]
        else:
            copy = self._loss(copy_id)
            files = losses.files(store, "loss = ?", copy.id)
            files = files or archives.files_of(store, copy, self._settings.environ)
        chosen: list[LostFile] = []
        tops = sorted({each.checkout for each in files})
        for path in listed(paths):
            places = self._places(path, tops)
            found = [f for f in files for at in places if relative(f.location, at) is not None]
            if not found:
                raise InputError(
                    f"{wanted} does not have {places[0]}: see `agentstate rescue --json`"
                )
            chosen += found
        return list(dict.fromkeys(chosen)) or files

    def _journalled(self, path: Path, is_one_file: bool) -> list[tuple[str, str]]:
        """Each checkout and name that has had versions at a path or, for a directory, below it."""
        self._catch_up()
        place = self._followed(self._place(path)) if is_one_file else self._place(path)
        if top := top_of(os.path.dirname(place)):
            looks.catch_up(self._store, self._settings, top)
        known = {*tables.versioned(self._store, place)}
        known.update(tables.versioned(self._store, place, "lost_files"))
        if is_one_file:
            known = {(top, name) for top, name in known if os.path.join(top, name) == place}
        if not known:
            cause = "has no uncommitted version" if os.path.lexists(place) else "does not exist"
            is_folder = is_one_file and os.path.isdir(place)
            raise InputError(f"{place} {'is a directory: name a file' if is_folder else cause}")
        return sorted(known)

    def _described(self, version: tables.Version) -> FileVersion:
        agents = (registry.get(self._store, key) for key in version.agents)
        return FileVersion(
            version.id,
            os.path.join(version.checkout, version.path),
            version.seen_at,
            tuple(registry.label(agent) if agent else "the user" for agent in agents),
            version.evidence,
            version.effect,
            version.size,
            contents.exists(self._store.home, version.content),
        )
