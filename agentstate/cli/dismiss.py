import click

from agentstate.api import State, label
from agentstate.cli._output import say


@click.command("dismiss")
@click.argument("agents", metavar="@HANDLE...", nargs=-1, required=True)
def command(agents: tuple[str, ...]) -> None:
    """Take a finished turn off the waiting list.

    The agent is told nothing.

    \b
    Example:
      agentstate dismiss @docs @search
    """
    with State() as state:
        for agent in agents:
            say(f"Dismissed {label(state.dismiss(agent))}.")
