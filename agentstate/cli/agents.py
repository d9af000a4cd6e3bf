import time

import click

from agentstate.agents import tree
from agentstate.agents.registry import label, short_label
from agentstate.api.state import State
from agentstate.base.times import span
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.events import Agent


@click.command("agents")
@click.option("--all", "ended", is_flag=True, help="Include those that have stopped or ended.")
@click.option("--waiting", is_flag=True, help="Show only those that need you.")
@json_option
def command(ended: bool, waiting: bool, as_json: bool) -> None:
    """Show who is running, on which branch, doing what, and who needs you.

    \b
    Examples:
      agentstate agents
      agentstate agents --waiting
    """
    with State() as state:
        agents, unread = state.agents(ended=ended, waiting=waiting), state.unread()
    if as_json:
        print_json([{**tree.as_json(each), "unread": unread.get(each.key, 0)} for each in agents])
    elif agents:
        _print_tree(agents, unread)
    elif waiting:
        say("No agent needs you.")
    else:
        say("No agent is running. A session appears at its first event after `agentstate install`.")


def _print_tree(agents: list[Agent], unread: dict[str, int]) -> None:
    """Project headings and the UNREAD column appear only when they tell something."""
    projects, now = tree.by_project(agents), time.time()
    branches = {agent.key: agent.branch for agent in agents}
    rows: list[list[object]] = [["AGENT", "BRANCH", "STATE", "FOR", "UNREAD", "DOING"]]
    has_headings = len(projects) > 1
    for project, members in projects.items():
        if has_headings:
            rows.append([project, "", "", "", "", ""])
        for depth, agent in members:
            name = (short_label if depth else label)(agent) + tree.remark(agent)
            is_inherited = depth and agent.branch == branches.get(agent.parent or agent.session_id)
            rows.append(
                [
                    "  " * (depth + has_headings) + name,
                    "" if is_inherited else agent.branch or "",
                    tree.state(agent),
                    span(now - tree.since(agent)),
                    unread.get(agent.key) or "",
                    tree.activity(agent),
                ]
            )
    if not any(row[4] for row in rows[1:]):
        rows = [row[:4] + row[5:] for row in rows]
    print_table([str(heading) for heading in rows[0]], rows[1:])


def agent_json(agent: Agent) -> dict[str, object]:
    """An agent inside another command's output, which may be read in any project."""
    return tree.as_json(agent.seen_from(None))
