"""What the commands about agents' files share."""

import os
import sys
from collections.abc import Collection

import click

from agentstate.api import Settings
from agentstate.base.text import inert
from agentstate.cli._commands import together

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

session_options = together(
    click.argument("handle", metavar="@HANDLE"),
    click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False)),
    click.option("--turn", is_flag=True, help="Only the changes since its last prompt."),
    click.option("--since", metavar="TIME", help="Only the changes of the last 10m, 2h, ..."),
)


def shown(path: str) -> str:
    """From the current directory if it is below that, and safe to print."""
    name = path.removeprefix(os.path.realpath(Settings.of_process().cwd) + os.sep)
    return inert(os.fsencode(name).decode(errors="backslashreplace").replace("\n", "\\n"))


def some(paths: Collection[str], limit: int = 10) -> str:
    names = ", ".join(shown(path) for path in list(paths)[:limit])
    return f"{names} and {len(paths) - limit} more" if len(paths) > limit else names


def print_patch(patch: bytes) -> None:
    """Byte for byte into a pipe or a file. A terminal gets colours, and no file's own escapes."""
    if not sys.stdout.isatty():
        click.echo(patch, nl=False)
        return
    for line in patch.decode(errors="replace").splitlines():
        click.secho(inert(line.expandtabs()), fg=_COLOURS.get(line[:1]))
