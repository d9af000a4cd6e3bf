import click

from agentstate.api import State, events
from agentstate.base.text import size
from agentstate.cli._output import json_option, print_json, say

_STARTS = (events.SESSION_START, events.SUBAGENT_START)
_STOPS = (events.STOP, events.SUBAGENT_STOP)
_EVENTS = (*_STARTS, events.PROMPT, events.TOOL_BATCH, events.PRE_TOOL, *_STOPS)


@click.command("preview")
@click.option("--agent", metavar="ID", help="An id or NAME@TEAM. Default: a new session here.")
@click.option(
    "--event",
    type=click.Choice(_EVENTS, case_sensitive=False),
    metavar="EVENT",
    help="SessionStart, UserPromptSubmit, PostToolBatch and so on. Default: its likely next.",
)
@json_option
def command(agent: str | None, event: str | None, as_json: bool) -> None:
    """Print the next injection as the model would read it. Nothing is consumed.

    The token in it is made up, and cannot be acknowledged.

    \b
    Example:
      agentstate preview --agent 37d97916 --event PostToolBatch
    """
    with State() as state:
        text = state.preview(agent, event)
    if as_json:
        print_json({"text": text, "bytes": size(text)})
    elif text:
        say(text)
    else:
        click.echo("Nothing is due.", err=True)
