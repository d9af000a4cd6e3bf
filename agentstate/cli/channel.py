import click

from agentstate.api import State
from agentstate.base.text import count
from agentstate.cli._commands import Group
from agentstate.cli._output import json_option, print_table, say, say_json

_to_option = click.option(
    "--to", metavar="TARGET", multiple=True, help="Whose subscription, as in `broadcast --to`."
)


@click.group(cls=Group)
def channel_command() -> None:
    """Subscribe agents to channels. Publish to one with `broadcast -c`.

    $ agentstate channel subscribe ops --to project:.
    $ agentstate channel list
    """


@channel_command.command("list")
@json_option
def list_channels(state: State) -> None:
    """List channels, with their live broadcasts and running subscribers."""
    rows = [(c.name, c.live, c.subscribers, c.subscriptions) for c in state.channels()]
    headings = ("CHANNEL", "LIVE", "SUBSCRIBERS", "SUBSCRIPTIONS")
    say_json(dict(zip(map(str.lower, headings), row, strict=True)) for row in rows)
    print_table(headings, ((*row[:3], ", ".join(row[3]) or "-") for row in rows))


@channel_command.command()
@click.argument("name")
@_to_option
def subscribe(state: State, name: str, to: tuple[str, ...]) -> None:
    """Subscribe to NAME, or to * for all. Without --to it is for everyone or, run by an agent, for
    that agent's session."""
    who = state.subscribe(name, to)
    say(f"Subscribed {', '.join(who)} to {name}.")


@channel_command.command()
@click.argument("name")
@_to_option
def unsubscribe(state: State, name: str, to: tuple[str, ...]) -> None:
    """Undo `subscribe`. Channels that a settings file names must be removed there."""
    removed = state.unsubscribe(name, to)
    say(f"Removed {count(removed, 'subscription')} to {name}.")
