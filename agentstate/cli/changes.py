"""Who changed what, and taking one session's changes out."""

from typing import Any

import click

from agentstate.api import Author, Change, InputError, State, Undo, label
from agentstate.base.text import count
from agentstate.cli._commands import WithState
from agentstate.cli._files import print_patch, session_options, shown, some
from agentstate.cli._output import json_option, print_table, say, say_json, warn
from agentstate.cli._progress import working


@click.command(cls=WithState)
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option("--release", metavar="@HANDLE", help="End a session's ownership. No file changes.")
@json_option
def changes_command(state: State, path: str | None, release: str | None) -> None:
    """List each uncommitted file, with the agents that changed it.

    With no PATH, it covers this checkout and all that running agents work in.

    $ agentstate changes
    $ agentstate changes src --json
    $ agentstate changes --release @billing
    """
    if release is not None and path is not None:
        raise click.UsageError("--release takes no PATH.")
    with working("Looking for changes"):
        changes = state.changes(path) if release is None else state.release_changes(release)
    say_json(map(_change_json, changes))
    if release is not None:
        files = count(len(changes), "uncommitted file")
        say(f"Released @{release.removeprefix('@')}'s stashes and {files}. No file changed.")
    else:
        rows = ((shown(each.path), _status(each), _authors(each)) for each in changes)
        print_table(("FILE", "STATUS", "CHANGED BY"), rows, "No uncommitted changes.")


def _change_json(change: Change) -> dict[str, object]:
    authors = [
        {
            **author.as_dict(),
            "agent": author.agent.key,
            "label": label(author.agent),
            "running": author.agent.is_running,
        }
        for author in change.authors
    ]
    derived = {"agents": change.agents, "inferred": change.inferred, "authors": authors}
    return change.as_dict() | derived


def _status(change: Change) -> str:
    return f"{change.status}, staged" if change.staged else change.status


def _authors(change: Change) -> str:
    known = [_name(author) for author in change.authors if not author.ambiguous]
    if rivals := [label(author.agent) for author in change.authors if author.ambiguous]:
        rivals += ["you"] * (len(rivals) == 1)
        known.append(f"{' or '.join(rivals)} (inferred, author uncertain)")
    return ", ".join(known) or "unknown"


def _name(author: Author) -> str:
    notes = ["inferred"] * author.inferred + ["ended"] * (not author.agent.is_running)
    return label(author.agent) + (f" ({', '.join(notes)})" if notes else "")


@click.command(cls=WithState)
@session_options
@click.option("--stat", is_flag=True, help="Count the lines for each file.")
def diff_command(state: State, handle: str, **options: Any) -> None:
    """Print one session's uncommitted changes alone, as a patch.

    `git apply` takes it at the top of a checkout of the same commit.

    $ agentstate diff @billing
    $ agentstate diff @billing --turn --stat
    $ agentstate diff @billing src --since 10m
    """
    with working("Looking for changes"):
        diffs = state.diff(handle, **options)
    for diff in diffs:
        if len(diffs) > 1:
            click.echo(f"# In {shown(diff.checkout)}")
        print_patch(diff.patch)
        if diff.uncertain:
            warn(f"left out, since their author is uncertain: changes to {some(diff.uncertain)}")
        if diff.by_products:
            warn(f"left out, as a script's ignored output: changes to {some(diff.by_products)}")
        if diff.removed_from:
            warn(f"not shown: others' uncommitted lines, taken from {some(diff.removed_from)}")
    if not diffs:
        warn(f"@{handle.removeprefix('@')} has no such uncommitted change")


@click.command(cls=WithState)
@session_options
@click.option("--uncertain", is_flag=True, help="Also undo what may be yours, or a by-product.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def undo_command(state: State, handle: str, yes: bool, **options: Any) -> int:
    """Take one session's uncommitted changes out.

    It shows what it will do, and asks. If the session's lines are tangled with another's, or their
    author is uncertain, nothing changes and the status is 1. No commit moves.

    $ agentstate undo @billing
    $ agentstate undo @billing --turn --yes
    $ agentstate undo @billing src/tax.py
    """
    with working("Planning"):
        plan = state.plan_undo(handle, **options)
    if plan.obstacles:
        return _refuse(plan)
    if not yes:
        print_patch(plan.patch)
    for path, action in plan.files.items():
        say(f"{action:8}{shown(path)}")
    if plan.by_products:
        warn(
            f"a script's ignored output stays, unless you add --uncertain: {some(plan.by_products)}"
        )
    if not (yes or _agrees(f"Undo the changes to {count(len(plan.files), 'file')}?")):
        raise InputError("nothing was undone: answer y, or add --yes")
    with working("Undoing"):
        copy_id = state.undo(plan)
    say(f"Undone. To bring the changes back: agentstate rescue {copy_id}")
    if plan.staged:
        warn(f"what is staged was left as it is, for {some(plan.staged)}")
    return 0


def _refuse(plan: Undo) -> int:
    for path, why in plan.obstacles.items():
        warn(f"{shown(path)}: {why}")
    way_out = f"; to undo only the other files, name them: {some(plan.files)}" if plan.files else ""
    reasons = plan.obstacles.values()
    if all("the author is uncertain" in why and "the user" in why for why in reasons):
        way_out += "; if those changes are not yours, add --uncertain"
    warn(f"nothing was undone{way_out}")
    return 1


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:
        click.echo()
        return False
