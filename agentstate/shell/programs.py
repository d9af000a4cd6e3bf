"""Finding a command in a table, whatever path, version or global options it is spelled with."""

from __future__ import annotations

from agentstate.shell.options import Options
from agentstate.shell.state import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import TypeVar

    from agentstate.shell.script import Command

    Row = TypeVar("Row")

_GLOBAL_OPTIONS = {
    "git": ("-c --git-dir --namespace --config-env", "-C --work-tree"),
    "uv": ("--project --cache-dir", "--directory"),
    "poetry": ("-P --project", "-C --directory"),
    "pnpm": ("-F --filter", "-C --dir"),
    "yarn": ("", "--cwd"),
    "terraform": ("", "-chdir"),
    "npm": ("-w --workspace", "--prefix"),
}
"""What may precede a subcommand: the options with a value, and those that change directory."""


def bare_name(word: str) -> str:
    return word.rpartition("/")[2].removesuffix(".exe") or word


def unversioned(program: str) -> str:
    name = program.rstrip("0123456789.")
    return name if name in ("python", "pip") else program


def without_global_options(command: Command) -> Command:
    """`git -C docs push` as `git push`, run in `docs`."""
    if command.program not in _GLOBAL_OPTIONS:
        return command
    valued, chdir = _GLOBAL_OPTIONS[command.program]
    options = Options(command.arguments, f"{valued} {chdir}", in_order=True)
    cwd = command.cwd
    for directory in options.values(chdir):
        cwd = locate(cwd, directory)
    return command.replace(words=(command.program, *options.operands), cwd=cwd)


def look_up(table: Mapping[str, Row], command: Command) -> tuple[Row, Command] | None:
    """A command's row, and the command with the row's name, such as `git rm`, as its program."""
    program = unversioned(command.program)
    for length in (2, 1, 0):
        name = " ".join((program, *command.arguments[:length]))
        if name in table:
            return table[name], command.replace(words=(name, *command.arguments[length:]))
    return None
