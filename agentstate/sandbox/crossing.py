"""Which commands may cross from a sandbox. Both sides check this."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from agentstate.base.errors import InputError
from agentstate.cli import cli

CROSSING = {
    "ack": "token",
    "ask": "words to exclude wait shown_id",
    "broadcast": "words severity ttl channel to exclude now again key persistent source wake local"
    " at wait timeout ignore_silent",
    "claim": "patterns ttl reason release",
    "lock": "name words wait timeout",
    "name": "name",
    "reply": "broadcast_id words",
    "retract": "entry_id key wake",
}
"""The commands that may cross, with the parameters that may. An option added later may not."""
MAX_REQUEST_BYTES = 8 << 20


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """The parameters that were given to a command that may cross."""
    name = argv[0] if argv else ""
    command = cli.get_command(click.Context(cli), name) if name in CROSSING else None
    if command is None:
        raise InputError(f"`{name[:40]}` cannot be run from a sandbox: ask the user to run it")
    parent = click.Context(cli, info_name="agentstate", **cli.context_settings)
    context = command.make_context(name, list(argv[1:]), parent)
    given = {
        key: value
        for key, value in context.params.items()
        if context.get_parameter_source(key) == ParameterSource.COMMANDLINE and value != ()
    }
    for parameter in command.params:
        if parameter.name in given.keys() - {*CROSSING[name].split(), "as_json", "listing"}:
            raise InputError(
                f"`{name} {parameter.opts[-1]}` cannot be run from a sandbox:"
                " ask the user to run it"
            )
    return given
