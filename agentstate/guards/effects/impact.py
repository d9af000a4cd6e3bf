"""Which uncommitted files a call would really discard, stash or stage."""

from __future__ import annotations

import os
import time

from agentstate.base.hints import Callable, Iterable, Iterator, Mapping
from agentstate.base.lazy import cached_property
from agentstate.base.record import Record
from agentstate.git import status as git_status
from agentstate.git.pathspecs import Pathspecs, is_ignored_by, with_parents
from agentstate.git.run import GitError, Gits
from agentstate.git.status import IGNORED, MODIFIED, STAGED, UNTRACKED, FileStatus, resolve
from agentstate.guards.effects import git_commands as do
from agentstate.guards.effects import operations
from agentstate.guards.effects.git_commands import Operation
from agentstate.paths.disk import FILE, TREE, Disk, Write, relative
from agentstate.shell.reader import read
from agentstate.shell.script import GAP, Script


class Effect(Record):
    """An operation, and the uncommitted files that it would take."""

    operation: Operation
    files: tuple[FileStatus, ...]
    named: frozenset[str] = frozenset()
    """The files that the command spells out one by one."""

    def path(self, file: FileStatus) -> str:
        return os.path.join(self.operation.top, file.path)

    def write(self, file: FileStatus) -> Write:
        kind = TREE if file.path.endswith("/") else FILE
        return Write(self.path(file).rstrip("/"), kind, certain=self.operation.certain)

    @property
    def trees(self) -> list[Write]:
        """The nested repositories and ignored directories among its files."""
        return [self.write(file) for file in self.files if file.path.endswith("/")]


