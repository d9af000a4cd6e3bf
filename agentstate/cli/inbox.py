import time

import click

from agentstate.api import Broadcast, State
from agentstate.base.text import inert
from agentstate.base.times import span
from agentstate.cli._messages import broadcast_json
from agentstate.cli._output import json_option, print_json, say


@click.command("inbox")
@json_option
def command(as_json: bool) -> None:
    """Print what agents have sent you.

    These are replies, and messages to `operator`, with the newest last.
    Answer one with `reply ID TEXT`, and remove one with `retract ID`.

    \b
    Example:
      agentstate inbox
    """
    with State() as state:
        found = state.inbox()
    if as_json:
        print_json([broadcast_json(broadcast) for broadcast in found])
        return
    for broadcast in found:
        age = span(time.time() - broadcast.created_at)
        say(f"{broadcast.id}  {_kind(broadcast)} from {broadcast.speaker}, {age} ago:")
        say("    " + inert(broadcast.message).replace("\n", "\n    "))
    if not found:
        say("Nothing has been sent to you.")


def _kind(broadcast: Broadcast) -> str:
    if broadcast.reply_to:
        return f"{'implicit answer' if broadcast.implicit else 'reply'} to {broadcast.reply_to}"
    return "question" if broadcast.question else broadcast.severity
