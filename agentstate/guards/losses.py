"""Asking git whether a command would really lose something, for a rule's `when`."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.hints import Callable, Iterable, Sequence
from agentstate.base.lazy import cached_property
from agentstate.base.text import count, first_few, one_line
from agentstate.git.checkout import top_of
from agentstate.git.run import Git, GitError
from agentstate.git.stash_changes import first_unapplied
from agentstate.git.status import commit_of, differing
from agentstate.guards.context import CallContext
from agentstate.guards.effects.git_commands import DISCARD, stash_place, stash_use
from agentstate.guards.effects.moves import CREATES, DELETE, RESET, Move
from agentstate.journal.exclusions import Exclusions
from agentstate.shell.options import Options
from agentstate.shell.programs import without_global_options
from agentstate.shell.script import GAP, Command

MAX_QUESTIONS = 64
_REMOTES = "refs/remotes/"


class Losses:
    """The questions about one call, which share one time limit for each checkout."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._commands = [without_global_options(each) for each in context.commands]
        self._places = {id(each): place for place, each in enumerate(context.commands)}
        self._asked = 0

    def of(self, condition: str, command: Command) -> str | None:
        """What would be lost, as words to follow "which". None if nothing would."""
        # A push by an MCP tool, or behind an unknown wrapper, is not among the call's commands.
        place, plain = self._places.get(id(command), 0), without_global_options(command)
        if command.elsewhere:
            return None
        if condition == "loses-uncommitted-work":
            return self._uncommitted_work
        if GAP in plain.cwd:
            return "runs in a directory that cannot be told"
        if (top := top_of(plain.cwd)) is None:
            return None
        self._asked += 1
        if self._asked > MAX_QUESTIONS:
            raise LimitError(f"it has more than {MAX_QUESTIONS} git commands that may lose work")
        later = (each.words[:2] for each in self._commands[place:])
        if condition == "loses-commits" and ("git", "cherry-pick") in later:
            return None  # The call names the commits that it means to keep.
        git, earlier = self._context.git(top), self._commands[:place]
        try:
            moves = [each for each in self._context.moves if _is_dropping(each, command)]
            return _CHECKS[condition](_Repository(git, plain, earlier, moves))
        except GitError as error:
            return f"may lose work that git could not be asked about ({error})"

    @cached_property
    def _uncommitted_work(self) -> str | None:
        """Only excluded files count, since the journal asks about others that it cannot keep."""
        context, lost = self._context, []
        for each in context.impact.outcomes(DISCARD) if context.impact else ():
            exclusions = Exclusions(context.settings, each.operation.top)
            lost += [each.path(file) for file in each.files if exclusions.covers(file.path)]
        names = [one_line(context.shown(path), 200) for path in lost if os.path.isfile(path)]
        return f"discards {first_few(names, 1, 'file')}" if names else None


def _is_dropping(move: Move, command: Command) -> bool:
    is_its = move.command and (move.command.words, move.command.cwd) == (command.words, command.cwd)
    return bool(is_its) and move.kind in (RESET, DELETE)


