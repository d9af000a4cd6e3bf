"""Pushes to protected branches, which are T2, or T3 when forced."""

from __future__ import annotations

import os

from agentstate.base.errors import AgentStateError
from agentstate.git import checkout
from agentstate.guards.context import CallContext
from agentstate.guards.policy import DEFAULT_BRANCHES, DEFAULT_REMOTES, DEFAULTS, Tier
from agentstate.guards.push_routes import UNKNOWN, Routes
from agentstate.shell.options import Options
from agentstate.shell.programs import git_overrides, without_global_options
from agentstate.shell.script import GAP, Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from agentstate.git.run import Git

_VALUED = "--repo -o --push-option --receive-pack --exec --recurse-submodules"
_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"
_EVERY_BRANCH = "*"
_PULL_REQUEST = "a pull request's branch"
_UNKNOWN_BRANCH = Tier(
    "T2", "Bash", "git push", "The branch cannot be told; name it, as in `git push origin NAME`"
)


def matches(context: CallContext) -> Iterator[tuple[Tier, bool]]:
    heads = _Heads(context.settings.environ)
    for spelled in (*context.commands, *context.guesses):
        command = without_global_options(spelled)
        if command.words[:2] == ("git", "push"):
            overrides = heads.upstreams | git_overrides(spelled)
            top = None if GAP in command.cwd else checkout.top_of(command.cwd)
            routes = Routes(top, heads.git, overrides, context.settings.environ)
            options = Options(command.words[2:], _VALUED)
            for tier in _tiers(context, options, heads.of(command.cwd), routes):
                yield tier, command.certain
        elif command.words[:3] == ("gh", "pr", "checkout"):
            heads.switch(command.cwd, _PULL_REQUEST)
        elif command.program == "git" and command.arguments:
            heads.follow(command)


