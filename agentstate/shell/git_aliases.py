"""What a git alias stands for, as git itself reports it."""

from __future__ import annotations

import os
import shlex

from agentstate.git.checkout import top_of
from agentstate.git.run import Git
from agentstate.shell.programs import git_overrides
from agentstate.shell.script import GAP
from agentstate.shell.state import Wrapped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from agentstate.shell.script import Command


class Aliases:
    """git is run once for each checkout. It may raise `GitError`."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._gits: dict[str, Git] = {}

    def expand(self, command: Command, plain: Command) -> list[Wrapped]:
        """`plain` is the command without its global options."""
        name, *arguments = plain.arguments
        if GAP in name or command.elsewhere:
            return []
        top = (None if GAP in plain.cwd else top_of(plain.cwd)) or os.sep
        git = self._gits.setdefault(top, Git(top, self._environ))
        overrides, key = git_overrides(command), f"alias.{name.lower()}"
        text = overrides.get(key) or git.settings.get(key, "")
        if text.startswith("!"):
            directories = () if top == os.sep else (top,)
            return [Wrapped(tuple(arguments), code=f'{text[1:]} "$@"', directories=directories)]
        try:
            words = shlex.split(text)
        except ValueError:  # git refuses such an alias too.
            return []
        options = (word for pair in overrides.items() for word in ("-c", "=".join(pair)))
        return [Wrapped(("git", *options, *words, *arguments))] if words else []
