import time

import click

from agentstate.api import State
from agentstate.base.times import span, stamped
from agentstate.cli._output import json_option, print_json, say


@click.command("allow")
@click.argument("allow_id", metavar="[ID]", required=False)
@click.option("--last", is_flag=True, help="Allow the call that was denied last.")
@click.option("--for", "duration", metavar="DURATION", help="Allow repeats for this long: 30m, 2h.")
@json_option
def command(allow_id: str | None, last: bool, duration: str | None, as_json: bool) -> None:
    """Let a denied call through, once.

    For 10 minutes it passes that agent's same call, in that directory, and only the rules that
    stopped it. The agent is told. No agent can run this.

    \b
    Examples:
      agentstate allow 3f9a2c
      agentstate allow --last --for 30m
    """
    if last == (allow_id is not None):
        raise click.UsageError("Give either the ID from a denial, or --last.")
    with State() as state:
        decision = state.allow(allow_id, duration=duration)
    if as_json:
        print_json({**stamped(decision), "repeats": duration is not None})
        return
    left = span((decision.allowed_until or 0) - time.time())
    how_often = f"once within {left}" if duration is None else f"any number of times for {left}"
    say(f"{decision.caller} may make this call {how_often}, and is being told so.")
    say(f"  {decision.tool}: {decision.call}")
    say(f"  in {decision.cwd}")
    say(f"  past {decision.rules}: {decision.reason}")
