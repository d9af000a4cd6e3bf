import time

import click

from agentstate.api.state import State
from agentstate.base.text import inert
from agentstate.base.times import iso, until
from agentstate.broadcasts.messages import Broadcast
from agentstate.cli._output import entry_json, json_option, print_json, say


@click.command("show")
@click.argument("entry_id", metavar="ID")
@json_option
def command(entry_id: str, as_json: bool) -> None:
    """Print one entry whole, live or not.

    \b
    Example:
      agentstate show 4f7k2m9x0a
    """
    with State() as state:
        entry = state.entry(entry_id)
    if as_json:
        print_json(entry_json(entry))
        return
    facts = {
        "Id": entry.id,
        "Severity": entry.severity + (", persistent" if entry.persistent else ""),
        "From": entry.sender,
        "Machine": entry.origin,
        "Source": entry.source,
        "To": ", ".join(entry.to),
        "Channel": entry.channel,
        "Key": entry.key,
        "Holds": ", ".join(entry.holds),
        "Published": iso(entry.created_at),
        "Status": _status(entry, time.time()),
    }
    for name, value in facts.items():
        if value:
            say(f"{name + ':':11}{value}")
    say(f"\n{inert(entry.message)}")  # Agents read this too.


def _status(entry: Broadcast, now: float) -> str:
    if entry.is_live(now):
        return f"live {until(entry.expires_at, now)}"
    if entry.withdrawn_at and entry.withdrawn_at != entry.expires_at:
        return f"withdrawn at {iso(entry.withdrawn_at)}"
    return f"expired at {iso(entry.expires_at or now)}"
