import time

import click

from agentstate.agents import tree
from agentstate.agents.registry import label
from agentstate.api.desk import Desk
from agentstate.base.times import span
from agentstate.cli._output import agent_json, json_option, print_json, print_table, say
from agentstate.delivery import receipts


@click.command("agents")
@click.option("--all", "ended", is_flag=True, help="Include those that have stopped or ended.")
@json_option
def command(ended: bool, as_json: bool) -> None:
    """Show the running sessions, subagents and teammates.

    \b
    Example:
      agentstate agents --all
    """
    with Desk() as desk:
        agents = desk.agents(ended=ended)
        desk.confirm()
        unread = receipts.unread(desk.store, now := time.time())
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
