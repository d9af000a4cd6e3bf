import click

from agentstate.api import State
from agentstate.cli._output import say


@click.command("name")
@click.argument("name")
@click.option(
    "--agent", metavar="AGENT", help="The session to name, from outside it: @HANDLE or an id."
)
def command(name: str, agent: str | None) -> None:
    """Give this session a handle.

    \b
    Examples:
      agentstate name billing
      agentstate name billing --agent @api-2
    """
    with State() as state:
        named = state.name(name, agent=agent)
    say(f"{'That' if agent else 'This'} session is now @{named.handle}.")
