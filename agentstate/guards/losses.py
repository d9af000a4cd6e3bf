"""Asking git whether a command would really lose something, for a rule's `when`."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.text import count, one_line
from agentstate.git.checkout import current_branch, git_directory
from agentstate.git.run import Git, GitError
from agentstate.git.stash_changes import first_unapplied
from agentstate.git.status import commit_of, differing
from agentstate.journal.exclusions import Exclusions
from agentstate.shell.options import Options
from agentstate.shell.programs import without_global_options
from agentstate.shell.script import GAP
from agentstate.workspace import git_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from agentstate.guards.context import CallContext
    from agentstate.shell.script import Command

MAX_QUESTIONS = 64
_HEADS = "refs/heads/"
_NEW_BRANCH = "-b -B -c -C --create --force-create"


class Losses:
    """The questions about one call, which share one time limit for each checkout."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._commands = [without_global_options(each) for each in context.commands]
        self._places = {id(each): place for place, each in enumerate(context.commands)}
        self._gits: dict[str, Git] = {}
        self._asked = 0
        self._files: list[str | None] = []
        """The answer about uncommitted files, which is the same for the whole call."""

    def of(self, condition: str, command: Command) -> str | None:
        """What would be lost, as words to follow "which". None if nothing would."""
        # A push by an MCP tool, or behind an unknown wrapper, is not among the call's commands.
        place, plain = self._places.get(id(command), 0), without_global_options(command)
        if command.elsewhere:
            return None
        if condition == "loses-uncommitted-work":
            self._files = self._files or [_uncommitted_work(self._context)]
            return self._files[0]
        if GAP in plain.cwd:
            return "runs in a directory that cannot be told"
        if (checkout := git_directory(plain.cwd)) is None:
            return None
        self._asked += 1
        if self._asked > MAX_QUESTIONS:
            raise LimitError(f"it has more than {MAX_QUESTIONS} git commands that may lose work")
        later = (each.words[:2] for each in self._commands[place:])
        if condition == "loses-commits" and ("git", "cherry-pick") in later:
            return None  # The call names the commits that it means to keep.
        top = checkout[0]
        git = self._gits.setdefault(top, Git(top, self._context.settings.environ))
        try:
            return _CHECKS[condition](_Repository(git, plain, self._commands[:place]))
        except GitError as error:
            return f"may lose work that git could not be asked about ({error})"


def _uncommitted_work(context: CallContext) -> str | None:
    """The journal itself asks about a file that it wants to keep, and cannot."""
    if (impact := context.impact) is None:
        return None
    lost = [
        each.path(file)
        for each in impact.outcomes(git_commands.DISCARD)
        for exclusions in [Exclusions(context.settings, each.operation.top)]
        for file in each.files
        if exclusions.covers(file.path) and os.path.isfile(each.path(file))
    ]
    if not lost:
        return None
    more = f" and {count(len(lost) - 1, 'more file')}" if lost[1:] else ""
    return f"discards {one_line(context.shown(lost[0]), 200)}{more}"


