"""Who is running, and going to them."""

import os
import sys
import time
from collections.abc import Iterable

import click

from agentstate.api import Agent, State, label, short_label, tree
from agentstate.base.text import count
from agentstate.base.times import span
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, print_table, say, say_json

_CUTS = ((-1, 24), (1, 12), (0, 20), (-1, 8))
"""DOING is cut first, then BRANCH, then AGENT. The state and its time always show whole."""


@click.command(cls=WithState)
@click.option("--all", "ended", is_flag=True, help="Include those that have stopped or ended.")
@click.option("--waiting", is_flag=True, help="Show only those that need you.")
@json_option
def agents_command(state: State, ended: bool, waiting: bool) -> None:
    """Show who is running, doing what, and who needs you.

    $ agentstate agents
    $ agentstate agents --waiting
    """
    agents, unread = state.agents(ended=ended, waiting=waiting), state.unread()
    say_json(listed_json(agent, unread) for agent in agents)
    # Questions are mentioned only on a terminal, so that a script gets the table alone.
    is_asked = sys.stdout.isatty() and any(each.question for each in state.inbox())
    questions = state.status()["questions"] if is_asked else 0
    if agents:
        _print_tree(agents, unread)
    elif not waiting:
        say("No agent is running. A session appears at its first event after `agentstate install`.")
    elif not questions:
        say("No agent needs you.")
    if questions:
        say(f"{count(questions, 'question waits', 'questions wait')} for you: agentstate inbox")


def listed_json(agent: Agent, unread: dict[str, int]) -> dict[str, object]:
    return {**tree.as_json(agent), "unread": unread.get(agent.key, 0)}


def _print_tree(agents: list[Agent], unread: dict[str, int]) -> None:
    """Project headings and the UNREAD column appear only when they tell something."""
    projects, now = tree.by_project(agents), time.time()
    branches = {agent.key: agent.branch for agent in agents}
    rows = [["AGENT", "BRANCH", "STATE", "FOR", "UNREAD", "DOING"]]
    has_headings = len(projects) > 1
    for project, members in projects.items():
        if has_headings:
            rows.append([_heading(project, projects), "", "", "", "", ""])
        for depth, agent in members:
            name = (short_label if depth else label)(agent) + tree.remark(agent)
            is_inherited = depth and agent.branch == branches.get(agent.parent or agent.session_id)
            rows.append(
                [
                    "  " * (depth + has_headings) + name,
                    "" if is_inherited else agent.branch or "",
                    tree.state(agent),
                    span(now - tree.since(agent)),
                    str(unread.get(agent.key) or ""),
                    tree.activity(agent),
                ]
            )
    if not any(row[4] for row in rows[1:]):
        rows = [row[:4] + row[5:] for row in rows]
    print_table(rows[0], rows[1:], cuts=_CUTS)


def _heading(project: str, projects: Iterable[str]) -> str:
    """The project's folder name, with any host, or its whole path if another would look alike."""

    def short(path: str) -> str:
        return path[: max(path.find("/"), 0)] + os.path.basename(path)

    return short(project) if list(map(short, projects)).count(short(project)) == 1 else project


@click.command(cls=WithState)
@click.argument("agent", metavar="[@HANDLE]", required=False)
def jump_command(state: State, agent: str | None) -> None:
    """Select an agent's tmux pane, or else say where it is.

    With no handle, it is the agent that needs you most: prompts come first, then replies, then
    reviews, and the longest wait among those.

    $ agentstate jump @billing
    """
    if agent is not None:
        say(state.jump(agent))
    elif waiting := state.agents(waiting=True):
        say(state.jump(waiting[0].key))
    else:
        say("No agent needs you.")


@click.command(cls=WithState)
@click.argument("agents", metavar="@HANDLE...", nargs=-1, required=True)
def dismiss_command(state: State, agents: tuple[str, ...]) -> None:
    """Take a finished turn off the waiting list.

    The agent is told nothing.

    $ agentstate dismiss @docs @search
    """
    for agent in agents:
        say(f"Dismissed {label(state.dismiss(agent))}.")


@click.command(cls=WithState)
@click.argument("name")
@click.option(
    "--agent", metavar="AGENT", help="The session to name, from outside it: @HANDLE or an id."
)
def name_command(state: State, name: str, agent: str | None) -> None:
    """Give this session a handle.

    $ agentstate name billing
    $ agentstate name billing --agent @api-2
    """
    named = state.name(name, agent=agent)
    say(f"{'That' if agent else 'This'} session is now @{named.handle}.")


@click.command(cls=WithState)
@click.argument("agent")
def forget_command(state: State, agent: str) -> None:
    """End an agent that is gone but still listed. If it lives, its next event brings it back.

    AGENT is @HANDLE, an id, NAME@TEAM, or host:NAME for a whole machine.

    $ agentstate forget @old-container
    """
    forgotten = state.forget(agent)
    say(f"Forgot {', '.join(map(label, forgotten)) or agent}.")
