import sys
import time
from collections.abc import Sequence

import click

from agentstate.api import AgentProcess, State
from agentstate.base.errors import AgentStateError, InputError
from agentstate.base.text import count
from agentstate.base.times import span
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, print_table, say_json

_HEADINGS = ("PID", "AGENT", "PORTS", "AGE", "MEMORY", "WORKTREE", "COMMAND")


@click.command(cls=WithState)
@click.option("--stop", "handle", metavar="@HANDLE", help="End that agent's processes.")
@click.option("--stop-orphans", "orphans", is_flag=True, help="End those of ended sessions.")
@click.option("--yes", is_flag=True, help="Do not ask before ending them.")
@json_option
def processes_command(state: State, handle: str | None, orphans: bool, yes: bool) -> None:
    """List what agents have left running, and its ports.

    An orphan is a process whose session has ended. Only the operator can stop any.

    $ agentstate processes
    $ agentstate processes --stop @billing
    $ agentstate processes --stop-orphans
    """
    is_stopping = handle is not None or orphans
    if yes and not is_stopping:
        raise InputError("--yes does nothing by itself: add --stop or --stop-orphans")
    listed = state.processes()
    if is_stopping:
        state.stop_processes([])  # An agent is refused before it is asked anything.
        listed = _chosen(state, listed, handle, orphans)
    say_json(listed)
    empty = "There is nothing to stop." if is_stopping else "No agent has anything running."
    print_table(_HEADINGS, (_row(each, time.time()) for each in listed), empty)
    if is_stopping and listed:
        _stop(state, listed, yes)


def _chosen(
    state: State, listed: Sequence[AgentProcess], handle: str | None, orphans: bool
) -> list[AgentProcess]:
    name = handle and handle.removeprefix("@").lower()
    if handle is not None and not any(name == each.handle for each in state.agents(ended=True)):
        raise InputError(f"no agent is called @{name}: see `agentstate processes`")
    return [each for each in listed if (name and each.handle == name) or (orphans and each.orphan)]


def _stop(state: State, listed: Sequence[AgentProcess], yes: bool) -> None:
    how_many = count(len(listed), "process", "processes")
    if not yes and not sys.stdin.isatty():
        raise InputError("nothing was stopped: review the list, then add --yes")
    if not yes:
        click.confirm(f"Stop {how_many}?", abort=True, err=True)
    if left := state.stop_processes(listed):
        pids = ", ".join(str(each.pid) for each in left)
        raise AgentStateError(f"these would not end, and may be another user's: {pids}")
    click.echo(f"Stopped {how_many}.", err=True)


def _row(process: AgentProcess, now: float) -> list[object]:
    name = f"@{process.handle}" if process.handle else process.agent[:8]
    return [
        process.pid,
        f"{name} (orphan)" if process.orphan else name,
        ",".join(map(str, process.ports)) or "-",
        span(max(now - process.started_at, 0)),
        f"{process.memory / 1e6:.0f} MB",
        process.worktree or "-",
        process.command,
    ]
