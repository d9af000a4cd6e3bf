import click

from agentstate.api.state import State
from agentstate.cli._output import say


@click.command("jump")
@click.argument("agent", metavar="@HANDLE")
def command(agent: str) -> None:
    """Select an agent's tmux pane, or else say where it is.

    \b
    Example:
      agentstate jump @billing
    """
    with State() as state:
        say(state.jump(agent))
