"""What a call would do to branches, to `HEAD` and to worktrees."""

from __future__ import annotations

import os
import re

from agentstate.base.hints import Callable, Iterable, Iterator
from agentstate.base.record import Record
from agentstate.git.checkout import current_branch, top_of
from agentstate.git.run import Git
from agentstate.guards.effects.git_commands import COMMIT_VALUED, GitLine, pull_rebases
from agentstate.guards.effects.operations import git_lines
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, Script

SWITCH = "switch"
"""The checkout comes to be on another branch, or on none."""
RESET, AMEND, REBASE, DELETE, RENAME = "reset", "amend", "rebase", "delete", "rename"
REMOVE_WORKTREE, MOVE_WORKTREE, PRUNE_WORKTREES = "remove", "move", "prune"
HEADS = "refs/heads/"

CREATES = "-b -B -c -C --create --force-create --orphan"
_FORCES_CREATION = "-B -C --force-create"
_REBASE_VALUED = "-s --strategy -X --strategy-option --onto -x --exec -C"
_ALWAYS_REWRITES = (
    "-i --interactive -f --force-rebase --no-ff --onto -x --exec --root --autosquash --signoff"
    " --reset-author-date --ignore-date --committer-date-is-author-date"
)
_BELOW_HEAD = re.compile(r"(?:HEAD|@)((?:~\d{0,6}|\^)*)")
_SWITCHING_PROGRAMS = {
    "gh": (("pr", "checkout"), ("pr", "co"), ("co",)),
    "glab": (("mr", "checkout"),),
    "hub": (("pr", "checkout"), ("checkout",)),
    "gt": (("checkout",), ("co",), ("create",), ("up",), ("down",)),
}


class Move(Record):
    kind: str
    branch: str | None = None
    """The branch that it changes or, for a switch, goes to. None is for a detached `HEAD`."""
    tip: str = "HEAD"
    """A name, valid before the call, for the commit that the branch leaves."""
    target: str | None = None
    """Where it goes, or what it is rebased onto. The commits behind this one stay."""
    creates: bool = False
    """A switch makes its branch."""
    is_catching_up: bool = False
    """A rebase rewrites nothing unless its target has commits that the branch lacks."""
    top: str = ""
    """The checkout that it acts in, or the worktree that it removes."""
    command: Command | None = None
    certain: bool = True


def of_script(script: Script, git_in: Callable[[str], Git]) -> Iterator[Move]:
    """The moves in order. Raises GitError if git was needed to read a command, and failed."""
    heads: dict[str, _Head] = {}
    moves: Iterable[Move]
    for command, line in git_lines(script, git_in):
        if line and line.name in _READERS:
            top = line.git.top
            moves = _READERS[line.name](line, heads.setdefault(top, _Head(top)))
        elif command.program in _SWITCHING_PROGRAMS and GAP not in command.cwd:
            top = top_of(command.cwd) or ""
            moves = _by_other_program(command, heads.setdefault(top, _Head(top))) if top else ()
        else:
            continue
        for move in moves:
            is_certain = move.certain and command.certain
            yield move.replace(top=move.top or top, command=command, certain=is_certain)


class _Head:
    """A checkout's `HEAD` as the earlier commands of the call would leave it."""

    def __init__(self, top: str) -> None:
        self.branch = current_branch(top)
        self.tip = "HEAD"
        self.fresh = 0
        """How many commits the call itself has made on top of `tip`."""

    def named_now(self, revision: str) -> tuple[str, int]:
        """A revision as one that is valid before the call, and the fresh commits above that."""
        if not (match := _BELOW_HEAD.fullmatch(revision)):
            return revision, 0
        depth = sum(int(step[1:] or 1) for step in re.findall(r"~\d*|\^", match[1])) - self.fresh
        return (f"{self.tip}~{depth}", 0) if depth > 0 else (self.tip, -depth)

    def switch(
        self, branch: str | None, start: str | None = None, *, creates: bool = False
    ) -> Iterator[Move]:
        target, fresh = self.named_now(start or ("HEAD" if creates else branch or "HEAD"))
        if branch != self.branch or (branch is None and target != self.tip):
            yield Move(SWITCH, branch, self.tip, target, creates)
            self.branch, self.tip, self.fresh = branch, target, fresh

    def point(self, branch: str | None, revision: str) -> Iterator[Move]:
        """Make a branch, which need not be the current one, point at a revision."""
        target, fresh = self.named_now(revision)
        if branch != self.branch:
            yield Move(RESET, branch, f"{HEADS}{branch}", target)
            return
        if target != self.tip:
            yield Move(RESET, branch, self.tip, target)
        self.tip, self.fresh = target, fresh


