import click

from agentstate.api import Author, Change, State, label
from agentstate.base.text import count
from agentstate.cli._files import shown
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.cli._progress import working


@click.command("changes")
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option("--release", metavar="@HANDLE", help="End a session's ownership. No file changes.")
@json_option
def command(path: str | None, release: str | None, as_json: bool) -> None:
    """List each uncommitted file, with the agents that changed it.

    With no PATH, it covers this checkout and all that running agents work in.

    \b
    Examples:
      agentstate changes
      agentstate changes src --json
      agentstate changes --release @billing
    """
    if release is not None and path is not None:
        raise click.UsageError("--release takes no PATH.")
    with State() as state, working("Looking for changes"):
        changes = state.changes(path) if release is None else state.release_changes(release)
    if as_json:
        print_json([change_json(change) for change in changes])
    elif release is not None:
        files = count(len(changes), "uncommitted file")
        say(f"Released @{release.removeprefix('@')}'s stashes and {files}. No file changed.")
    else:
        rows = ((shown(each.path), _status(each), _authors(each)) for each in changes)
        print_table(("FILE", "STATUS", "CHANGED BY"), rows, "No uncommitted changes.")


def change_json(change: Change) -> dict[str, object]:
    return {
        "path": change.path,
        "agents": list(change.agents),
        "inferred": change.inferred,
        "checkout": change.checkout,
        "status": change.status,
        "staged": change.staged,
        "authors": [
            {
                "agent": author.agent.key,
                "label": label(author.agent),
                "running": author.agent.is_running,
                "inferred": author.inferred,
                "ambiguous": author.ambiguous,
            }
            for author in change.authors
        ],
    }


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