class _Heads:
    """The branch that each checkout is on, as the call's commands change it. None is unknown."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.upstreams: dict[str, str] = {}
        """The settings that git would add for the branches that the call creates."""
        self._environ = environ
        self._histories: dict[str, list[str | None]] = {}
        self._gits: dict[str, Git] = {}

    def git(self, top: str) -> Git:
        from agentstate.git.run import Git

        return self._gits.setdefault(top, Git(top, self._environ))

    def of(self, directory: str) -> str | None:
        return self._history(directory)[-1]

    def switch(self, directory: str, branch: str | None) -> None:
        if branch not in ("HEAD", "@"):
            is_unknown = branch and any(sign in branch for sign in (GAP, "~", "^", "@{"))
            self._history(directory).append(None if is_unknown else branch)

    def follow(self, git: Command) -> None:
        subcommand, cwd = git.words[1], git.cwd
        if subcommand in ("checkout", "switch"):
            self._checkout(git, Options(git.words[2:], _NEW_BRANCH))
            return
        options = Options(
            git.words[2:], "-b -B --onto -x --exec -X --strategy-option -s --strategy"
        )
        operands = options.operands
        if subcommand == "rebase" and len(operands) == 2:
            self.switch(cwd, operands[1])
        elif subcommand == "branch" and options.has("-m -M --move") and operands:
            if operands[:-1] in ([], [self.of(cwd)]):
                self.switch(cwd, operands[-1])
        elif subcommand == "worktree" and operands[:1] == ["add"] and operands[1:]:
            path = os.path.normpath(os.path.join(cwd, operands[1]))
            name = [*options.values("-b -B"), *operands[2:], os.path.basename(path)][0]
            self._histories[path] = [None, None if options.has("--detach -d") else name]

    def _checkout(self, git: Command, options: Options) -> None:
        if created := options.values(_NEW_BRANCH):
            self.switch(git.cwd, created[0])
            remote, _, start = "".join(options.operands[:1]).partition("/")
            if remote in DEFAULT_REMOTES and not options.has("--no-track"):
                self.upstreams[f"branch.{created[0]}.merge"] = start
        elif len(options.operands) == 1 and options.dashes != 0:
            (name,) = options.operands
            if options.has("--detach -d"):
                self.switch(git.cwd, None)
            elif name == "-":
                self.switch(git.cwd, self._history(git.cwd)[-2])
            elif options.has("-t --track"):
                self.switch(git.cwd, name.split("/", 1)[-1])
            elif git.words[1] == "switch" or options.dashes or not _is_path(git.cwd, name):
                self.switch(git.cwd, name)

    def _history(self, directory: str) -> list[str | None]:
        is_known = directory in self._histories
        found = None if is_known or GAP in directory else checkout.git_directory(directory)
        top = found[0] if found else directory
        if top not in self._histories:
            self._histories[top] = [None, self._current(top) if found else None]
        return self._histories[top]

    def _current(self, top: str) -> str | None:
        """A reftable repository does not keep its branch in the file `HEAD`."""
        if not os.path.isdir(checkout.shared_file(top, "reftable") or ""):
            return checkout.current_branch(top)
        try:
            name = os.fsdecode(self.git(top).run("symbolic-ref", "-q", "HEAD", statuses=(0, 1)))
        except AgentStateError:
            return None
        return name.strip().removeprefix("refs/heads/") or None


def _is_path(cwd: str, name: str) -> bool:
    return "*" in name or os.path.lexists(os.path.join(cwd, name))


def _tiers(
    context: CallContext, options: Options, current: str | None, routes: Routes
) -> Iterator[Tier]:
    operands = options.operands or options.values("--repo")
    remote = operands[0] if operands and GAP not in operands[0] else None
    policy = context.policy
    names = routes.names_of(remote, (*policy.remotes, *DEFAULT_REMOTES)) if remote else None
    guarded = bool(policy.remotes) and (names is None or not names.isdisjoint(policy.remotes))
    protected = policy.branches if guarded else {}
    unforceable = dict(protected)
    if context.settings.guard_defaults and (names is None or not names.isdisjoint(DEFAULT_REMOTES)):
        unforceable.update(dict.fromkeys(DEFAULT_BRANCHES, DEFAULTS))

    refspecs = operands[1:] or ([] if options.has("--tags") else ["HEAD"])
    if options.has("--all --branches --mirror"):
        refspecs, protected = [_EVERY_BRANCH], policy.branches if policy.remotes else {}
    elif refspecs and (protected or unforceable):
        refspecs = [*refspecs, *routes.refspecs(remote, operands[1:], current)]
    for refspec in refspecs:
        forced = refspec.startswith("+") or options.has("-f --force")
        branch = _destination(refspec, current)
        if branch is None:
            if protected and not context.settings.push_autonomous:
                yield _UNKNOWN_BRANCH
        elif forced and not options.has("-n --dry-run") and (rule := _rule(branch, unforceable)):
            why = "It would rewrite a protected branch; push to another and open a pull request"
            yield Tier("T3", "Bash", f"git push --force to {rule[0]}", why, rule[1])
        elif rule := _rule(branch, protected):
            yield Tier("T2", "Bash", f"git push to {rule[0]}", "The branch is protected", rule[1])


def _destination(refspec: str, current: str | None) -> str | None:
    refspec = refspec.removeprefix("+")
    if refspec == ":":
        return _EVERY_BRANCH
    if refspec == UNKNOWN:
        return None
    name = refspec.rpartition(":")[2]
    return current if name in ("HEAD", "@") else name.removeprefix("refs/").removeprefix("heads/")


def _rule(branch: str, globs: dict[str, str]) -> tuple[str, str] | None:
    """The glob that protects a branch, and its source. A refspec can be a glob too."""
    for glob, source in globs.items():
        if _matches(glob, branch) or ("*" in branch and _matches(branch, glob)):
            return glob, source
    return None


def _matches(glob: str, name: str) -> bool:
    if set(glob).isdisjoint("*?[\\"):
        return glob == name
    from agentstate.paths.patterns import Wildcard

    return Wildcard(glob).matches(name)