def _checkout(line: GitLine, head: _Head) -> Iterator[Move]:
    """`checkout` and `switch`."""
    operands = line.parse(f"{CREATES} --conflict")
    name = next(iter(operands), None)
    if new := line.value(CREATES):
        if line.has(_FORCES_CREATION):
            yield from head.point(new, name or "HEAD")
        yield from head.switch(new, name, creates=True)
    elif line.has("-d --detach"):
        yield from head.switch(None, name)
    elif name and line.has("-t --track"):
        yield from head.switch(name.partition("/")[2] or name, name, creates=True)
    elif name not in (None, "HEAD", "@") and not _takes_paths(line):
        yield from head.switch("@{-1}" if name == "-" else name)


def _takes_paths(line: GitLine) -> bool:
    return line.name != "switch" and (line.has("-p --patch") or bool(line.revision_and_paths()[1]))


def _reset(line: GitLine, head: _Head) -> Iterator[Move]:
    if line.parse() and not line.has("-p --patch"):
        revision, paths = line.revision_and_paths()
        if revision and not paths:
            yield from head.point(head.branch, revision)


def _commit(line: GitLine, head: _Head) -> Iterator[Move]:
    line.parse(COMMIT_VALUED, "-S -u")
    if line.has("--dry-run --short --porcelain"):
        return
    if not line.has("--amend"):
        head.fresh += 1
    elif not head.fresh:
        yield Move(AMEND, head.branch, head.tip, f"{head.tip}^@")
        head.tip, head.fresh = f"{head.tip}^", 1


def _add_commit(line: GitLine, head: _Head) -> Iterator[Move]:
    line.parse()
    head.fresh += not line.has("-n --no-commit --abort --quit")
    return iter(())


def _rebase(line: GitLine, head: _Head) -> Iterator[Move]:
    operands = line.parse(_REBASE_VALUED, "-S")
    if line.has("--continue --abort --skip --quit --edit-todo --show-current-patch"):
        return
    upstream = None if line.has("--root") else (operands or ["@{upstream}"])[0]
    for branch in operands[bool(upstream) :]:
        if branch != "HEAD":
            yield from head.switch(branch)
    target = upstream and head.named_now(upstream)[0]
    is_catching_up = not line.has(_ALWAYS_REWRITES)
    yield Move(REBASE, head.branch, head.tip, target, is_catching_up=is_catching_up)


def _pull(line: GitLine, head: _Head) -> Iterator[Move]:
    operands = line.parse("-s --strategy -X --strategy-option --depth", "-S")
    if pull_rebases(line) and not line.has("--ff-only --dry-run"):
        target = "/".join(operands[:2]).removeprefix("./") if operands[1:] else "@{upstream}"
        yield Move(REBASE, head.branch, head.tip, target, is_catching_up=True)


def _filter(line: GitLine, head: _Head) -> Iterator[Move]:
    if not line.has("--analyze --dry-run --version"):
        ranges = (word.partition("..")[0] for word in line.words[-1:] if ".." in word)
        yield Move(REBASE, head.branch, head.tip, next(ranges, None))


def _branch(line: GitLine, head: _Head) -> Iterator[Move]:
    names = [name.removeprefix(HEADS) for name in line.parse("-u --set-upstream-to")]
    if not names or line.has("-r --remotes -l --list"):
        return
    if line.has("-d -D --delete") and GAP in "".join(names):
        every = line.git.run("for-each-ref", "--format=%(refname:lstrip=2)", HEADS)
        others = (name for name in os.fsdecode(every).split() if name != head.branch)
        if line.has("-D -f --force"):
            yield from (Move(DELETE, name, HEADS + name, certain=False) for name in others)
    elif line.has("-d -D --delete"):
        yield from (Move(DELETE, name, HEADS + name) for name in names)
    elif line.has("-m -M --move -c -C --copy"):
        old, new = names[:2] if names[1:] else (head.branch, names[0])
        if old != new and line.has("-M -C -f --force"):
            yield from head.point(new, old or "HEAD")
        if old != new and line.has("-m -M --move"):
            yield Move(RENAME, old, f"{HEADS}{old}", new)
            head.branch = new if old == head.branch else head.branch
    elif line.has("-f --force"):
        yield from head.point(names[0], (*line.options.operands, "HEAD")[1])


