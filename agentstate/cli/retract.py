import click

from agentstate.api import Broadcast, State
from agentstate.base.errors import InputError
from agentstate.cli._output import json_option, print_json, say


@click.command("retract")
@click.argument("entry_id", metavar="[ID]", required=False)
@click.option("--key", metavar="KEY", help="In place of an id: your broadcast with this key.")
@click.option("--wake", is_flag=True, help="Wake idle sessions that read it, so that they go on.")
@json_option
def command(entry_id: str | None, key: str | None, wake: bool, as_json: bool) -> None:
    """End a broadcast and lift its holds. Whoever read a persistent one is told.

    With no ID it ends the only freeze, which is a live broadcast that holds something.

    \b
    Examples:
      agentstate retract
      agentstate retract 4f7k2m9x0a
      agentstate retract --key freeze --wake
    """
    if entry_id is not None and key is not None:
        raise InputError("give a broadcast's id or --key, and not both: see `agentstate list`")
    with State() as state:
        if entry_id is None and key is None:
            entry_id = state.only_freeze().id
        if entry_id is None:
            ids, retracted = state.retract_key(key or "", wake=wake), True
        else:
            ids, retracted = [entry_id], state.retract(entry_id, wake=wake)
        known = {each: _find(state, each) for each in ids}
    ids = [found.id if found else typed for typed, found in known.items()]
    had_holds = any(found and found.holds for found in known.values())
    if as_json:
        print_json({"id": ids[0], "retracted": retracted, **({"ids": ids} if key else {})})
    elif retracted:
        lifted = " Its holds are lifted." if had_holds else ""
        say(f"Retracted {', '.join(ids)}.{lifted}")
    else:
        say(f"{ids[0]} had already ended.")


def _find(state: State, broadcast_id: str) -> Broadcast | None:
    """None for one that only the fleet's server knew."""
    try:
        return state.entry(broadcast_id)
    except InputError:
        return None
