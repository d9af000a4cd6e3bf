import click

from agentstate.api import State
from agentstate.base.text import count
from agentstate.cli._files import shown
from agentstate.cli._output import say


@click.command("shred")
@click.argument("path", type=click.Path(readable=False))
def command(path: str) -> None:
    """Delete the kept versions of a file or a directory.

    Only the operator may. The file itself is not touched, and is kept again once it changes.
    To prevent that, add it to `exclude` under `[journal]` in config.toml.

    \b
    Examples:
      agentstate shred .env
    """
    with State() as state:
        versions = state.shred(path)
    say(f"Deleted {count(len(versions), 'version')} of {shown(path)}. No file changed.")
