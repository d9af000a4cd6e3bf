import click

from agentstate.api import State, label
from agentstate.cli._output import say


@click.command("forget")
@click.argument("agent")
def command(agent: str) -> None:
    """End an agent that is gone but still listed. If it lives, its next event brings it back.

    AGENT is @HANDLE, an id, NAME@TEAM, or host:NAME for a whole machine.

    \b
    Example:
      agentstate forget @old-container
    """
    with State() as state:
        forgotten = state.forget(agent)
    say(f"Forgot {', '.join(map(label, forgotten)) or agent}.")
