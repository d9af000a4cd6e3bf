import time

import click

from agentstate.api.state import State
from agentstate.base.text import one_line
from agentstate.base.times import span
from agentstate.broadcasts.messages import Broadcast, speaker
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.cli.show import broadcast_json


@click.command("list")
@click.option("-c", "--channel", metavar="NAME", help="Only this channel's broadcasts.")
@json_option
def command(channel: str | None, as_json: bool) -> None:
    """List the live broadcasts, in the order of delivery.

    \b
    Example:
      agentstate list --channel brain
    """
    with State() as state:
        live = state.entries(channel)
    if as_json:
        print_json([broadcast_json(broadcast) for broadcast in live])
    elif not live:
        say("Nothing is live.")
    else:
        print_table(("ID", "SEVERITY", "LEFT", "FROM", "CHANNEL", "MESSAGE"), map(_row, live))


def _row(each: Broadcast) -> tuple[str, ...]:
    left = span(each.expires_at - time.time()) if each.expires_at else "no end"
    message = ("(holds) " if each.holds else "") + one_line(each.message, 100)
    return each.id, each.severity, left, speaker(each), each.channel or "-", message