class Impact:
    """Worked out only as far as it is asked for, with one `git status` for each checkout.

    If git fails, the answers leave that checkout out, and `errors` and `warnings` say why.
    """

    def __init__(
        self,
        script: Script | None,
        removed: list[Write],
        git: Gits,
        disk: Disk,
        warnings: list[str],
    ) -> None:
        """`removed` has what the call deletes by name, with a shell or without."""
        self.errors: list[str] = []
        self.failed: set[str] = set()
        """The checkouts that those errors are from."""
        self._script, self._removed, self.git = script or Script(), removed, git
        self._disk, self._warnings = disk, warnings
        self._statuses: dict[str, list[FileStatus]] = {}
        self.listings: dict[str, git_status.Listing] = {}
        """What git has said of whole checkouts, which a look then need not ask again."""
        self._followed: set[str] = set()
        self._outcomes: list[Effect] = []

    def writes(self) -> list[Write]:
        """What the git commands that name no path would change on disk."""
        unnamed = self._outcomes_of(_changes_unnamed_files)
        found = [each.write(file) for each in unnamed for file in each.files]
        for each in self.operations:
            if each.action == do.DROP_STASH or any(each.pathspecs):
                continue
            # Whether to take committed changes to a guarded file is for a person to say.
            certain = each.certain and each.action in (do.DISCARD, do.APPLY_STASH)
            try:
                paths = self._brought_in(each)
                found += (Write(os.path.join(each.top, path), certain=certain) for path in paths)
            except GitError as error:
                self.fail(each.top, error)
        return found

    def staged(self) -> list[Write]:
        """What `git add` or `git commit` would take without naming it."""
        return [
            each.write(file)
            for each in self.outcomes(do.STAGE, do.COMMIT)
            for file in each.files
            if file.path not in each.named
        ]

    @cached_property
    def operations(self) -> list[Operation]:
        found: list[Operation] = []
        try:
            found += operations.of_git(self._script, self.git, self._read)
            found += filter(None, map(self._overwriting_ignored, tuple(found)))
        except GitError as error:
            for top in self.git.by_top:
                self.fail(top, error)
        deletes = operations.of_deletes(self._removed, self._disk)
        if any(map(operations.is_guess, self._script.commands)):
            deletes = (each.replace(certain=False) for each in deletes)
        return [*found, *deletes]

    def _overwriting_ignored(self, operation: Operation) -> Operation | None:
        """git refuses to replace an untracked file with a commit's, unless the file is ignored."""
        if operation.action not in (do.SWITCH, do.MERGE):
            return None
        new = self._brought_in(operation, only_new=True)
        in_the_way = (path for path in new if os.path.lexists(os.path.join(operation.top, path)))
        if not (paths := do.literally(in_the_way)):
            return None
        return operation.replace(action=do.DISCARD, states=IGNORED, pathspecs=paths, revision=None)

    def _read(self, text: str, directory: str) -> Script:
        return read(text, directory, self.git.environ, self._disk)

    def outcomes(self, *actions: str, top: str | None = None) -> list[Effect]:
        """The effects of the operations with these actions, in one checkout or in all."""
        return self._outcomes_of(lambda each: each.action in actions and top in (None, each.top))

    def known_to_be_reverted(self) -> list[str]:
        """The files that it discards or stashes, as far as that has been worked out already."""
        return [
            each.path(file)
            for each in self._outcomes
            if each.operation.action in do.TAKING and not each.operation.is_temporary
            for file in each.files
        ]

    def status(self, top: str) -> list[FileStatus]:
        if top not in self._statuses:
            listed = git_status.listing(self.git(top), scope := self.scope(top))
            self._statuses[top] = git_status.files_in(listed)
            self.listings |= {} if scope else {top: listed}
        return self._statuses[top]

    def scope(self, top: str) -> list[str]:
        """The only paths that `status` must cover, or none for all. A delete need not see far."""
        here = [each for each in self.operations if each.top == top]
        names = [spec.removeprefix(":(literal)") for each in here for spec in each.pathspecs]
        return names if all(names) and all(each.action == do.DELETE for each in here) else []

    def fail(self, top: str, error: GitError) -> None:
        self.failed.add(top)
        if str(error) not in self.errors:
            self.errors.append(str(error))
            self._warnings.append(f"uncommitted files could not be checked: {error}")

    def _outcomes_of(self, is_wanted: Callable[[Operation], bool]) -> list[Effect]:
        # `git clean -ff` can add the operations of other checkouts as this goes.
        for operation in self.operations:
            if is_wanted(operation) and operation.top not in self._followed:
                self._followed.add(operation.top)
                try:
                    self._outcomes += list(self._follow(operation.top))
                except GitError as error:
                    self.fail(operation.top, error)
        return [each for each in self._outcomes if is_wanted(each.operation)]

    def _follow(self, top: str) -> Iterator[Effect]:
        """Each operation sees the index as the ones before it leave it.

        What they discard or commit stays in view, since any of them may fail.
        """
        files = {file.path: file for file in self.status(top)}
        for operation in [each for each in self.operations if each.top == top and each.states]:
            if time.monotonic() > self.git.deadline:
                raise GitError(f"following this many git commands in {top} took too long")
            outcome = self._outcome(operation, files)
            yield outcome
            if operation.action in (do.STAGE, do.UNSTAGE, do.UNTRACK) and operation.certain:
                files |= {file.path: _restaged(file, operation.action) for file in outcome.files}
            if operation.removes_repositories:
                deletes = operations.of_deletes(outcome.trees, self._disk)
                self.operations.extend(each for each in deletes if each.top != top)

    def _outcome(self, operation: Operation, files: Mapping[str, FileStatus]) -> Effect:
        specs = Pathspecs(operation.pathspecs, operation.top, operation.directory)
        matched = [file for file in files.values() if specs.matches(file.path)]
        if operation.states & IGNORED:
            matched += _inside_ignored(operation, specs.plain, files)
        taken = [file for file in matched if file.states & operation.states]
        if operation.action == do.DISCARD and operation.revision:
            taken = self._with_revision(operation, matched, taken)
        if operation.subcommand == "clean":
            taken = self._cleaned(operation, taken, files)
        elif operation.action in (do.DISCARD, do.STASH):
            taken += _in_the_way(taken, files)
        named = frozenset(file.path for file in taken if specs.names(file.path))
        return Effect(operation, tuple(taken), named)

    def _with_revision(
        self, operation: Operation, matched: list[FileStatus], taken: list[FileStatus]
    ) -> list[FileStatus]:
        """A new file is overwritten if the revision has one of that name."""
        new = [file for file in matched if file.is_new]
        incoming = set(self._brought_in(operation)) if new else set()
        if operation.pathspecs and operation.subcommand == "checkout":  # It removes no file.
            taken = [file for file in taken if not file.is_new or file.path in incoming]
        return [*taken, *(f for f in new if f.path in incoming and not f.states & operation.states)]

    def _cleaned(
        self, operation: Operation, taken: list[FileStatus], files: Mapping[str, FileStatus]
    ) -> list[FileStatus]:
        top = operation.top
        taken = [file for file in taken if not is_ignored_by(operation.spared, file.path)]
        if not operation.removes_repositories:
            taken = [f for f in taken if not (f.path[-1] == "/" and _is_checkout(top, f.path))]
        if operation.enters_new_directories:
            return taken
        here = relative(operation.directory, top) or ""
        parents = {os.path.dirname(file.path) for file in taken} - {here}
        tracked = {here, *git_status.committed_directories(self.git(top), parents)}
        for file in files.values():
            if file.states & STAGED:
                tracked.update(with_parents(file.path))
        return [file for file in taken if os.path.dirname(file.path) in tracked]

    def _brought_in(self, operation: Operation, *, only_new: bool = False) -> list[str]:
        """The files that an operation changes because of its revision, changed here or not."""
        git, revision = self.git(operation.top), operation.revision or "HEAD"
        if revision == "HEAD" or GAP in revision:
            return []
        if operation.action == do.PICK and ".." in revision:
            ends = [resolve(git, name or "HEAD") for name in revision.split("..", 1)]
        elif operation.action in (do.PICK, do.APPLY_STASH):
            ends = [resolve(git, f"{revision}^"), resolve(git, revision)]
        else:
            ends = [git_status.commit_of(git, "HEAD"), resolve(git, revision)]
        if not (ends[0] and ends[1]):
            return []
        is_merge = operation.action == do.MERGE
        paths = git_status.differing(git, ends[0], ends[1], from_fork=is_merge, only_new=only_new)
        if operation.action == do.APPLY_STASH:
            untracked = git_status.commit_of(git, f"{ends[1]}^3")
            paths += git_status.differing(git, untracked) if untracked else ()
        return paths


