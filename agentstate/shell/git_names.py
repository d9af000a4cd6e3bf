"""The words of a git command that only the repository can explain: aliases and branches."""

from __future__ import annotations

import os
import shlex

from agentstate.base.hints import Mapping
from agentstate.git.checkout import top_of
from agentstate.git.run import Git, GitError, Gits
from agentstate.git.status import resolve
from agentstate.shell.options import Options
from agentstate.shell.program_names import GIT_COMMANDS
from agentstate.shell.programs import git_key, git_overrides, without_global_options
from agentstate.shell.script import GAP, Command, Script
from agentstate.shell.state import Wrapped

_NEVER_CORRECTS = ("0", "false", "off", "no", "never", "show", "prompt")


class GitNames:
    """`script` holds the commands so far, and is told if git fails."""

    def __init__(self, environ: Mapping[str, str], script: Script) -> None:
        self._gits, self._script = Gits(environ), script

    def _git(self, directory: str) -> Git:
        return self._gits((None if GAP in directory else top_of(directory)) or os.sep)

    def expand(self, command: Command, plain: Command) -> list[Wrapped]:
        """What an alias starts. `plain` is the command without its global options."""
        name, *arguments = plain.arguments
        if GAP in name or command.elsewhere:
            return []
        git, overrides = self._git(plain.cwd), git_overrides(command)
        try:
            text = _meaning(name, git, git.settings | self._set_earlier() | overrides)
        except GitError as error:
            self._script.git_error = str(error)
            return []
        if text.startswith("!"):
            directories = () if git.top == os.sep else (git.top,)
            return [Wrapped(tuple(arguments), code=f'{text[1:]} "$@"', directories=directories)]
        try:
            words = shlex.split(text)
        except ValueError:  # git refuses such an alias too.
            return []
        options = (word for pair in overrides.items() for word in ("-c", "=".join(pair)))
        return [Wrapped(("git", *options, *words, *arguments))] if words else []

    def _set_earlier(self) -> dict[str, str]:
        """What `git config` would have set by this point of the call."""
        gits = (each for each in self._script.commands if "config" in each.words)
        lines = (without_global_options(each).words for each in gits)
        pairs = (Options(line).operands[-2:] for line in lines if line[:2] == ("git", "config"))
        return {git_key(key): value for key, value in pairs}

    def with_dashes(self, command: Command) -> Command:
        """`git checkout main` as `git checkout main --`, if `main` is a branch as well as a file.

        git prefers the branch, and with the dashes every later reader does too.
        """
        plain = without_global_options(command)
        rest = plain.words[2:]
        first, *paths = Options(rest, "--conflict", abbreviates=True).operands
        try:
            if not resolve(self._git(plain.cwd), first):
                return command
        except GitError:
            return command  # The guards that need git report its failure.
        at = len(command.words) - len(rest)
        at += rest.index(paths[0], rest.index(first) + 1) if paths else len(rest)
        return command.replace(words=(*command.words[:at], "--", *command.words[at:]))


def _meaning(name: str, git: Git, settings: Mapping[str, str]) -> str:
    """An alias's text, or the command that `help.autocorrect` would run for a misspelling."""
    if text := settings.get(f"alias.{name}.command") or settings.get(f"alias.{name.lower()}"):
        return text
    if settings.get("help.autocorrect", "0").lower() in _NEVER_CORRECTS:
        return ""
    from difflib import get_close_matches

    known = git.run("--list-cmds=main,others,alias").decode().split()
    nearest = "".join(get_close_matches(name, known, n=1))
    return nearest if nearest != name and nearest in GIT_COMMANDS else ""
