import time
from typing import Any

import click

from agentstate.api import State
from agentstate.base.text import printable
from agentstate.base.times import iso
from agentstate.cli._commands import WithState
from agentstate.cli._output import say, warn

_LEFT = "Left the fleet. Other machines' broadcasts and agents have ended here."


@click.command(cls=WithState, lazy=True)
@click.option(
    "--url",
    metavar="URL",
    help="tls://HOST:PORT or nats://HOST:PORT; for a cluster, several with commas between."
    " Default: AGENTSTATE_RELAY_URL.",
)
@click.option("--creds", metavar="FILE", help="A NATS .creds file, or a file with an NKey seed.")
@click.option("--tls-ca", metavar="FILE", help="Trust this authority, and not the system's.")
@click.option("--tls-cert", metavar="FILE", help="A client certificate.")
@click.option("--tls-key", metavar="FILE", help="Its key, unless that is in the same file.")
@click.option("--allow-plaintext", is_flag=True, help="Accept a remote server without TLS.")
@click.option("--leave", is_flag=True, help="Take this machine out of the fleet, and exit.")
def relay_command(state: State, url: str | None, leave: bool, **access: Any) -> None:
    """Join this machine to others, through a NATS server. They share broadcasts and receipts.

    Run one on each machine, and leave it running. Whoever can publish to the server can instruct
    every agent in the fleet. A token is read from AGENTSTATE_RELAY_TOKEN, and each other option has
    a setting too, such as AGENTSTATE_RELAY_CREDS.

    $ agentstate relay --url nats://127.0.0.1:4222
    $ agentstate relay --url tls://nats.example.com --creds ~/fleet.creds
    """
    if not leave:
        state.relay(url, on_log=_log, **access)
        _log("Stopped.")
        return
    had_joined, unsent = state.leave_fleet()
    say(_LEFT if had_joined else "This machine is not in a fleet.")
    if unsent:
        warn(
            f"the fleet has not heard of the end of {', '.join(unsent)}:"
            " retract each on another machine, or run the relay once more"
        )


def _log(text: str) -> None:
    click.echo(f"{iso(time.time())} {printable(text)}", err=True)
