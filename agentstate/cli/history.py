import time

import click

from agentstate.api import FileVersion, State
from agentstate.base.times import span
from agentstate.cli._output import json_option, print_json, print_table
from agentstate.cli._progress import working


@click.command("history")
@click.argument("path", type=click.Path(readable=False))
@json_option
def command(path: str, as_json: bool) -> None:
    """List a file's uncommitted versions, with their authors.

    `agentstate rescue` takes each id.

    \b
    Examples:
      agentstate history src/tax.py
    """
    with State() as state, working("Looking for changes"):
        versions, now = state.history(path), time.time()
    if as_json:
        print_json(versions)
    else:
        rows = (
            (each.id, span(now - each.seen_at), _author(each), each.effect, _size(each))
            for each in versions
        )
        print_table(("ID", "AGE", "BY", "CHANGE", "BYTES"), rows)


def _author(version: FileVersion) -> str:
    notes = {"edit": "", "unknown": "", "uncertain": " (uncertain)"}
    return (" or ".join(version.authors) or "unknown") + notes.get(version.evidence, " (inferred)")


def _size(version: FileVersion) -> str:
    if version.effect == "deleted":
        return "-"
    return f"{version.size:,}" + " (not kept)" * (not version.kept)
