import time

import click

from agentstate.api.state import State
from agentstate.base.text import one_line
from agentstate.base.times import span
from agentstate.broadcasts.messages import speaker
from agentstate.cli._output import entry_json, json_option, print_json, print_table, say


@click.command("list")
@click.option("-c", "--channel", metavar="NAME", help="Only this channel's entries.")
@json_option
def command(channel: str | None, as_json: bool) -> None:
    """List the live entries, in the order of delivery.

    \b
    Example:
      agentstate list --channel brain
    """
    with State() as state:
        live = state.entries(channel)
    if as_json:
        print_json([entry_json(entry) for entry in live])
    elif not live:
        say("Nothing is live.")
    else:
        print_table(
            ("ID", "SEVERITY", "LEFT", "FROM", "CHANNEL", "MESSAGE"),
            (
                (
                    entry.id,
                    entry.severity,
                    span(entry.expires_at - time.time()) if entry.expires_at else "no end",
                    speaker(entry),
                    entry.channel or "-",
                    ("(holds) " if entry.holds else "") + one_line(entry.message, 100),
                )
                for entry in live
            ),
        )
