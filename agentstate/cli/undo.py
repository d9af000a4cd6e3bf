import click

from agentstate.api import InputError, State, Undo
from agentstate.base.text import count
from agentstate.cli._files import print_patch, session_options, shown, some
from agentstate.cli._output import say, warn
from agentstate.cli._progress import working


@click.command("undo")
@session_options
@click.option("--uncertain", is_flag=True, help="Also undo changes that you may have made.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(
    handle: str, paths: tuple[str, ...], turn: bool, since: str | None, uncertain: bool, yes: bool
) -> int:
    """Take one session's uncommitted changes out.

    It shows what it will do, and asks. If the session's lines are tangled with another's, or their
    author is uncertain, nothing changes and the status is 1. No commit moves.

    \b
    Examples:
      agentstate undo @billing
      agentstate undo @billing --turn --yes
      agentstate undo @billing src/tax.py
    """
    with State() as state:
        with working("Planning"):
            plan = state.plan_undo(handle, paths, turn=turn, since=since, uncertain=uncertain)
        if plan.obstacles:
            return _refuse(plan)
        if not yes:
            print_patch(plan.patch)
        for path, action in plan.files.items():
            say(f"{action:8}{shown(path)}")
        if not (yes or _agrees(f"Undo the changes to {count(len(plan.files), 'file')}?")):
            raise InputError("nothing was undone: answer y, or add --yes")
        with working("Undoing"):
            copy_id = state.undo(plan)
    say(f"Undone. To bring the changes back: agentstate rescue {copy_id}")
    if plan.staged:
        warn(f"what is staged was left as it is, for {some(plan.staged, 10)}")
    return 0


def _refuse(plan: Undo) -> int:
    for path, why in plan.obstacles.items():
        warn(f"{shown(path)}: {why}")
    way_out = f"; to undo only the other files, name them: {some(plan.files, 10)}" * bool(
        plan.files
    )
    if all(
        "the author is uncertain" in why and "the user" in why for why in plan.obstacles.values()
    ):
        way_out += "; if those changes are not yours, add --uncertain"
    warn(f"nothing was undone{way_out}")
    return 1


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:
        click.echo()
        return False