def _update_ref(line: GitLine, head: _Head) -> Iterator[Move]:
    operands = line.parse("-m")
    orders = [["delete" if line.has("-d") else "update", *operands]]
    if line.has("--stdin"):
        orders = [text.split() for text in line.stdin.splitlines()]
    for verb, ref, *values in (order for order in orders if order[1:]):
        if ref != "HEAD" and not ref.startswith(HEADS):
            continue
        branch = head.branch if ref == "HEAD" else ref.removeprefix(HEADS)
        if verb == "delete":
            yield Move(DELETE, branch, ref)
        elif verb == "update" and values and ref == "HEAD" and line.has("--no-deref"):
            yield from head.switch(None, values[0])
        elif verb == "update" and values:
            yield from head.point(branch, values[0])


def _symbolic_ref(line: GitLine, head: _Head) -> Iterator[Move]:
    operands = line.parse("-m")
    if operands[1:] and operands[0] == "HEAD":
        yield from head.switch(operands[1].removeprefix(HEADS))


def _transfer(line: GitLine, head: _Head) -> Iterator[Move]:
    """`git fetch origin +a:b` and `git push . +a:b` set a local branch."""
    remote, *refspecs = line.parse("--depth -j --jobs -o") or [""]
    for refspec in refspecs if line.name == "fetch" or remote == "." else ():
        source, _, ref = refspec.removeprefix("+").partition(":")
        branch = ref.removeprefix(HEADS)
        if line.name == "push" and (line.has("-d --delete") or not source):
            yield Move(DELETE, branch or source, HEADS + (branch or source))
        elif branch and (refspec[0] == "+" or line.has("-f --force")):
            yield from head.point(branch, source if remote == "." else f"{remote}/{source}")


def _stash(line: GitLine, head: _Head) -> Iterator[Move]:
    operands = line.parse("-m --message")
    if operands[1:] and line.words[0] == "branch":
        yield Move(SWITCH)
        head.branch = operands[1]


def _bisect(line: GitLine, head: _Head) -> Iterator[Move]:
    verb, *rest = line.parse() or [""]
    checks_out = rest[1:] if verb == "start" else verb in ("good", "bad", "old", "new", "run")
    if checks_out and not line.has("--no-checkout"):
        yield Move(SWITCH)


def _worktree(line: GitLine, head: _Head) -> Iterator[Move]:
    verb, *names = line.parse("-b -B --reason --expire") or [""]
    if verb in (REMOVE_WORKTREE, MOVE_WORKTREE) and names:
        for top in line.worktrees(names[0]):
            yield Move(verb, top=top, certain=GAP not in names[0])
    elif verb == PRUNE_WORKTREES and not line.has("-n --dry-run"):
        yield Move(verb)
    elif verb == "add" and (branch := line.value("-B")):
        yield Move(RESET, branch, HEADS + branch, (*names[1:], "HEAD")[0])


def _by_other_program(command: Command, head: _Head) -> Iterator[Move]:
    options = Options(command.arguments, "-R --repo -b --branch --body -t --subject")
    words = tuple(options.operands)
    if options.has("-h --help"):
        return
    # `gh pr merge --delete-branch` leaves the merged branch for the default one.
    is_own = words[:2] == ("pr", "merge") and words[2:] in ((), (head.branch,))
    if (
        any(words[: len(each)] == each for each in _SWITCHING_PROGRAMS[command.program])
        or (words[:2] == ("issue", "develop") and options.has("-c --checkout"))
        or (is_own and options.has("-d --delete-branch") and not options.has("-R --repo --auto"))
    ):
        yield Move(SWITCH)


_READERS: dict[str, Callable[[GitLine, _Head], Iterator[Move]]] = {
    "checkout": _checkout,
    "switch": _checkout,
    "reset": _reset,
    "commit": _commit,
    **dict.fromkeys(("cherry-pick", "revert", "am"), _add_commit),
    "rebase": _rebase,
    "pull": _pull,
    "filter-branch": _filter,
    "filter-repo": _filter,
    "branch": _branch,
    "update-ref": _update_ref,
    "symbolic-ref": _symbolic_ref,
    "fetch": _transfer,
    "push": _transfer,
    "stash": _stash,
    "bisect": _bisect,
    "worktree": _worktree,
}
