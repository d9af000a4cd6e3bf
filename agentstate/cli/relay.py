import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from filelock import Timeout

from agentstate.base.errors import AgentStateError
from agentstate.base.text import printable
from agentstate.base.times import iso
from agentstate.cli._output import say, warn
from agentstate.relay import endpoint, status
from agentstate.settings import Settings
from agentstate.store.connection import Store

_LEFT = "Left the fleet. Other machines' broadcasts and agents have ended here."
_LOCK_WAIT = 1.0
"""`status` holds the lock for an instant, to see whether a relay does."""


@click.command("relay")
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
def command(url: str | None, leave: bool, **access: Any) -> None:
    """Join this machine to others, through a NATS server. They share broadcasts and receipts.

    Run one on each machine, and leave it running. Whoever can publish to the server can instruct
    every agent in the fleet. A token is read from AGENTSTATE_RELAY_TOKEN, and each other option has
    a setting too, such as AGENTSTATE_RELAY_CREDS.

    \b
    Examples:
      agentstate relay --url nats://127.0.0.1:4222
      agentstate relay --url tls://nats.example.com --creds ~/fleet.creds
    """
    settings = Settings.of_process()
    with Store(settings.home) as store:
        if leave:
            _leave(store)
            return
        endpoints = endpoint.configured(settings, url, **access)
        from agentstate.relay import service  # Only now is the extra known to be there.

        with _only_relay(store):
            service.serve(store, settings, endpoints, _log)
        _log("Stopped.")


def _leave(store: Store) -> None:
    from agentstate.relay import membership, outbox  # They are slow to import, for `--help`.

    with _only_relay(store), store.write():
        unsent = outbox.unsent_endings(store)
        had_joined = membership.leave(store, time.time())
    say(_LEFT if had_joined else "This machine is not in a fleet.")
    if unsent:
        warn(
            f"the fleet has not heard of the end of {', '.join(unsent)}:"
            " retract each on another machine, or run the relay once more"
        )


@contextmanager
def _only_relay(store: Store) -> Iterator[None]:
    store.open()  # This makes the home, where the lock is.
    home = store.home
    try:
        with status.lock(home).acquire(timeout=_LOCK_WAIT):
            yield
    except Timeout:
        raise AgentStateError(f"a relay is already running for {home}: stop it first") from None


def _log(text: str) -> None:
    click.echo(f"{iso(time.time())} {printable(text)}", err=True)
