import click

from agentstate.api import State
from agentstate.cli._output import say


@click.command("jump")
@click.argument("agent", metavar="[@HANDLE]", required=False)
def command(agent: str | None) -> None:
    """Select an agent's tmux pane, or else say where it is.

    With no handle, it is the agent that needs you most: prompts come first, then replies, then
    reviews, and the longest wait among those.

    \b
    Example:
      agentstate jump @billing
    """
    with State() as state:
        if agent is not None:
            say(state.jump(agent))
        elif waiting := state.agents(waiting=True):
            say(state.jump(waiting[0].key))
        else:
            say("No agent needs you.")
