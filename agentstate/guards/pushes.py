"""Where a call's pushes would land, however they are spelled, and by git or by an MCP tool."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Sequence
from agentstate.base.record import Record
from agentstate.events import ToolCall
from agentstate.git import checkout
from agentstate.git.run import Gits
from agentstate.guards.push_heads import Heads
from agentstate.guards.push_routes import UNKNOWN, Routes
from agentstate.guards.rules import DEFAULT_BRANCHES, DEFAULT_REMOTES
from agentstate.paths.patterns import Wildcard
from agentstate.shell import prefixes
from agentstate.shell.options import Options
from agentstate.shell.program_names import GIT_PUSHES
from agentstate.shell.programs import git_overrides, without_global_options
from agentstate.shell.script import GAP, Command, filled

EVERY_BRANCH = "*"
_VALUED = "--repo -o --push-option --receive-pack --exec --recurse-submodules"
_FORCE, _DELETE = "-f --force", "-d --delete"
_PULL_REQUEST = "a pull request's branch"
_BRANCH_FIELDS = ("remotebranch", "targetbranch", "branch", "branchname", "ref", "refname")
_REPOSITORY_FIELDS = {"repo", "repository", "repositoryid", "reposlug", "projectid"}
_WRITES = {"create", "update", "delete", "write", "edit", "put", "upload", "commit"}
_WRITTEN = {"file", "files", "commit", "contents", "ref", "reference"}
"""A tool writes to a branch if its name has a word of each set, as `create_or_update_file` has."""


class Push(Record):
    """One branch that a command would change on a remote."""

    command: Command
    branch: str | None
    """A name or a glob. None if it cannot be told."""
    remote: str | None
    """The remote that the command names, if it names one."""
    routes: Routes
    current: str | None
    """The branch that the push is made from."""
    forced: bool
    deletes: bool

    def goes_to(self, remote: str) -> bool:
        """A remote that cannot be told may be any."""
        own = self.remote or self.routes.default_remote(self.current)
        if own is None or GAP in own:
            return True
        return _matches(remote, own) or remote in self.routes.names_of(own, [remote])

    def lands_on(self, glob: str) -> bool:
        """A refspec can be a glob too."""
        branch = self.branch or ""
        return _matches(glob, branch) or ("*" in branch and _matches(branch, glob))

    def reaches(self, glob: str, remotes: Sequence[str]) -> bool:
        """Whether it may change a protected branch, which can be written as `origin/develop`."""
        remote, _, branch = glob.partition("/")
        is_qualified = branch and self.lands_on(branch)
        if is_qualified and (remote in remotes or self.routes.is_remote(remote)):
            return self.goes_to(remote)
        # What git says of the default remote may only tighten a verdict, so it is not asked.
        is_open = self.remote is None or self.branch == EVERY_BRANCH
        may_land = self.branch is None or self.lands_on(glob)
        return may_land and any(is_open or self.goes_to(each) for each in remotes)

    def fits(self, pattern: str) -> bool | None:
        """Whether a pattern such as `git push origin main` names it. None if that is not known."""
        if not prefixes.is_push(pattern):
            return False
        wanted = Options(prefixes.split(pattern)[2:], _VALUED)
        remote, *refspecs = wanted.operands or ["*"]
        if not (refspecs or self.goes_to(remote) or self.routes.is_remote(remote)):
            # `git push main` and `git push origin/main` can only mean that branch.
            is_joined = remote.partition("/")[0] in DEFAULT_REMOTES
            remote, *refspecs = remote.split("/", 1) if is_joined else ("*", remote)
        if not all(_has_option(self, name, value) for name, value in wanted.given):
            return False
        fits = {_lands(refspec, self) for refspec in refspecs or ["*"]}
        if fits == {False} or not self.goes_to(remote):
            return False
        return True if True in fits else None

    def is_within(self, pattern: str) -> bool:
        """Whether it lands, for certain and only, where a pattern says."""
        return "*" not in (self.branch or "") and bool(self.fits(pattern))

    def may_land_on(self, glob: str) -> bool:
        """Whether a branch that cannot be told, or only in part, might be this one."""
        return self.branch is None or (
            GAP in self.branch and _matches(filled(self.branch, "*"), glob)
        )


def of_call(
    call: ToolCall, commands: Sequence[Command], cwd: str, git: Gits
) -> dict[Command, list[Push]]:
    heads = Heads()
    found: dict[Command, list[Push]] = {}
    for spelled in commands or _commands_of_tool(call, cwd):
        command = without_global_options(spelled)
        if command.program == "git" and GIT_PUSHES.intersection(command.words[1:2]):
            overrides = heads.upstreams | git_overrides(spelled)
            top = None if GAP in command.cwd else checkout.top_of(command.cwd)
            routes = Routes(git(top) if top else None, overrides)
            options = Options(command.words[2:], _VALUED, abbreviates=True)
            if command.words[1] != "push" and len(options.operands) == 1:
                options.operands.append(":")  # Given no ref, the plumbing sends all that match.
            for push in _landings(options, heads.of(command.cwd), routes, spelled):
                found.setdefault(spelled, []).append(push)
        elif command.words[:3] == ("gh", "pr", "checkout"):
            heads.switch(command.cwd, _PULL_REQUEST)
        elif command.program == "git" and command.arguments:
            heads.follow(command)
    return found


def to_unknown_branch() -> Push:
    """What merging a pull request amounts to, since only the host knows its base."""
    return Push(Command(("git", "push"), GAP), None, GAP, Routes(None, {}), None, False, False)


def _landings(
    options: Options, current: str | None, routes: Routes, command: Command
) -> Iterator[Push]:
    remote, *given = options.operands or options.values("--repo") or [""]
    if options.has("-h --help"):
        return
    if options.has("--all --branches --mirror"):
        refspecs = [EVERY_BRANCH]
    elif given or not options.has("--tags"):
        refspecs = [*(given or ["HEAD"]), *routes.refspecs(remote or None, given, current)]
    else:
        refspecs = []
    for refspec in refspecs:
        has_force = refspec.startswith("+") or options.has(_FORCE)
        forced = has_force and not options.has("-n --dry-run")
        deletes = options.has(_DELETE) or (refspec.startswith(":") and refspec != ":")
        branch = _destination(refspec, current)
        yield Push(command, branch, remote or None, routes, current, forced, deletes)


def _destination(refspec: str, current: str | None) -> str | None:
    refspec = refspec.removeprefix("+")
    if refspec == ":":
        return EVERY_BRANCH
    if refspec == UNKNOWN:
        return None
    name = refspec.rpartition(":")[2]
    return current if name in ("HEAD", "@") else name.removeprefix("refs/").removeprefix("heads/")


def _commands_of_tool(call: ToolCall, cwd: str) -> list[Command]:
    """The `git push` that would do what an MCP tool does, if that writes to a remote's branch."""
    words = set(call.name.rpartition("__")[2].lower().replace("-", "_").split("_"))
    given = {key.lower().replace("_", ""): value for key, value in call.input.items() if value}
    named = [str(given[field]) for field in _BRANCH_FIELDS if field in given][:1]
    force = ["--force"] * (given.get("force") is True)
    is_hosted = not _REPOSITORY_FIELDS.isdisjoint(given)
    if {"git", "push"} <= words and not is_hosted:
        directory = os.path.join(cwd, str(given.get("path") or given.get("repopath") or ""))
        target = [str(given.get("remote", GAP)), *named]
        return [Command(("git", "push", *force, *target), directory.replace("\0", ""))]
    if {"delete", "branch"} <= words and is_hosted and named:
        return [Command(("git", "push", "--delete", GAP, *named), GAP)]
    writes = bool(words & _WRITES and words & _WRITTEN) and not words & {"comment", "status"}
    if ("push" in words or writes) and (is_hosted or "branch" in given) and "git" not in words:
        # With no branch, a host writes to the default one.
        refspecs = (f"HEAD:{branch}" for branch in named or DEFAULT_BRANCHES)
        return [Command(("git", "push", *force, GAP, *refspecs), GAP)]
    return []


def _has_option(push: Push, name: str, value: str) -> bool:
    if (name in _FORCE.split() and push.forced) or (name in _DELETE.split() and push.deletes):
        return True
    option = f"{name}={value}" if value else name
    return any(prefixes.Commands([push.command]).starting_with(f"git push {option}"))


def _lands(refspec: str, push: Push) -> bool | None:
    if (refspec[:1] == "+" and not push.forced) or (refspec[:1] == ":" and not push.deletes):
        return False
    glob = _destination(refspec, push.current)
    if glob and (glob == EVERY_BRANCH or push.lands_on(glob)):
        return True
    return None if glob and push.may_land_on(glob) else False


def _matches(glob: str, name: str) -> bool:
    if glob == "*" or set(glob).isdisjoint("*?[\\"):
        return glob in ("*", name)
    return Wildcard(glob).matches(name)
