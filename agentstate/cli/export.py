import os
import sys

import click

from agentstate.api import State
from agentstate.base.errors import InputError
from agentstate.base.files import write_atomically
from agentstate.cli._output import say
from agentstate.cli._progress import working


@click.command("export")
@click.argument("file", default="-", metavar="[FILE]")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: it is JSON.")
def command(file: str) -> None:
    """Write the database as JSON that `import` reads. It goes to FILE, or to stdout.

    \b
    Examples:
      agentstate export backup.json
      agentstate export | jq '.tables.broadcasts[].message'
    """
    with State() as state:
        lines = state.export()
        if file == "-":
            sys.stdout.writelines(lines)
            return
        if os.path.exists(file) and not os.path.isfile(file):
            raise InputError(f"{file} is not a regular file: name one, or use standard output")
        if os.path.realpath(file).startswith(os.path.realpath(state.status()["database"]["path"])):
            raise InputError(f"{file} would overwrite the database: name another file")
        with working("Exporting"):
            write_atomically(file, "".join(lines).encode())
    say(f"Exported to {file}")
