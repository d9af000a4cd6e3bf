"""The git commands and deletes of a shell call, as operations on the checkouts that they act in."""

from __future__ import annotations

import os

from agentstate.base.files import spelled_on_disk
from agentstate.base.hints import Callable, Iterable, Iterator
from agentstate.git.checkout import top_of
from agentstate.git.layout import worktrees
from agentstate.git.run import Git
from agentstate.git.status import IGNORED, TRACKED, UNTRACKED
from agentstate.guards.effects import git_commands as do
from agentstate.guards.effects.git_commands import GitLine, Operation
from agentstate.paths.disk import FILE, TREE, Disk, Write, relative
from agentstate.shell.options import Options
from agentstate.shell.programs import git_overrides, without_global_options
from agentstate.shell.script import GAP, Command, Script, filled

_UNCHECKED_TESTS = ("-mtime", "-mmin", "-atime", "-ctime", "-newer", "-size", "-perm", "-user",
    "-regex")  # fmt: skip
_FILE_LISTS = frozenset(("--name-only", "--name-status", "ls-files", "--porcelain", "-rl", "find"))
_MAKE_CHECKOUTS = (["clone"], ["init"], ["worktree", "add"])


def of_git(
    script: Script, git_in: Callable[[str], Git], read: Callable[[str, str], Script]
) -> Iterator[Operation]:
    """The operations in order. Raises GitError if git was needed to read a command, and failed."""
    for command, line in git_lines(script, git_in):
        if line is None:
            yield from _beside_git(command, script)
        elif line.name in do.SUBCOMMANDS:
            yield from _placed(line, command)
            for text, submodule in do.run_in_submodules(line):
                yield from of_git(read(text, submodule), git_in, read)


def git_lines(
    script: Script, git_in: Callable[[str], Git]
) -> Iterator[tuple[Command, GitLine | None]]:
    """Each command that runs here, with its reading if it is git's.

    A git command whose directory is unknown is read in the likeliest one, and is uncertain.
    """
    makes_checkout = False
    for command in script.commands:
        if command.elsewhere:
            continue
        if command.program != "git":
            yield command, None
            continue
        plain = without_global_options(command)
        words, directory = list(plain.arguments), plain.cwd
        makes_checkout |= any(words[: len(each)] == each for each in _MAKE_CHECKOUTS)
        if not words or words[1:2] in (["--help"], ["-h"]):
            continue
        is_certain = command.certain and GAP not in directory
        if GAP in directory:
            directory = os.path.dirname(directory.partition(GAP)[0]) or script.commands[0].cwd
        if makes_checkout and not (is_certain and os.path.isdir(directory)):
            continue  # It runs in a checkout that does not exist yet.
        if GAP in directory:
            continue
        directory = spelled_on_disk(os.path.realpath(directory), {})
        if top := top_of(directory):
            settings, is_listed = git_overrides(command), _has_listed_files(command, script)
            line = GitLine(words, directory, git_in(top), settings, command.stdin, is_listed)
            yield command if is_certain else command.replace(certain=False), line


def _has_listed_files(command: Command, script: Script) -> bool:
    """Tells `git checkout $(git diff --name-only)` from `git checkout $commit`."""
    sources = script.unknowns.within("".join(command.words)).values()
    if not sources or {"checkout", "reset"}.isdisjoint(command.words):
        return False
    lists_files = any(_FILE_LISTS.intersection(each.words) for each in script.commands)
    return lists_files or any(source.exact for source in sources)


def _beside_git(command: Command, script: Script) -> Iterator[Operation]:
    """What other programs do that only a git command in the same call makes dangerous."""
    if command.program not in ("mv", "rm") or GAP in command.cwd:
        return
    gits = [each.arguments for each in script.commands if each.program == "git"]
    if not gits or not (top := top_of(command.cwd)):
        return
    operands, directory = Options(command.arguments).operands, os.path.realpath(command.cwd)
    if command.program == "mv":
        if sources := tuple(f":(literal){word}" for word in operands[:-1] if GAP not in word):
            yield Operation(do.UNTRACK, TRACKED, sources, top=top, directory=directory)
    elif any(word.startswith(GAP) for word in operands):
        for words in (each[each.index("ls-files") + 1 :] for each in gits if "ls-files" in each):
            listing = Options(words, "-x --exclude -X --exclude-from", abbreviates=True)
            paths = tuple(map(_widened, listing.operands)) or (".",)
            if states := _listed_states(listing):
                yield Operation(
                    do.DISCARD, states, paths, top=top, directory=directory, certain=False
                )


def _listed_states(listing: Options) -> frozenset[str]:
    """Which uncommitted files `git ls-files` prints, when it is asked for those."""
    states = TRACKED if listing.has("-m --modified") else frozenset()
    if not listing.has("-o --others"):
        return states
    if not listing.has("--exclude-standard"):
        return states | UNTRACKED | IGNORED
    return states | (IGNORED if listing.has("-i --ignored") else UNTRACKED)


def is_guess(command: Command) -> bool:
    """Whether it deletes by what the reader does not check, such as the files' ages."""
    if command.program == "find":
        return any(word.startswith(_UNCHECKED_TESTS) for word in command.arguments)
    return command.program == "rsync"


def _placed(line: GitLine, command: Command) -> Iterator[Operation]:
    has_own_index = "GIT_INDEX_FILE" in command.environment
    for operation in do.SUBCOMMANDS[line.name](line):
        if operation.action in (do.STAGE, do.UNSTAGE, do.COMMIT) and has_own_index:
            continue
        has_gaps = any(GAP in word for word in operation.pathspecs)
        yield operation.replace(
            subcommand=line.name,
            top=operation.top or line.git.top,
            directory=operation.directory or line.directory,
            pathspecs=tuple(map(_widened, operation.pathspecs)),
            certain=operation.certain and command.certain and not has_gaps,
        )


def _widened(pathspec: str) -> str:
    """A pattern for whatever the unknown parts of a path may turn out to be."""
    return ":/" * pathspec.startswith(GAP) + filled(pathspec, "*")


def of_deletes(writes: Iterable[Write], disk: Disk) -> Iterator[Operation]:
    """One operation for each checkout that loses files, be it around a deleted path or inside."""
    paths: dict[tuple[str, bool], list[str]] = {}
    tops: dict[str, str | None] = {}
    for write in writes:
        if write.kind not in (FILE, TREE) or not os.path.lexists(write.path):
            continue
        parent = os.path.dirname(write.path)
        if parent not in tops:
            tops[parent] = top_of(parent)
        inside = _checkouts_in(write.path, tops[parent], disk) if write.kind == TREE else []
        for top in inside:
            paths.setdefault((top, write.certain), []).append("")
        if (around := tops[parent]) and write.path not in inside:
            name = relative(write.path, around) or ""
            if name.partition("/")[0] != ".git":
                paths.setdefault((around, write.certain), []).append(name)
    for (top, certain), names in paths.items():
        pathspecs = tuple(f":(literal){name}" for name in dict.fromkeys(names))
        yield Operation(
            do.DELETE, do.EVERYTHING, pathspecs, top=top, directory=top, certain=certain
        )


def _checkouts_in(directory: str, around: str | None, disk: Disk) -> list[str]:
    hidden = map(os.path.split, disk.hidden_below(directory))
    found = [parent for parent, name in hidden if name == ".git"]
    found += (top for top in worktrees(around or directory) if relative(top, directory) is not None)
    return [top for top in dict.fromkeys(found) if top_of(top) == top]
