"""The losses and the versions that the journal has kept."""

import time

import click
from rich.filesize import decimal

from agentstate.api import FileVersion, RescueCopy, Restored, State
from agentstate.base.text import count, inert
from agentstate.base.times import span
from agentstate.cli._commands import WithState
from agentstate.cli._files import print_patch, shown, some
from agentstate.cli._output import json_option, print_table, say, say_json, wants_json, warn
from agentstate.cli._progress import working


@click.command(cls=WithState)
@click.argument("ids", metavar="[ID [PATH]...]", nargs=-1)
@click.option("--force", is_flag=True, help="Overwrite newer files too, after keeping them.")
@click.option("--diff", is_flag=True, help="Show what putting it back would change.")
@click.option("--delete", is_flag=True, help="Delete the copies with these ids. Operator only.")
@click.option("--all", "everything", is_flag=True, help="With --delete: every copy.")
@json_option
def rescue_command(
    state: State, ids: tuple[str, ...], force: bool, diff: bool, delete: bool, everything: bool
) -> int:
    """Get back uncommitted work that a call removed.

    With no ID, list the losses of the last 7 days. An ID from `agentstate history` works too. A
    file that holds newer work is left alone, and the status is then 1.

    $ agentstate rescue
    $ agentstate rescue 7k2m9x4qhd
    $ agentstate rescue 7k2m9x4qhd src/tax.py
    $ agentstate rescue --diff 7k2m9x4qhd
    $ agentstate rescue --delete --all
    """
    if everything and not delete:
        raise click.UsageError("--all goes with --delete.")
    if delete and bool(ids) == everything:
        raise click.UsageError("--delete takes either an ID or --all.")
    if force and (delete or diff or not ids):
        raise click.UsageError("--force goes with an ID to put back.")
    if diff and (delete or wants_json() or not ids):
        raise click.UsageError("--diff goes with an ID to show, and prints a patch.")
    if diff:
        print_patch(state.rescue_diff(ids[0], ids[1:]))
        return 0
    if ids and not delete:
        with working("Restoring"):
            restored = state.rescue(ids[0], force=force, paths=ids[1:])
        return _report_restored(restored)
    with working("Looking for losses"):
        copies = state.delete_rescue_copies(ids or None) if delete else state.rescue_copies()
    say_json(copies)
    if delete:
        say(f"Deleted {count(len(copies), 'copy', 'copies')}.")
    else:
        headings = ("ID", "AGE", "BY", "BEFORE", "SIZE", "FILES")
        print_table(headings, map(_copy_row, copies), "There is no rescue copy.")
    return 0


def _report_restored(result: Restored) -> int:
    say_json(result)
    if result.restored:
        say(f"Put back {count(len(result.restored), 'file')}: {some(result.restored)}")
    if result.unchanged:
        say(f"Already as in the copy: {some(result.unchanged)}")
    if result.replaced_in:
        say(f"The files that this overwrote are in copy {result.replaced_in}.")
    if result.newer:
        warn(f"newer than the copy, so left alone without --force: {some(result.newer)}")
    for why in dict.fromkeys(result.failed.values()):
        paths = [path for path, reason in result.failed.items() if reason == why]
        warn(f"not put back ({why}): {some(paths)}")
    return 1 if result.newer or result.failed else 0


def _copy_row(copy: RescueCopy) -> tuple[str, ...]:
    age = span(time.time() - copy.kept_at)
    files = some(copy.paths, 3) + (f" ({copy.not_kept} not kept)" if copy.not_kept else "")
    return copy.id, age, inert(copy.caller), copy.command, decimal(copy.size), files


@click.command(cls=WithState)
@click.argument("path", type=click.Path(readable=False))
@json_option
def history_command(state: State, path: str) -> None:
    """List a file's uncommitted versions, with their authors.

    `agentstate rescue` takes each id.

    $ agentstate history src/tax.py
    """
    with working("Looking for changes"):
        versions = state.history(path)
    say_json(versions)
    print_table(("ID", "AGE", "BY", "CHANGE", "BYTES"), map(_version_row, versions))


def _version_row(version: FileVersion) -> tuple[str, ...]:
    notes = {"edit": "", "unknown": "", "uncertain": " (uncertain)"}
    by = (" or ".join(version.authors) or "unknown") + notes.get(version.evidence, " (inferred)")
    size = f"{version.size:,}" + " (not kept)" * (not version.kept)
    age = span(time.time() - version.seen_at)
    return version.id, age, by, version.effect, "-" if version.effect == "deleted" else size


@click.command(cls=WithState)
@click.argument("path", type=click.Path(readable=False))
def shred_command(state: State, path: str) -> None:
    """Delete the kept versions of a file or a directory.

    Only the operator may. The file itself is not touched, and is kept again once it changes.
    To prevent that, add it to `exclude` under `[journal]` in config.toml.

    $ agentstate shred .env
    """
    versions = state.shred(path)
    say(f"Deleted {count(len(versions), 'version')} of {shown(path)}. No file changed.")
