import time

import click

from agentstate.api import Overlap, State, label
from agentstate.base.text import first_few, inert
from agentstate.base.times import iso, span
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.cli._progress import working

_SHOWN = 5
_MOST_INDENTED = 1000


@click.command("overlaps")
@json_option
def command(as_json: bool) -> None:
    """List the agents that have edited the same files.

    That is in one checkout, or in two worktrees of a repository. CONFLICT says whether git fails
    to merge one of those files.

    \b
    Examples:
      agentstate overlaps
      agentstate overlaps --json
    """
    with State() as state, working("Comparing"):
        overlaps = state.overlaps()
    if as_json:
        # Pairs grow with the square of the agents, and indenting takes json's slow path.
        print_json(
            [_json(each) for each in overlaps], None if len(overlaps) > _MOST_INDENTED else 2
        )
    elif overlaps:
        headings = ("AGENT", "BRANCH", "WITH", "BRANCH", "LAST EDIT", "CONFLICT", "FILES")
        print_table(headings, (_row(overlap, time.time()) for overlap in overlaps))
    else:
        say("No two running agents have edited the same file.")


def _json(overlap: Overlap) -> dict[str, object]:
    return {
        **overlap.as_dict(),
        "agents": [agent.handle or agent.session_handle for agent in overlap.agents],
        "labels": [label(agent) for agent in overlap.agents],
        "keys": [agent.key for agent in overlap.agents],
        "edited_at": [iso(instant) for instant in overlap.edited_at],
    }


def _row(overlap: Overlap, now: float) -> list[str]:
    cells: list[str] = []
    for agent, branch in zip(overlap.agents, overlap.branches, strict=True):
        cells += (label(agent), branch or "-")
    age = f"{span(now - max(overlap.edited_at))} ago"
    cells += (age, "yes" if overlap.conflict else "no", first_few(overlap.paths, _SHOWN))
    return list(map(inert, cells))
