import click

from agentstate.api.state import State
from agentstate.cli._output import json_option, print_json, say


@click.command("retract")
@click.argument("entry_id", metavar="ID")
@json_option
def command(entry_id: str, as_json: bool) -> None:
    """End a broadcast and lift its holds. Whoever read a persistent one is told.

    \b
    Example:
      agentstate retract 4f7k2m9x0a
    """
    with State() as state:
        broadcast = state.entry(entry_id)
        retracted = state.retract(entry_id)
    if as_json:
        print_json({"id": broadcast.id, "retracted": retracted})
    elif retracted:
        say(f"Retracted {broadcast.id}." + (" Its holds are lifted." if broadcast.holds else ""))
    else:
        say(f"{broadcast.id} had already ended.")
