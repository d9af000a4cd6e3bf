import click

from agentstate.api import State
from agentstate.cli._files import print_patch, session_options, shown, some
from agentstate.cli._output import warn
from agentstate.cli._progress import working


@click.command("diff")
@session_options
@click.option("--stat", is_flag=True, help="Count the lines for each file.")
def command(handle: str, paths: tuple[str, ...], turn: bool, since: str | None, stat: bool) -> None:
    """Print one session's uncommitted changes alone, as a patch.

    `git apply` takes it at the top of a checkout of the same commit.

    \b
    Examples:
      agentstate diff @billing
      agentstate diff @billing --turn --stat
      agentstate diff @billing src --since 10m
    """
    with State() as state, working("Looking for changes"):
        diffs = state.diff(handle, paths, turn=turn, since=since, stat=stat)
    for diff in diffs:
        if len(diffs) > 1:
            click.echo(f"# In {shown(diff.checkout)}")
        print_patch(diff.patch)
        if diff.uncertain:
            warn(
                f"left out, since their author is uncertain: changes to {some(diff.uncertain, 10)}"
            )
    if not diffs:
        warn(f"@{handle.removeprefix('@')} has no such uncommitted change")
