"""Pushes to protected branches, which are T2, or T3 when forced."""

from __future__ import annotations

import os

from agentstate.base import repository
from agentstate.guards.globs import Wildcard
from agentstate.guards.policy import DEFAULT_BRANCHES, DEFAULT_REMOTES, DEFAULTS, Tier
from agentstate.guards.shell.options import Options
from agentstate.guards.shell.programs import without_global_options
from agentstate.guards.shell.unknowns import GAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from agentstate.guards.case import Case
    from agentstate.guards.shell.script import Command

_VALUED = "--repo -o --push-option --receive-pack --exec"
_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"
_EVERY_BRANCH = "*"
_UNKNOWN_BRANCH = Tier(
    "T2", "Bash", "git push", "The branch cannot be told; name it, as in `git push origin NAME`"
)


def matches(case: Case, commands: Sequence[Command]) -> Iterator[tuple[Tier, bool]]:
    """Takes all of the call's git commands, since one may switch branch for the next."""
    branches: dict[str, str | None] = {}
    for command in map(without_global_options, commands):
        subcommand, arguments = command.arguments[:1], command.arguments[1:]
        found = None if GAP in command.cwd else repository.git_directory(command.cwd)
        checkout = found[0] if found else command.cwd
        if checkout not in branches:
            branches[checkout] = repository.current_branch(checkout) if found else None
        if subcommand in (("checkout",), ("switch",)):
            branches[checkout] = _switched(command, branches[checkout])
        elif subcommand == ("push",):
            for tier in _tiers(case, Options(arguments, _VALUED), branches[checkout]):
                yield tier, command.certain


def _switched(command: Command, branch: str | None) -> str | None:
    options = Options(command.arguments[1:], _NEW_BRANCH)
    for name in options.values(_NEW_BRANCH):
        return name
    if len(options.operands) != 1 or options.dashes == 0:
        return branch
    (name,) = options.operands
    if command.arguments[0] == "checkout" and os.path.lexists(os.path.join(command.cwd, name)):
        return branch
    return None if name == "-" or options.has("--detach -d") else name


def _tiers(case: Case, options: Options, current: str | None) -> Iterator[Tier]:
    operands = options.operands or options.values("--repo")
    remote = operands[0] if operands and GAP not in operands[0] else None
    policy = case.policy
    guarded = bool(policy.remotes) and (remote is None or remote in policy.remotes)
    protected = policy.branches if guarded else {}
    unforceable = dict(protected)
    if case.settings.guard_defaults and (remote is None or remote in DEFAULT_REMOTES):
        unforceable.update(dict.fromkeys(DEFAULT_BRANCHES, DEFAULTS))

    refspecs = operands[1:] or ([] if options.has("--tags") else ["HEAD"])
    if options.has("--all --branches --mirror"):
        refspecs, protected = [_EVERY_BRANCH], policy.branches if policy.remotes else {}
    for refspec in refspecs:
        forced = refspec.startswith("+") or options.has("-f --force")
        branch = _destination(refspec, current)
        if branch is None:
            if protected and not case.settings.push_autonomous:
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
    name = refspec.rpartition(":")[2]
    return current if name in ("HEAD", "@") else name.removeprefix("refs/").removeprefix("heads/")


def _rule(branch: str, globs: dict[str, str]) -> tuple[str, str] | None:
    """The glob that protects a branch, and its source. A refspec can be a glob too."""
    for glob, source in globs.items():
        if Wildcard(glob).matches(branch) or ("*" in branch and Wildcard(branch).matches(glob)):
            return glob, source
    return None
