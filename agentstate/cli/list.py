import time

import click

from agentstate.api import Broadcast, State
from agentstate.base.text import one_line
from agentstate.base.times import span
from agentstate.cli._messages import broadcast_json
from agentstate.cli._output import json_option, print_json, print_table, say


@click.command("list")
@click.option("-c", "--channel", metavar="NAME", help="Only this channel's broadcasts.")
@click.option("--all", "ended", is_flag=True, help="Include replies, and what has ended.")
@json_option
def command(channel: str | None, ended: bool, as_json: bool) -> None:
    """List the live and scheduled broadcasts. They are in the order of delivery.

    \b
    Example:
      agentstate list --channel brain
    """
    with State() as state:
        live = [each for each in state.entries(channel, ended=ended) if ended or not each.reply_to]
    if as_json:
        print_json([broadcast_json(broadcast) for broadcast in live])
    elif not live:
        say("Nothing has been published." if ended else "Nothing is live.")
    else:
        print_table(("ID", "SEVERITY", "LEFT", "FROM", "CHANNEL", "MESSAGE"), map(_row, live))


def _row(each: Broadcast) -> tuple[str, ...]:
    left = _time_left(each, time.time())
    message = ("(holds) " if each.holds else "") + one_line(each.message, 100)
    return each.id, each.severity, left, each.speaker, each.channel or "-", message


def _time_left(broadcast: Broadcast, now: float) -> str:
    if broadcast.starts_at and broadcast.is_scheduled(now):
        return f"scheduled, in {span(broadcast.starts_at - now)}"
    if broadcast.is_live(now):
        return span(broadcast.expires_at - now) if broadcast.expires_at else "no end"
    ended_at = broadcast.withdrawn_at or broadcast.expires_at or now
    how = "expired" if ended_at == broadcast.expires_at else "withdrawn"
    return f"{how} {span(now - ended_at)} ago"
