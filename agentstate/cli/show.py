import time

import click

from agentstate.api import Broadcast, State
from agentstate.base.text import inert
from agentstate.base.times import iso
from agentstate.cli._messages import broadcast_json
from agentstate.cli._output import json_option, print_json, say


@click.command("show")
@click.argument("entry_id", metavar="ID")
@json_option
def command(entry_id: str, as_json: bool) -> None:
    """Print one broadcast whole, live or not.

    \b
    Example:
      agentstate show 4f7k2m9x0a
    """
    with State() as state:
        broadcast = state.entry(entry_id)
    if as_json:
        print_json(broadcast_json(broadcast))
        return
    facts = {
        "Id": broadcast.id,
        "Severity": broadcast.severity + (", persistent" if broadcast.persistent else ""),
        "From": broadcast.speaker,
        "Machine": broadcast.origin,
        "Source": broadcast.source,
        "To": ", ".join(broadcast.to),
        "Except": ", ".join(broadcast.excepted),
        "Reply to": broadcast.reply_to,
        "Channel": broadcast.channel,
        "Key": broadcast.key,
        "Holds": ", ".join(broadcast.holds),
        "Published": iso(broadcast.created_at),
        "Status": _status(broadcast, time.time()),
    }
    for name, value in facts.items():
        if value:
            say(f"{name + ':':11}{value}")
    say(f"\n{inert(broadcast.message)}")  # Agents read this too.


def _status(broadcast: Broadcast, now: float) -> str:
    if broadcast.starts_at and broadcast.is_scheduled(now):
        return f"scheduled for {iso(broadcast.starts_at)}, {broadcast.life(now)}"
    if broadcast.is_live(now):
        return f"live {broadcast.life(now)}"
    if broadcast.withdrawn_at and broadcast.withdrawn_at != broadcast.expires_at:
        return f"withdrawn at {iso(broadcast.withdrawn_at)}"
    return f"expired at {iso(broadcast.expires_at or now)}"
