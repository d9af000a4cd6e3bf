import time
from collections import Counter

import click

from agentstate.api.desk import Desk
from agentstate.base.text import count
from agentstate.broadcasts import addressing, channels, messages, targets
from agentstate.broadcasts.audience import EVERYONES_CHANNELS
from agentstate.cli._output import json_option, print_json, print_table, say

_to_option = click.option(
    "--to", metavar="TARGET", multiple=True, help="Whose subscription, as in `broadcast --to`."
)


@click.group("channel")
def command() -> None:
    """Subscribe agents to channels. Publish to one with `broadcast -c`.

    \b
    Examples:
      agentstate channel subscribe ops --to project:.
      agentstate channel list
    """


@command.command("list")
@json_option
def list_channels(as_json: bool) -> None:
    """List channels, with their live entries and running subscribers."""
    with Desk() as desk:
        desk.reap()
        live = Counter(entry.channel for entry in messages.live(desk.store, time.time()))
        subscriptions = channels.subscriptions(desk.store)
        running = [agent.channels for agent in addressing.running(desk.store, desk.settings)]
    names = set(EVERYONES_CHANNELS).union(filter(None, live), dict(subscriptions), *running)
    rows = [
        (
            name,
            live[name],
            sum(name in subscribed or "*" in subscribed for subscribed in running),
            [target for channel, target in subscriptions if channel == name],
        )
        for name in sorted(names)
    ]
    if as_json:
        keys = ("channel", "live", "subscribers", "subscriptions")
        print_json([dict(zip(keys, row, strict=True)) for row in rows])
    else:
        headings = ("CHANNEL", "LIVE", "SUBSCRIBERS", "SUBSCRIPTIONS")
        print_table(headings, ((*row[:3], ", ".join(row[3]) or "-") for row in rows))


@command.command()
@click.argument("name")
@_to_option
def subscribe(name: str, to: tuple[str, ...]) -> None:
    """Subscribe to NAME, or to * for all. Without --to it is for everyone or, run by an agent, for
    that agent's session."""
    with Desk() as desk:
        who = targets.parse(desk.store, to or _own_session(desk) or ["all"])
        channels.subscribe(desk.store, desk.settings, name, who, time.time())
    say(f"Subscribed {', '.join(who)} to {name}.")


@command.command()
@click.argument("name")
@_to_option
def unsubscribe(name: str, to: tuple[str, ...]) -> None:
    """Undo `subscribe`. Channels that a settings file names must be removed there."""
    with Desk() as desk:
        who = targets.parse(desk.store, to or _own_session(desk))
        removed = channels.unsubscribe(desk.store, desk.settings, name, who, time.time())
    say(f"Removed {count(removed, 'subscription')} to {name}.")


def _own_session(desk: Desk) -> list[str]:
    session_id = desk.sender().session_id
    return [f"session:{session_id}"] if session_id else []