class _Repository:
    """One git command, with the commands before it, which have not run yet either."""

    def __init__(
        self, git: Git, command: Command, earlier: Sequence[Command], moves: Sequence[Move]
    ) -> None:
        self._git, self._words, self._moves = git, command.words[1:], moves
        self._earlier = [each.words[1:] for each in earlier if each.program in ("git", "gh")]

    def _lines(self, *arguments: str) -> list[str]:
        return self._git.run(*arguments).decode(errors="replace").splitlines()

    def stash(self) -> str | None:
        verb, name = stash_use(self._words[1:])
        if verb == "clear":
            stashes = self._lines("stash", "list")
            return f"deletes {count(len(stashes), 'stash', 'stashes')}" if stashes else None
        if GAP in name:
            return "may delete any stash" if commit_of(self._git, "refs/stash") else None
        now = self._stash_as_named_now(name)
        stash = commit_of(self._git, now) if now else None
        path = first_unapplied(self._git, stash) if stash else None
        return f"deletes changes to {one_line(path, 200)}" if path else None

    def _stash_as_named_now(self, name: str) -> str | None:
        """The call's earlier pops and drops renumber the stack. None if it applies this one."""
        if (place := stash_place(name)) is None:
            return name
        uses = [stash_use(words[1:]) for words in self._earlier if words[:1] == ("stash",)]
        for verb, earlier in reversed(uses):
            if (taken := stash_place(earlier)) == place and verb == "apply":
                return None
            if taken is not None and taken <= place and verb in ("pop", "drop"):
                place += 1
        return f"stash@{{{place}}}"

    def commits(self) -> str | None:
        found = self._moves or self._deleted_on_remote()
        moves = {move.branch: move for move in found if move.branch}
        for branch, move in moves.items():
            if not self._is_kept_earlier(move) and (dropped := orphaned(self._git, move, moves)):
                return f"drops {count(len(dropped), 'commit')} of {one_line(branch, 100)}"
        return None

    def _deleted_on_remote(self) -> list[Move]:
        options = Options(self._words[1:], abbreviates=True)
        remote, *names = options.operands or [""]
        deletes = options.has("-d --delete")
        branches = (f"{remote}/{name.lstrip(':')}" for name in names if deletes or name[:1] == ":")
        return [
            Move(DELETE, each, _REMOTES + each) for each in branches if self._words[0] == "push"
        ]

    def _is_kept_earlier(self, move: Move) -> bool:
        """Whether an earlier command of the call merges, pushes or names the branch's commits."""
        is_current = not move.tip.startswith("refs/")
        for subcommand, *rest in filter(None, self._earlier):
            options = Options(rest, CREATES, abbreviates=True)
            if subcommand in ("merge", "rebase", "push", "cherry-pick", "branch", "tag"):
                copies = subcommand in ("branch", "tag", "push") and options.operands
                is_named = move.branch in options.operands or (copies and is_current)
                if is_named and not options.has("-d -D --delete"):
                    return True
            elif subcommand == "pr" and "merge" in rest:
                return True
        return False

    def reflog(self) -> str | None:
        lost = self._lines("rev-list", "--reflog", "--not", "--all")
        return f"forgets {count(len(lost), 'commit')}" if lost else None

    def objects(self) -> str | None:
        lost = [line for line in self._lines("prune", "--dry-run") if line.endswith(" commit")]
        return f"deletes {count(len(lost), 'dropped commit')}" if lost else None


def orphaned(git: Git, move: Move, moved: Iterable[str]) -> list[str]:
    """The commits that a move leaves on no branch, tag or remote, unless they were squashed.

    `moved` has all the branches that the command changes, none of which keeps anything.
    """
    tip = commit_of(git, move.tip)
    target = commit_of(git, move.target) if move.target else None
    if tip is None or (move.target and target is None and GAP not in move.target):
        return []  # The command fails, or an earlier one fetches the target.
    is_remote = move.tip.startswith(_REMOTES)
    own, other = ("--remotes", "--branches") if is_remote else ("--branches", "--remotes")
    excluded = (f"--exclude={branch}" for branch in moved)
    elsewhere = (other, *excluded, own, "--tags", *filter(None, [target]))
    only_here = git.run("rev-list", "--no-merges", tip, "--not", *elsewhere).decode().split()
    return [] if only_here and _was_squashed(git, tip, only_here[-1], move.target) else only_here


def _was_squashed(git: Git, tip: str, oldest: str, target: str | None) -> bool:
    """Whether the files that these commits change are already the same where work goes on."""
    if commit_of(git, f"{oldest}^") is None:
        return False
    changed = set(differing(git, f"{oldest}^", tip))
    others = (target,) if target else ("HEAD", "origin/HEAD", "origin/main", "origin/master")
    commits = {commit_of(git, name) for name in others} - {tip}
    return any(changed.isdisjoint(differing(git, tip, each)) for each in commits if each)


_CHECKS: dict[str, Callable[[_Repository], str | None]] = {
    "loses-stash": _Repository.stash,
    "loses-commits": _Repository.commits,
    "loses-reflog": _Repository.reflog,
    "loses-objects": _Repository.objects,
}
