import click

from agentstate.api import State
from agentstate.base.errors import InputError
from agentstate.cli._commands import Group
from agentstate.cli._output import json_option, print_table, say, say_json


@click.group(cls=Group)
def team_command() -> None:
    """Map sessions to teammates. Most are recognised without being registered.

    $ agentstate team list
    $ agentstate team register alice@session-5ddb018e
    """


@team_command.command()
@click.argument("address", metavar="NAME@TEAM")
def register(state: State, address: str) -> None:
    """Name the calling session as a teammate. In the team lead's session this does nothing."""
    state.register_teammate(address)


@team_command.command()
@click.argument("session_id")
@json_option
def resolve(state: State, session_id: str) -> None:
    """Print the NAME@TEAM that has this session to itself, or exit 1."""
    mate = next(iter(state.teammates(session_id)), None)
    if mate is None:
        raise InputError(
            f"session {session_id[:60]!r} is no teammate's: see `agentstate team list`"
        )
    say_json(mate)
    say(f"{mate.name}@{mate.team}")


@team_command.command("list")
@json_option
def list_teammates(state: State) -> None:
    """List the teammates that their teams still list."""
    mates = state.teammates()
    say_json(mates)
    rows = (
        (f"{mate.name}@{mate.team}", mate.session_id, "itself" if mate.declared else "client")
        for mate in mates
    )
    print_table(("TEAMMATE", "SESSION", "KNOWN FROM"), rows, "No teammate is running.")
