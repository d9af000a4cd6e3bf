import click

from agentstate.api import State
from agentstate.cli._output import json_option, print_json, say


@click.command("ack")
@click.argument("token")
@json_option
def command(token: str, as_json: bool) -> None:
    """End the reminders of the messages that came with TOKEN.

    \b
    Example:
      agentstate ack 9c1qv7d2hx
    """
    with State() as state:
        ids = state.ack(token)
    if as_json:
        print_json({"acknowledged": ids})
    else:
        say(f"Acknowledged {', '.join(ids)}." if ids else "Those messages have been sent anew.")
