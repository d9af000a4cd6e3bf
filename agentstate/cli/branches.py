"""The board of branches, and where agents' work meets."""

from functools import partial
from itertools import groupby

import click

from agentstate.api import Branch, Clash, Landing, Overlap, State, label
from agentstate.base.errors import InputError
from agentstate.base.text import first_few, inert
from agentstate.base.times import iso, stamped
from agentstate.cli._commands import WithState
from agentstate.cli._output import ago, json_option, print_table, say, say_json
from agentstate.cli._progress import working

_HEADINGS = ("BRANCH", "AGENT", "STATE", "AHEAD", "BEHIND", "UNCOMMITTED")
_FILES_SHOWN = 5
_MOST_INDENTED = 1000


@click.command(cls=WithState)
@click.option("--show", nargs=2, metavar="A B", help="Print the hunks in which these two conflict.")
@click.option("--order", is_flag=True, help="Suggest the order of landing with fewest conflicts.")
@click.option("--all", "everywhere", is_flag=True, help="Every repository, not only this one.")
@click.option("--reread", is_flag=True, help="Read every worktree, however large the repository.")
@json_option
def branches_command(
    state: State, show: tuple[str, str] | None, order: bool, everywhere: bool, reread: bool
) -> None:
    """Show each branch, and whether it would merge.

    Each worktree has a row, and its uncommitted work counts.
    Nothing is fetched, and nothing in the repository is changed. A and B
    are each a branch, a commit, a worktree's path or an agent's @HANDLE.

    $ agentstate branches
    $ agentstate branches --show feat/billing main
    $ agentstate branches --order
    """
    if bool(show) + order + everywhere > 1:
        raise InputError("give only one of --show, --order and --all")
    with working("Comparing"):
        if reread and (show or order):
            state.branches(reread=True)
        if show:
            report = partial(_print_clashes, state.clashes(*show), show)
        elif order:
            report = partial(_print_order, state.landing_order())
        else:
            report = partial(_print_board, state.branches(everywhere=everywhere, reread=reread))
    report()


def _print_board(branches: list[Branch]) -> None:
    say_json(branches)
    if not branches:
        say("No branch to show: run this in a git checkout that has a commit.")
    has_several = len({branch.repository for branch in branches}) > 1
    for repository, group in groupby(branches, lambda branch: branch.repository):
        if has_several:
            say(f"{repository}:")
        print_table((*_HEADINGS, "MERGES"), ([*_cells(each), each.merges] for each in group))


def _print_order(landings: list[Landing]) -> None:
    say_json({**stamped(each.branch), "resolves": each.resolves} for each in landings)
    rows = ([*_cells(each.branch), _lands(each)] for each in landings)
    print_table((*_HEADINGS, "LANDS"), rows, "No branch has anything to land.")


def _lands(landing: Landing) -> str:
    if landing.resolves:
        return inert(f"after resolving with {', '.join(landing.resolves)}")
    return landing.branch.merges if landing.branch.error or landing.branch.operation else "cleanly"


def _print_clashes(clashes: list[Clash], names: tuple[str, str]) -> None:
    say_json(clashes)
    say(inert("\n\n".join(map(str, clashes))) or f"{names[0]} and {names[1]} merge cleanly.")


def _cells(branch: Branch) -> list[object]:
    agents = ", ".join(f"@{handle}" for handle in branch.agents) or "-"
    counts = (branch.ahead, branch.behind, branch.uncommitted)
    return [inert(branch.name), agents, branch.state, *counts]


@click.command(cls=WithState)
@json_option
def overlaps_command(state: State) -> None:
    """List the agents that have edited the same files.

    That is in one checkout, or in two worktrees of a repository. CONFLICT says whether git fails
    to merge one of those files.

    $ agentstate overlaps
    $ agentstate overlaps --json
    """
    with working("Comparing"):
        overlaps = state.overlaps()
    # Pairs grow with the square of the agents, and indenting takes json's slow path.
    say_json(map(_overlap_json, overlaps), None if len(overlaps) > _MOST_INDENTED else 2)
    headings = ("AGENT", "BRANCH", "WITH", "BRANCH", "LAST EDIT", "CONFLICT", "FILES")
    rows = map(_overlap_row, overlaps)
    print_table(headings, rows, "No two running agents have edited the same file.")


def _overlap_json(overlap: Overlap) -> dict[str, object]:
    return {
        **overlap.as_dict(),
        "agents": [agent.handle or agent.session_handle for agent in overlap.agents],
        "labels": [label(agent) for agent in overlap.agents],
        "keys": [agent.key for agent in overlap.agents],
        "edited_at": [iso(instant) for instant in overlap.edited_at],
    }


def _overlap_row(overlap: Overlap) -> list[str]:
    cells: list[str] = []
    for agent, branch in zip(overlap.agents, overlap.branches, strict=True):
        cells += (label(agent), branch or "-")
    age = ago(max(overlap.edited_at))
    cells += (age, "yes" if overlap.conflict else "no", first_few(overlap.paths, _FILES_SHOWN))
    return list(map(inert, cells))
