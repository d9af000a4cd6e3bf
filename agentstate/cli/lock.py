import os
import sys
import time

import click

from agentstate import api
from agentstate.api import HeldLock, Lock, State
from agentstate.base.text import inert, printable, shell_line
from agentstate.base.times import span
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, print_table, say, say_json, wants_json

_HEADINGS = ("LOCK", "STATE", "BY", "FOR", "PID", "COMMAND")


@click.command(cls=WithState)
@click.argument("name", required=False)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--wait", is_flag=True, help="Queue for the lock if it is taken.")
@click.option("--timeout", metavar="D", help="Queue for at most this long, such as 30s or 5m.")
@click.option("--list", "listing", is_flag=True, help="List holders and queues. The default.")
@click.option("--release", metavar="NAME", help="Take a lock from its holder. Operator only.")
@json_option
def lock_command(
    state: State,
    name: str | None,
    words: tuple[str, ...],
    wait: bool,
    timeout: str | None,
    listing: bool,
    release: str | None,
) -> int:
    """Run a command while holding a machine-wide named lock.

    The status is the command's, or 1 if the lock is taken. Signals are passed on to the command.

    $ agentstate lock devdb --wait -- make migrate
    $ agentstate lock --list
    $ agentstate lock --release devdb
    """
    if sum((name is not None, listing, release is not None)) > 1:
        raise click.UsageError("Give only one of NAME, --list and --release.")
    if name is not None:
        if not words or not words[0]:
            raise click.UsageError("Give the command to run: lock NAME -- COMMAND.")
        if wants_json():
            raise click.UsageError("--json goes with --list or --release.")
        return _run(state, name, words, wait, timeout)
    if wait or timeout is not None:
        raise click.UsageError("--wait and --timeout go with a NAME and a command.")
    locks = state.locks() if release is None else state.release_lock(release)
    say_json(locks)
    if release is not None:
        say(f"Released {locks[0].name} from {locks[0].holder}, whose command was not stopped.")
    else:
        print_table(_HEADINGS, map(_row, locks), "No lock is held.")
    return 0


def _run(state: State, name: str, words: tuple[str, ...], wait: bool, timeout: str | None) -> int:
    def announce(obstacle: Lock) -> None:
        if sys.stderr.isatty():
            click.echo(f"agentstate: waiting: {obstacle.describe(time.time())}", err=True)

    shown = shell_line(*words)
    with state.lock(name, wait=wait, timeout=timeout, command=shown, on_wait=announce) as held:
        return run_held(held, words)


def run_held(held: HeldLock, words: tuple[str, ...]) -> int:
    try:  # It is looked up only here, because Windows cannot import it.
        return api.lock_command.run(held, words, os.environ)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        cause = "command not found" if is_missing else error.strerror
        if is_missing and (" " in words[0] or "=" in words[0]):
            cause = f"{cause}; for shell syntax, use `-- sh -c '...'`"
        click.echo(printable(f"agentstate: {words[0]}: {cause}"), err=True)
        return 127 if is_missing else 126


def _row(lock: Lock) -> tuple[object, ...]:
    age = span(time.time() - lock.since)
    return lock.name, lock.state, inert(lock.holder), age, lock.pid or "-", lock.command or "-"
