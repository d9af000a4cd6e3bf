import time

import click

from agentstate.agents import tree
from agentstate.agents.registry import label
from agentstate.api.state import State
from agentstate.base.times import iso, span
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.events import Agent


@click.command("agents")
@click.option("--all", "ended", is_flag=True, help="Include those that have stopped or ended.")
@json_option
def command(ended: bool, as_json: bool) -> None:
    """Show the running sessions, subagents and teammates.

    \b
    Example:
      agentstate agents --all
    """
    with State() as state:
        agents, unread, now = state.agents(ended=ended), state.unread(), time.time()
    if as_json:
        print_json([{**agent_json(agent), "unread": unread.get(agent.key, 0)} for agent in agents])
        return
    if not agents:
        say("No agent is running. A session appears at its first event after `agentstate install`.")
        return
    rows: list[tuple[object, ...]] = []
    for project, members in tree.by_project(agents).items():
        rows.append((project, "", "", ""))
        rows += (
            (
                "  " * (depth + 1) + label(agent) + tree.remark(agent),
                agent.status,
                f"{span(now - agent.last_seen_at)} ago",
                unread.get(agent.key, 0),
            )
            for depth, agent in members
        )
    print_table(("AGENT", "STATUS", "LAST SEEN", "UNREAD"), rows)


def agent_json(agent: Agent) -> dict[str, object]:
    names = ("session_id", "agent_id", "agent_type", "kind", "name", "team", "status", "parent")
    return {
        **{name: getattr(agent, name) for name in (*names, "project", "client", "host")},
        "last_seen_at": iso(agent.last_seen_at),
    }