def _changes_unnamed_files(operation: Operation) -> bool:
    return operation.action in (do.DISCARD, do.STASH) and not any(operation.pathspecs)


def _inside_ignored(
    operation: Operation, named: Iterable[str], files: Mapping[str, FileStatus]
) -> Iterator[FileStatus]:
    """git lists an ignored directory as one, even when asked about a path inside it.

    `git clean -X` then removes all of the directory.
    """
    for path in named:
        parents = (files.get(f"{parent}/") for parent in with_parents(os.path.dirname(path)))
        directory = next((each for each in parents if each and each.states & IGNORED), None)
        if directory and operation.subcommand == "clean" and operation.states == IGNORED:
            yield directory
        elif directory and os.path.lexists(whole := os.path.join(operation.top, path)):
            is_directory = os.path.isdir(whole) and not os.path.islink(whole)
            yield directory.replace(path=path + "/" * is_directory)


def _in_the_way(taken: list[FileStatus], files: Mapping[str, FileStatus]) -> list[FileStatus]:
    """To put a file back, git removes a directory in its place, or a file in its parent's."""
    restored = {file.path for file in taken if not file.is_new}
    folders = {parent for path in restored for parent in with_parents(path)}
    already = {file.path for file in taken}
    return [
        file
        for file in files.values()
        if file.is_new
        and file.path not in already
        and (file.path in folders or not restored.isdisjoint(with_parents(file.path.rstrip("/"))))
    ]


def _is_checkout(top: str, directory: str) -> bool:
    return os.path.lexists(os.path.join(top, directory, ".git"))


def _restaged(file: FileStatus, action: str) -> FileStatus:
    if action == do.STAGE:
        return file.replace(states=STAGED)
    if action == do.UNTRACK:
        return file.replace(states=file.states | UNTRACKED)
    return file.replace(states=UNTRACKED if file.is_new else MODIFIED)
