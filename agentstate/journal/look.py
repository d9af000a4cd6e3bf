"""One look: read a checkout's uncommitted state, and save what differs from the last look."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from agentstate.base.files import spelled_on_disk
from agentstate.base.times import MINUTE
from agentstate.git.checkout import top_of
from agentstate.git.run import Git, GitError
from agentstate.git.status import differing
from agentstate.journal import (
    commits,
    contents,
    queue,
    snapshots,
    staging,
    survey,
    tables,
    telling,
)
from agentstate.journal.causes import Cause, Suspects
from agentstate.journal.keeping import Keeper
from agentstate.journal.ledger import Ledger
from agentstate.journal.losses import LostFile
from agentstate.journal.reading import FileReader
from agentstate.journal.stashes import Stack
from agentstate.journal.survey import Entry, Survey
from agentstate.journal.tables import CLEAN, IGNORED, SKIPPED, Checkout, File, Version
from agentstate.journal.tracking import Seen, Tracker
from agentstate.journal.weave import UNSEEN
from agentstate.settings import Settings
from agentstate.store.connection import Store

_TIME_LIMIT = 60.0
_MOST_COMMITS = 5
_FIRST_REACH = 10 * MINUTE
"""How far back the first look at a checkout looks for calls."""


class OwnChange(NamedTuple):
    """Files that we have just written, having listed what they replaced as a loss."""

    cause: Cause
    files: Sequence[LostFile]
    paths: Collection[str]
    """Theirs, and those of the files that were in their way."""


class Look:
    """The caller holds the checkout's lock."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        checkout: Checkout,
        is_thorough: bool,
        own: OwnChange | None,
    ) -> None:
        self._store, self._checkout, self._top, self._own = store, checkout, checkout.top, own
        self._git = Git(checkout.top, settings.environ, _TIME_LIMIT)
        self._reader = FileReader(store, self._git)
        self._keeper = Keeper(store, settings, checkout.top, is_thorough)
        self._ledger = Ledger(self._reader, self._keeper, own.files if own else ())
        since = checkout.looked_at or time.time() - _FIRST_REACH
        self._suspects = Suspects(store, checkout, since)
        self._commits: list[commits.Commit] = []
        self._settings = settings
        self.known = tables.files(store, checkout.top)
        known_causes = dict.fromkeys(own.paths, own.cause) if own else {}
        self._tracker = Tracker(
            self._reader, self._ledger, self._suspects, checkout, self.known, known_causes
        )
        self._files = self._tracker.files

    def take(self, found: Survey, has_git: bool) -> None:
        entries = self._entries(found)
        present = self._present(entries)
        self._take_sightings(found, entries, present)
        changed = {
            path: seen.sighting.size
            for path, seen in present.items()
            if entries[path].status == "modified" and self._is_new(entries[path], seen)
        }
        doubtful = survey.only_seem_changed(self._git, changed) if has_git else set()
        # Lines that move to another file leave one that has gone or shrunk, so those come first.
        order = sorted(present, key=lambda path: (self._growth(path, present[path]), path))
        self._reader.expect(
            self._tracker.last_seen(path, entries[path]).replace(size=present[path].sighting.size)
            for path in order
            if self._is_new(entries[path], present[path])
        )
        for path in order:
            self._tracker.take_present(
                present[path], entries[path], found.began_at, path in doubtful
            )
        # A worktree's stashes outlive it, but a repository's go with it.
        is_gone = self._top == self._checkout.project and top_of(self._top) != self._top
        stack = Stack(self._store, self._git, self._checkout) if has_git or is_gone else None
        lost = [*self._lost_from_files(found, has_git), *self._lost_from_git(found, stack)]
        stashed = stack.gained if stack else ()  # Those are put aside, which is news to nobody.
        lost = [
            (why, file.replace(victims=()) if file.path in stashed else file) for why, file in lost
        ]
        if found.is_whole and found.head:
            made = commits.since_last_look(self._store, self._git, self._checkout, self._suspects)
            self._commits = list(made)
        listed = self._own.paths if self._own else ()
        self._save(found, stack, [(why, file) for why, file in lost if file.path not in listed])

    def _entries(self, found: Survey) -> dict[str, Entry]:
        """Every file to read: those that git lists, that it did, and that a call has named."""
        known = self.known if found.head == self._checkout.head else {}
        flagged = {path for path, entry in found.entries.items() if entry.status == SKIPPED}
        unlisted = {*found.paths, *filter(found.covers, self.known)} - found.entries.keys() - {""}
        bases = survey.in_commit(self._git, found.head, (unlisted | flagged) - known.keys())
        bases |= {path: (file.base, file.base_mode) for path, file in known.items()}
        entries = dict(found.entries)
        for path in unlisted | flagged:
            base, mode = bases.get(path, ("", 0))
            status = SKIPPED if path in flagged else CLEAN if base else IGNORED
            entries[path] = Entry(status, False, base, mode)
        return entries

    def _present(self, entries: dict[str, Entry]) -> dict[str, Seen]:
        """The smallest files are stored first, in case there is not room for all."""
        at, present = time.time(), {}
        is_real = cache(lambda folder: os.path.realpath(folder) == folder)
        for seen in sorted((queue.sight(self._top, path) for path in entries), key=_size):
            entry = entries[seen.path]
            is_elsewhere = not is_real(os.path.dirname(os.path.join(self._top, seen.path)))
            if is_elsewhere or (entry.status == IGNORED and self._was_respelled(seen.path)):
                seen = queue.Sighting(seen.path)
            file = self._tracker.last_seen(seen.path, entry).replace(status=entry.status)
            content = file.content
            if seen.stamp != file.stamp or not seen.stamp or self._keeper.owes(seen, file):
                seen = seen.replace(stamp=queue.lasting_stamp(seen))
                content = self._keeper.content_of(seen, file)
            present[seen.path] = Seen(seen, content, at)
        return present

    def _was_respelled(self, path: str) -> bool:
        """Where letter case does not count, a file that has been renamed answers to both names."""
        known, whole = self.known.get(path), os.path.join(self._top, path)
        return bool(known and known.status != IGNORED and spelled_on_disk(whole, {}) != whole)

    def _take_sightings(
        self, found: Survey, entries: dict[str, Entry], present: dict[str, Seen]
    ) -> None:
        """The queue is read only now, so that no earlier sighting can come to light later."""
        requests = [queue.read(file)[1] for file in queue.pending(self._store.home, self._top)]
        earlier = {}
        if found.head != self._checkout.head:
            paths = {each.path for request in requests for each in request.sightings}
            with suppress(GitError):  # That commit may be gone, with its repository.
                earlier = survey.in_commit(self._git, self._checkout.head, paths)
        for request in requests:
            for sighting in sorted(request.sightings, key=lambda each: bool(each.stamp)):
                if (path := sighting.path) not in present:
                    continue
                file = self._tracker.last_seen(path, entries[path])
                is_in_order = _is_between(file.seen_at, request.at, present[path].at)
                if not (is_in_order or request.is_only_copy):
                    continue
                content = self._keeper.content_of(sighting, file, is_only_copy=request.is_only_copy)
                seen = Seen(sighting, content, request.at, request.before_call)
                if is_in_order:
                    self._tracker.take_sighting(seen, entries[path], earlier.get(path))
                else:
                    self._tracker.take_stray(seen, file)

    def _is_new(self, entry: Entry, seen: Seen) -> bool:
        file = self._files.get(seen.sighting.path)
        return file is None or (file.content, file.base) != (seen.content, entry.base)

    def _growth(self, path: str, seen: Seen) -> float:
        before = self._files[path].size if path in self._files else 0
        return seen.sighting.size - before if seen.content else -float("inf")

    def _lost_from_files(self, found: Survey, has_git: bool) -> list[tuple[Cause, LostFile]]:
        """What a call has committed before it left the branch is not lost."""
        known = self._checkout
        new_objects = cache(lambda: survey.newly_committed(self._git, known.head, known.looked_at))
        can_tell = has_git and bool(found.head and known.looked_at)
        return self._ledger.losses(lambda content: can_tell and content in new_objects())

    def _lost_from_git(
        self, found: Survey, stack: Stack | None
    ) -> Iterator[tuple[Cause, LostFile]]:
        """Keep what is new in the index and the stashes, and give what git has let go of."""
        since, now, blank = self._checkout.looked_at, time.time(), File("")
        restaged = [
            file
            for path, file in self._files.items()
            if file.indexed != self.known.get(path, blank).indexed
        ]
        staging.keep(self._reader, self._keeper, self._ledger, restaged)
        for file in staging.lost(self._reader, self.known, self._files):
            yield self._suspects.in_git(since, now, "git"), file
        last, head = self._checkout.head, found.head
        if found.is_whole and last and head and last != head:
            for file in snapshots.reset_away(self._git, self._keeper, self._store.home, last, head):
                yield self._suspects.in_git(since, now, "git"), file
        if stack is None:
            return
        for cause, file in stack.keep_new(self._keeper, self._suspects):
            if file.content != self.known.get(file.path, blank).content:
                self._ledger.version(
                    blank, file.as_file.replace(seen_at=now), cause, tables.STASHED
                )
        for file in stack.dropped():
            yield self._suspects.in_git(since, now, "stash"), file

    def _save(self, found: Survey, stack: Stack | None, lost: list[tuple[Cause, LostFile]]) -> None:
        store, top, now, versions = self._store, self._top, time.time(), self._ledger.versions
        changed = [file for path, file in self._files.items() if file != self.known.get(path)]
        gone = self.known.keys() - self._files.keys()
        authors = dict(self._authors(changed))
        authors |= {path: [] for path in gone}
        checkout = self._checkout
        if found.is_whole:
            authors |= {path: [] for path in self._tracker.earlier_authors.keys() - self._files}
            checkout = checkout.replace(
                head=found.head, branch=found.branch, looked_at=found.began_at, narrowed=""
            )
        if versions or gone or checkout.head != self._checkout.head:
            checkout = checkout.replace(changed_at=now)
        hidden = {path for path, file in self._files.items() if file.status == IGNORED}
        edits = [
            (each.path, each.agents[0], each.seen_at)
            for each in versions
            if each.is_edit and each.path not in hidden
        ]
        edits += (  # One call may change a file and commit it, so that no look finds it changed.
            (path, commit.agent, commit.made_at)
            for commit in self._commits[-_MOST_COMMITS:]
            if commit.agent
            for path in differing(self._git, commit.id)
            if path not in self.known
        )
        with store.write():
            self._keeper.adder.save(store, now)
            tables.save_checkout(store, checkout)
            tables.save_files(store, top, changed, gone)
            tables.add_versions(store, versions)
            tables.mark_kept(store, top, self._tracker.kept_late)
            tables.mark_committed(store, top, self._tracker.committed)
            tables.add_edits(store, checkout, edits)
            for path, found_authors in authors.items():
                tables.set_authors(store, top, path, found_authors)
            commits.save(store, self._commits, checkout.branch, self._settings.records_activity)
            if stack:
                stack.save()
            telling.list_losses(store, top, lost)
            telling.announce(store, top, self._files, now)
        if not store.is_copy:
            self._drop_weaves()

    def _authors(self, changed: list[File]) -> Iterator[tuple[str, list[Version]]]:
        """What a command leaves among ignored files is a by-product, and nobody's work."""
        for file in changed:
            known = self.known.get(file.path, File(""))
            if (known.steps, known.weave, known.status) != (file.steps, file.weave, file.status):
                woven = self._reader.weave(file) if file.weave else None
                found = self._reader.authors(file, woven) or self._reader.changes([UNSEEN])
                if file.status == IGNORED:
                    found = [each for each in found if each.evidence == tables.EDIT]
                yield file.path, found if file.status != CLEAN else []

    def _drop_weaves(self) -> None:
        """A weave that has been replaced is of no use, unless a loss has it."""
        query = "SELECT 1 FROM lost_files WHERE checkout = ? AND path = ? AND weave = ?"
        if unused := [
            file.weave
            for path, file in self.known.items()
            if file.weave not in ("", self._files.get(path, File("")).weave)
            and not self._store.value(query, self._top, tables.stored(path), file.weave)
        ]:
            contents.delete(self._store, unused)


def _is_between(earlier: float, moment: float, later: float) -> bool:
    """A time that is yet to come is from before the clock was set back."""
    now = time.time()
    return (earlier <= moment or earlier > now) and (moment <= later or moment > now)


def _size(seen: queue.Sighting) -> int:
    return seen.size
