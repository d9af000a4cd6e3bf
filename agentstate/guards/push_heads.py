"""Which branch a checkout is on when a push runs, after the commands that come before it."""

from __future__ import annotations

import os

from agentstate.git import checkout
from agentstate.guards.rules import DEFAULT_BRANCHES, DEFAULT_REMOTES
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command

_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"
_VALUED = "-b -B --onto -x --exec -X --strategy-option -s --strategy"
_NAME_NEXT = (("stash", "branch"), ("symbolic-ref", "HEAD"))
"""The word after these is the branch that the checkout comes to be on."""


class Heads:
    """The branch that each checkout is on, as the call's commands change it. None is unknown."""

    def __init__(self) -> None:
        self.upstreams: dict[str, str] = {}
        """The settings that git would add for the branches that the call creates."""
        self._histories: dict[str, list[str | None]] = {}

    def of(self, directory: str) -> str | None:
        return self._history(directory)[-1]

    def switch(self, directory: str, branch: str | None) -> None:
        if branch not in ("HEAD", "@"):
            is_unknown = branch and any(sign in branch for sign in (GAP, "~", "^", "@{"))
            self._history(directory).append(None if is_unknown else branch)

    def follow(self, git: Command) -> None:
        subcommand, cwd = git.words[1], git.cwd
        if subcommand in ("checkout", "switch"):
            self._checkout(git, Options(git.words[2:], _NEW_BRANCH, abbreviates=True))
            return
        options = Options(git.words[2:], _VALUED)
        operands = options.operands
        if subcommand == "rebase" and len(operands) == 2:
            self.switch(cwd, operands[1])
        elif (subcommand, *operands[:1]) in _NAME_NEXT and operands[1:]:
            self.switch(cwd, operands[1].removeprefix("refs/heads/"))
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
            elif git.words[1] == "switch" or options.dashes or not self._is_path(git.cwd, name):
                self.switch(git.cwd, name)

    def _history(self, directory: str) -> list[str | None]:
        is_known = directory in self._histories
        found = None if is_known or GAP in directory else checkout.git_directory(directory)
        top = found[0] if found else directory
        if top not in self._histories:
            self._histories[top] = [None, checkout.current_branch(top) if found else None]
        return self._histories[top]

    def _is_path(self, cwd: str, name: str) -> bool:
        """The shell reader has put `--` after a file's name if a branch has that name too."""
        is_branch = name in (*DEFAULT_BRANCHES, *self._history(cwd))
        return "*" in name or (not is_branch and os.path.lexists(os.path.join(cwd, name)))
