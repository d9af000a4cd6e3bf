import click

from agentstate.api import State
from agentstate.base.errors import InputError
from agentstate.cli._output import json_option, print_json, print_table, say


@click.group("team")
def command() -> None:
    """Map sessions to teammates. Most are recognised without being registered.

    \b
    Examples:
      agentstate team list
      agentstate team register alice@session-5ddb018e
    """


@command.command()
@click.argument("address", metavar="NAME@TEAM")
def register(address: str) -> None:
    """Name the calling session as a teammate. In the team lead's session this does nothing."""
    with State() as state:
        state.register_teammate(address)


@command.command()
@click.argument("session_id")
@json_option
def resolve(session_id: str, as_json: bool) -> None:
    """Print the NAME@TEAM that has this session to itself, or exit 1."""
    with State() as state:
        mate = next(iter(state.teammates(session_id)), None)
    if mate is None:
        raise InputError(
            f"session {session_id[:60]!r} is no teammate's: see `agentstate team list`"
        )
    if as_json:
        print_json(mate)
    else:
        say(f"{mate.name}@{mate.team}")


@command.command("list")
@json_option
def list_teammates(as_json: bool) -> None:
    """List the teammates that their teams still list."""
    with State() as state:
        mates = state.teammates()
    if as_json:
        print_json(mates)
    else:
        sources = {True: "itself", False: "client"}
        rows = [
            (f"{mate.name}@{mate.team}", mate.session_id, sources[mate.declared]) for mate in mates
        ]
        print_table(("TEAMMATE", "SESSION", "KNOWN FROM"), rows, "No teammate is running.")
