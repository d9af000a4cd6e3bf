import sys
import time
from collections import defaultdict

import click

from agentstate.api import LogRow, State
from agentstate.base.text import inert
from agentstate.base.times import iso
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, say, say_json, wants_json

_POLL_SECONDS = 0.5
_LOOK_BACK = "10m"
"""Each poll reads this far back, since a hook that waited for the lock records its row late."""


@click.command(cls=WithState)
@click.option("--since", metavar="DURATION", help="Such as 2h. Default: all that is kept.")
@click.option("--agent", metavar="@HANDLE", help="Only this session and its subagents.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing. JSON is then one row a line.")
@click.option("--all", "is_unfolded", is_flag=True, help="On a terminal too, list each reader.")
@json_option
def log_command(
    state: State, since: str | None, agent: str | None, follow: bool, is_unfolded: bool
) -> None:
    """Show one timeline of agents, messages and stopped calls.

    $ agentstate log --since 2h
    $ agentstate log --agent @billing --follow
    """
    rows = state.log(since=since, agent=agent)
    if follow:
        _follow(state, rows, agent)
    if wants_json():
        say_json(rows)
        return
    if sys.stdout.isatty() and not is_unfolded:
        rows = _folded(rows)
    width = max((len(row.handle or "") for row in rows), default=0)
    say("\n".join(_line(row, width) for row in rows) or "Nothing has happened.")


def _folded(rows: list[LogRow]) -> list[LogRow]:
    """Each broadcast's `seen` rows as one, in the place of the first."""
    readings = defaultdict(list)
    for row in rows:
        if row.kind == "seen":
            readings[row.broadcast_id].append(row)
    folded = []
    for row in rows:
        alike = readings[row.broadcast_id] if row.kind == "seen" else [row]
        if len(alike) == 1:
            folded.append(row)
        elif row is alike[0]:
            summary = f"by {len(alike)} agents: {row.summary}"
            folded.append(row.replace(handle=None, agent_id=None, summary=summary))
    return folded


def _follow(state: State, rows: list[LogRow], agent: str | None) -> None:
    """Runs until it is interrupted."""
    floor, printed = rows[0].at if rows else time.time(), set()
    while True:
        for row in rows:
            if row.at >= floor and _identity(row) not in printed:
                say_json(row, indent=None)
                say(_line(row, 12))
        printed = set(map(_identity, rows))
        time.sleep(_POLL_SECONDS)
        rows = state.log(since=_LOOK_BACK, agent=agent)


def _identity(row: LogRow) -> tuple[object, ...]:
    """The row's handle is left out, since renaming an agent changes it."""
    return row.at, row.kind, row.session_id, row.agent_id, row.broadcast_id


def _line(row: LogRow, width: int) -> str:
    who = f"@{row.handle}" if row.handle else "-"
    subagent = (
        f"{row.agent_id[:8]}: " if row.agent_id and row.agent_id[:8] not in row.summary else ""
    )
    about = f"{row.broadcast_id} " if row.broadcast_id else ""
    at = time.strftime("%F %T", time.localtime(row.at)) if sys.stdout.isatty() else iso(row.at)
    return inert(f"{at}  {row.kind:9}  {who:{width + 1}}  {subagent}{about}{row.summary}")
