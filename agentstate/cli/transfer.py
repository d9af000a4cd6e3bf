"""Moving state out and in."""

import os
import sys
from collections import Counter

import click

from agentstate.api import ImportReport, State
from agentstate.base.errors import InputError
from agentstate.base.files import write_atomically
from agentstate.base.text import printable
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, say, say_json, wants_json
from agentstate.cli._progress import working


@click.command(cls=WithState)
@click.argument("file", default="-", metavar="[FILE]")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: it is JSON.")
def export_command(state: State, file: str) -> None:
    """Write the database as JSON that `import` reads. It goes to FILE, or to stdout.

    $ agentstate export backup.json
    $ agentstate export | jq '.tables.broadcasts[].message'
    """
    lines = state.export()
    if file == "-":
        sys.stdout.writelines(lines)
        return
    if os.path.exists(file) and not os.path.isfile(file):
        raise InputError(f"{file} is not a regular file: name one, or use standard output")
    if os.path.realpath(file).startswith(os.path.realpath(state.status()["database"]["path"])):
        raise InputError(f"{file} would overwrite the database: name another file")
    with working("Exporting"):
        write_atomically(file, "".join(lines).encode())
    say(f"Exported to {file}")


@click.command(cls=WithState, lazy=True)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and change nothing.")
@json_option
def import_command(state: State, paths: tuple[str, ...], dry_run: bool) -> int:
    """Bring in state from agentihooks, PACT, block or an export. It is safe to run again.

    A PATH is a file or a directory. With none, the three tools' usual places are searched.
    Exits 1 if a file could not be read, or if a freeze or another protection was skipped.

    $ agentstate import --dry-run
    $ agentstate import ~/.agentihooks
    $ agentstate import backup.json
    """
    with working("Importing"):
        report = state.import_files(paths, dry_run=dry_run)
    say_json({"dry_run": dry_run, **vars(report)})
    if not wants_json():
        _tell(report, dry_run)
    return 1 if report.errors or any(skip.protects for skip in report.skipped) else 0


def _tell(report: ImportReport, dry_run: bool) -> None:
    by_file: dict[str, list[str]] = {path: [] for path in report.files}
    for skip in report.skipped:
        by_file[skip.file].append(f"  skipped {skip.record}: {skip.reason}")
    for path, lines in by_file.items():
        say("\n".join((path, *lines)))
    say(f"{'Would import' if dry_run else 'Imported'}: {_counts(report.imported) or 'nothing'}.")
    if report.present:
        say(f"Already here: {_counts(report.present)}.")
    lost = [
        f"{skip.record} of {skip.file}, so it protects nothing here"
        for skip in report.skipped
        if skip.protects
    ]
    for error in (*report.errors, *lost):
        click.echo(f"agentstate: not imported: {printable(error)}", err=True)


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{kind.replace('_', ' ')} {number}" for kind, number in counts.items())