class _Repository:
    """One git command, with the commands before it, which have not run yet either."""

    def __init__(self, git: Git, command: Command, earlier: Sequence[Command]) -> None:
        self._git, self._words = git, command.words[1:]
        self._earlier = [each.words[1:] for each in earlier if each.program in ("git", "gh")]
        self._options = Options(
            self._words[1:], f"{_NEW_BRANCH} -m" * (self._words[0] != "branch"), abbreviates=True
        )

    def _lines(self, *arguments: str) -> list[str]:
        return self._git.run(*arguments).decode(errors="replace").splitlines()

    def _commit(self, name: str) -> str | None:
        return None if GAP in name else commit_of(self._git, name)

    def _changed(self, old: str, new: str) -> set[str]:
        return set(differing(self._git, old, new))

    def stash(self) -> str | None:
        if self._words[1:2] == ("clear",):
            stashes = self._lines("stash", "list") if self._commit("refs/stash") else []
            return f"deletes {count(len(stashes), 'stash', 'stashes')}" if stashes else None
        name = self._stash_as_named_now()
        if name and GAP in name:
            return "may delete any stash" if self._commit("refs/stash") else None
        stash = self._commit(name) if name else None
        path = first_unapplied(self._git, stash) if stash else None
        return f"deletes changes to {one_line(path, 200)}" if path else None

    def _stash_as_named_now(self) -> str | None:
        """The call's earlier pops and drops renumber the stack. None if it applies this one."""
        number = _stash_number(self._words)
        if not number.isdecimal():
            return number
        place = int(number[:9])
        for words in reversed(self._earlier):
            earlier = _stash_number(words)[:9]
            if words[:2] == ("stash", "apply") and earlier == str(place):
                return None
            if words[:2] in (("stash", "pop"), ("stash", "drop")) and earlier.isdecimal():
                place += int(earlier) <= place
        return f"stash@{{{place}}}"

    def commits(self) -> str | None:
        moves, is_remote = self._moves(), self._words[0] == "push"
        excluded = [f"--exclude={branch}" for branch in moves]
        others = (
            ("--branches", *excluded, "--remotes")
            if is_remote
            else ("--remotes", *excluded, "--branches")
        )
        for branch, target in moves.items():
            tip = self._commit(("refs/remotes/" if is_remote else _HEADS) + branch)
            if tip is None or self._is_kept_earlier(branch):
                continue
            new = self._commit(target) if target else None
            if target and new is None and GAP not in target:
                continue  # The command fails, or an earlier one fetches the target.
            elsewhere = (*others, "--tags", *filter(None, [new]))
            only_here = self._lines("rev-list", "--no-merges", tip, "--not", *elsewhere)
            if only_here and not self._was_squashed(tip, only_here[-1], target):
                return f"drops {count(len(only_here), 'commit')} of {one_line(branch, 100)}"
        return None

    def _moves(self) -> dict[str, str | None]:
        """The branches that the command changes, each with where to. None is for a deleted one."""
        options, operands = self._options, self._options.operands
        subcommand = self._words[0]
        if subcommand == "push":
            deleted = (
                name for name in operands[1:] if options.has("-d --delete") or name[:1] == ":"
            )
            return dict.fromkeys(f"{operands[0]}/{name.lstrip(':')}" for name in deleted)
        if subcommand == "reset":
            branch = self._current()
            return {branch: operands[0]} if branch and operands and options.dashes != 0 else {}
        if subcommand in ("checkout", "switch"):
            return dict.fromkeys(options.values(_NEW_BRANCH), (*operands, "HEAD")[0])
        names = [name.removeprefix(_HEADS) for name in operands]
        if subcommand == "update-ref":
            return dict.fromkeys(names[:1], None if options.has("-d") else "".join(operands[1:2]))
        if options.has("-r --remotes") or not names:
            return {}
        if options.has("-d -D --delete"):
            if any(GAP in name for name in names):
                every = self._lines("for-each-ref", "--format=%(refname:lstrip=2)", _HEADS)
                names = [name for name in every if name != self._current()]
            return dict.fromkeys(names)
        if options.has("-m -M --move"):
            return {names[-1]: names[0] if names[1:] else "HEAD"}
        return {names[0]: (*operands, "HEAD")[1]}

    def _current(self) -> str | None:
        for words in reversed(self._earlier):
            options = Options(words[1:], _NEW_BRANCH, abbreviates=True)
            named = [*options.values(_NEW_BRANCH), *options.operands]
            has_no_paths = options.dashes in (None, len(options.operands))
            if words[:1] in (("checkout",), ("switch",)) and named and has_no_paths:
                return named[0]
        return current_branch(self._git.top)

    def _is_kept_earlier(self, branch: str) -> bool:
        """Whether an earlier command of the call merges, pushes or names the branch's commits."""
        for subcommand, *rest in filter(None, self._earlier):
            options = Options(rest, _NEW_BRANCH, abbreviates=True)
            if subcommand in ("merge", "rebase", "push", "cherry-pick", "branch", "tag"):
                copies = subcommand in ("branch", "tag", "push") and options.operands
                is_named = branch in options.operands or (copies and branch == self._current())
                if is_named and not options.has("-d -D --delete"):
                    return True
            elif subcommand == "pr" and "merge" in rest:
                return True
        return False

    def _was_squashed(self, tip: str, oldest: str, target: str | None) -> bool:
        """Whether the files that these commits change are already the same where work goes on."""
        if self._commit(f"{oldest}^") is None:
            return False
        changed = self._changed(f"{oldest}^", tip)
        others = (target,) if target else ("HEAD", "origin/HEAD", "origin/main", "origin/master")
        commits = {self._commit(name) for name in others} - {tip}
        return any(changed.isdisjoint(self._changed(tip, each)) for each in commits if each)

    def reflog(self) -> str | None:
        lost = self._lines("rev-list", "--reflog", "--not", "--all")
        return f"forgets {count(len(lost), 'commit')}" if lost else None

    def objects(self) -> str | None:
        lost = [line for line in self._lines("prune", "--dry-run") if line.endswith(" commit")]
        return f"deletes {count(len(lost), 'dropped commit')}" if lost else None


def _stash_number(words: Sequence[str]) -> str:
    """Of `stash drop stash@{2}`, "2". Any other name is given as it is."""
    name = "".join(Options(words[2:]).operands[:1]).removeprefix("refs/")
    number = name.removeprefix("stash@{").removesuffix("}")
    return "0" if name in ("", "stash") else number if number.isdecimal() else name


_CHECKS: dict[str, Callable[[_Repository], str | None]] = {
    "loses-stash": _Repository.stash,
    "loses-commits": _Repository.commits,
    "loses-reflog": _Repository.reflog,
    "loses-objects": _Repository.objects,
}
