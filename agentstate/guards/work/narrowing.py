"""The command that does what a denied one would, to the caller's own files alone."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterable, Sequence
from agentstate.base.text import count, first_few, one_line, shell_line, size
from agentstate.git.checkout import top_of
from agentstate.git.layout import is_in_progress
from agentstate.git.pathspecs import has_wildcard, with_parents
from agentstate.git.status import STAGED, UNKNOWN_TO_GIT, UNTRACKED, FileStatus
from agentstate.guards.context import CallContext
from agentstate.guards.effects import git_commands as do
from agentstate.guards.effects.git_commands import Operation
from agentstate.guards.effects.impact import Effect
from agentstate.shell.script import GAP, filled

_PATHS_BYTES = 400
"""A finding is cut at 1,500 bytes, and a command may list the paths twice."""
_WAIT = "Ask them to commit first, or work in a worktree of your own."


def advice(
    context: CallContext,
    outcome: Effect,
    status: Sequence[FileStatus],
    mine: Sequence[FileStatus],
    theirs: Sequence[FileStatus],
    shared: Sequence[FileStatus],
) -> str:
    """The call may take `mine` and not `theirs`, among which `shared` hold both agents' work."""
    operation, sentences = outcome.operation, []
    if shared:
        names = [one_line(context.shown(outcome.path(file)), 60) for file in shared]
        sentences.append(
            f"No command takes only your part of {first_few(names, 2, 'file')}:"
            f" you both changed {'it' if len(names) == 1 else 'them'}."
        )
    is_merging = any(is_in_progress(operation.top, name) for name in ("merge", "cherry-pick"))
    if operation.action == do.COMMIT and is_merging:
        if any(file.states & STAGED for file in theirs):
            sentences.append("git cannot commit only some files here, so unstage theirs first.")
            return " ".join(sentences)
        operation = operation.replace(
            action=do.STAGE, narrowed=("add",), afterwards=operation.narrowed
        )
    if operation.revision and any(file.states <= UNKNOWN_TO_GIT for file in theirs):
        operation = operation.replace(narrowed=(), afterwards=())  # The commit has such a file too.
    if not (operation.narrowed or operation.afterwards or operation.action == do.DELETE):
        return " ".join((*sentences, "No form of this command leaves their files alone.", _WAIT))
    steps, left_out = _steps(context, operation, status, mine)
    if operation.afterwards and not (steps and operation.action == do.COMMIT):
        steps.append(git_line(context, operation.top, operation.afterwards))
    if not steps:
        none = [] if shared else ["None of the changes that it would take is known to be yours."]
        return " ".join((*sentences, *none, _WAIT))
    if left_out:
        sentences.append(
            f"You have {count(left_out, 'more file')} than fit here: see agentstate changes."
        )
    lead = "To leave theirs alone"
    if mine and not operation.is_temporary:
        lead = f"To do the same to your {'other files' if shared else 'files'} alone"
    return " ".join((*sentences, f"{lead}, run: `{' && '.join(steps)}`"))


def _steps(
    context: CallContext,
    operation: Operation,
    status: Sequence[FileStatus],
    mine: Sequence[FileStatus],
) -> tuple[list[str], int]:
    """The commands, and how many files they had no space for."""
    wanted = {file.path for file in mine}
    unknown_to_git = {file.path for file in status if file.states <= UNKNOWN_TO_GIT}
    if operation.action == do.DISCARD and not operation.states & UNKNOWN_TO_GIT:
        wanted -= unknown_to_git
    if not wanted or not (operation.narrowed or operation.action == do.DELETE):
        return [], 0
    if operation.action == do.DELETE:
        present = (path for path in wanted if os.path.lexists(os.path.join(operation.top, path)))
        paths, left_out = _fitting(dict.fromkeys(present, 1))
        words = [shell_line(context.shown(os.path.join(operation.top, path))) for path in paths]
        return [" ".join(("rm", "--", *words))] if words else [], left_out
    groups = dict.fromkeys(wanted, 1)
    # With a revision or `git rm`, a directory would bring in the unchanged files too.
    may_group = not (operation.revision and operation.pathspecs) and operation.subcommand != "rm"
    if may_group and sum(size(path) + 1 for path in wanted) > _PATHS_BYTES:
        groups = _by_directory(wanted, (file.path for file in status))
    paths, left_out = _fitting(groups)
    if not paths:
        return [], left_out
    steps = [git_line(context, operation.top, operation.narrowed, paths)]
    # The denied call may have been about to add them, and git takes no path that it has not seen.
    needs_adding = wanted & unknown_to_git and not operation.states & UNTRACKED
    if operation.action in (do.COMMIT, do.STASH) and needs_adding:
        steps.insert(0, git_line(context, operation.top, ("add",), paths))
    if operation.action == do.STASH and (removed := _removed(operation.top, status, paths)):
        steps.insert(0, git_line(context, operation.top, ("restore", "--staged"), removed))
    return steps, left_out


def _removed(top: str, status: Sequence[FileStatus], paths: Sequence[str]) -> list[str]:
    """The paths that `git rm` or `git mv` took out of the index, which `git stash` refuses."""
    staged = {file.path for file in status if file.states == STAGED and not file.is_new}
    return [path for path in paths if path in staged and not os.path.lexists(f"{top}/{path}")]


def _by_directory(wanted: set[str], changed: Iterable[str]) -> dict[str, int]:
    """The highest directories in which no other file is changed, with how many files each has."""
    others = {parent for path in set(changed) - wanted for parent in with_parents(path.rstrip("/"))}
    groups: dict[str, int] = {}
    for path in wanted:
        free = [path, *(each for each in with_parents(path) if each and each not in others)]
        groups[free[-1]] = groups.get(free[-1], 0) + 1
    return groups


def _fitting(groups: dict[str, int]) -> tuple[list[str], int]:
    """The paths that fit and that a one-line message shows unaltered, and the files left out."""
    paths, space = [], _PATHS_BYTES
    for path in sorted(groups):
        if size(path) < space and one_line(path, _PATHS_BYTES) == path and "`" not in path:
            paths.append(path)
            space -= size(shell_line(path)) + 1
    return paths, sum(groups.values()) - sum(groups[path] for path in paths)


def git_line(
    context: CallContext, top: str, words: Sequence[str], paths: Sequence[str] = ()
) -> str:
    """A git command for the checkout at `top`, to be run from where the caller is."""
    here = context.real_cwd
    start, elsewhere = (here, ()) if top_of(here) == top else (top, ("-C", context.shown(top)))
    names = (os.path.relpath(os.path.join(top, path), start) for path in paths)
    specs = [
        f":(literal){name}" if has_wildcard(name) or name[0] == ":" else name for name in names
    ]
    pairs = zip(("", *words), words, strict=False)
    shown = [
        _shortened(word) if before in ("-m", "--message") else filled(word, "...")
        for before, word in pairs
    ]
    return shell_line("git", *elsewhere, *shown, *(("--", *specs) if specs else ()))


def _shortened(message: str) -> str:
    is_intact = GAP not in message and "`" not in message and one_line(message, 100) == message
    return message if is_intact else "YOUR MESSAGE"
