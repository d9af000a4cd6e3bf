import os
import time
from collections.abc import Sequence

import click

from agentstate.api import RescueCopy, Restored, State
from agentstate.base.text import count, inert
from agentstate.base.times import iso, span
from agentstate.cli._output import json_option, print_json, print_table, say, warn


@click.command("rescue")
@click.argument("ids", metavar="[ID]", nargs=-1)
@click.option("--force", is_flag=True, help="Overwrite newer files too, after copying them.")
@click.option("--delete", is_flag=True, help="Delete the copies with these ids. Operator only.")
@click.option("--all", "everything", is_flag=True, help="With --delete: every copy.")
@json_option
def command(
    ids: tuple[str, ...], force: bool, delete: bool, everything: bool, as_json: bool
) -> int:
    """Get back uncommitted files that an agent's call discarded.

    With no ID, list the copies of the last 7 days. A file that holds newer work is left alone, and
    the status is then 1.

    \b
    Examples:
      agentstate rescue
      agentstate rescue 7k2m9x4qhd
      agentstate rescue --delete --all
    """
    if everything and not delete:
        raise click.UsageError("--all goes with --delete.")
    if delete and bool(ids) == everything:
        raise click.UsageError("--delete takes either an ID or --all.")
    if force and (delete or not ids):
        raise click.UsageError("--force goes with an ID to put back.")
    if len(ids) > 1 and not delete:
        raise click.UsageError("Put back one copy at a time.")
    with State() as state:
        if ids and not delete:
            return _report(state.rescue(ids[0], force=force), as_json)
        copies = state.delete_rescue_copies(ids or None) if delete else state.rescue_copies()
    if as_json:
        print_json([{**copy.as_dict(), "kept_at": iso(copy.kept_at)} for copy in copies])
    elif delete:
        say(f"Deleted {count(len(copies), 'copy', 'copies')}.")
    elif copies:
        _print(copies, time.time())
    else:
        say("There is no rescue copy.")
    return 0


def _report(result: Restored, as_json: bool) -> int:
    if as_json:
        print_json(result.as_dict())
    else:
        if result.restored:
            say(f"Put back {count(len(result.restored), 'file')}: {_some(result.restored, 10)}")
        if result.unchanged:
            say(f"Already as in the copy: {_some(result.unchanged, 10)}")
        if result.replaced_in:
            say(f"The newer files that this overwrote are in copy {result.replaced_in}.")
    if result.newer:
        warn(f"newer than the copy, so left alone without --force: {_some(result.newer, 10)}")
    for why in dict.fromkeys(result.failed.values()):
        paths = [path for path, reason in result.failed.items() if reason == why]
        warn(f"not put back ({why}): {_some(paths, 10)}")
    return 1 if result.newer or result.failed else 0


def _some(paths: Sequence[str], limit: int) -> str:
    here = os.path.join(os.path.realpath(os.getcwd()), "")
    names = inert(", ".join(_name(path.removeprefix(here)) for path in paths[:limit]))
    return f"{names} and {len(paths) - limit} more" if len(paths) > limit else names


def _name(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace").replace("\n", "\\n")


def _print(copies: list[RescueCopy], now: float) -> None:
    from rich.filesize import decimal  # Slow to import, and `--help` loads this module.

    print_table(
        ("ID", "AGE", "BY", "BEFORE", "SIZE", "FILES"),
        (
            (
                *(copy.id, span(now - copy.kept_at), inert(copy.caller), copy.command),
                decimal(copy.size),
                _some(copy.paths, 3) + (f" ({copy.not_kept} not kept)" if copy.not_kept else ""),
            )
            for copy in copies
        ),
    )
