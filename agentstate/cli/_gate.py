"""The options and reports of `--wait`, which `broadcast` and `receipts` share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from agentstate.api import label
from agentstate.base.errors import InputError
from agentstate.base.text import first_few, one_line
from agentstate.base.times import parse_ttl
from agentstate.cli._commands import together

if TYPE_CHECKING:
    from agentstate.api import Agent, HeldCall, Progress, State

TIMED_OUT = 3
_MOST_NAMED = 5

gate_options = together(
    click.option(
        "--wait",
        is_flag=True,
        help="Wait until every working agent has read it, and no held call is running.",
    ),
    click.option("--timeout", metavar="TTL", help="How long to wait. Default: 5m."),
    click.option("--ignore-silent", is_flag=True, help="Do not wait for silent machines."),
)


def gate_limit(wait: bool, timeout: str | None, ignore_silent: bool) -> str | float:
    """Check the options before anything is published."""
    if not wait and (timeout is not None or ignore_silent):
        option = "--ignore-silent" if timeout is None else "--timeout"
        raise InputError(f"{option} does nothing by itself: add --wait")
    return parse_ttl("5m" if timeout is None else timeout, "timeout") or "never"


def pass_gate(state: State, broadcast_id: str, limit: str | float, ignore_silent: bool) -> Progress:
    shown = [""]

    def show(progress: Progress) -> None:
        line = f"waiting for {_obstacles(progress)}"
        if readers := progress.done + len(progress.awaited):
            line = f"{progress.done} of {readers} done; {line}"
        if not (progress.passed or progress.ended) and line != shown[-1]:
            click.echo(line, err=True)
        shown[-1] = line

    return state.wait(broadcast_id, limit, ignore_silent=ignore_silent, on_progress=show)


def report_gate(progress: Progress) -> int:
    """Say how a wait ended, and return the exit status."""
    if progress.idle:
        idle = _names(receipt.agent for receipt in progress.idle)
        click.echo(f"Idle, so not waited for: {idle}.", err=True)
    if progress.passed:
        return 0
    causes = [f"gave up waiting for {obstacles}"] if (obstacles := _obstacles(progress)) else []
    if progress.ended:
        causes.append("the broadcast has ended, so it protects nothing now")
    if progress.silent:
        causes.append(
            "to go on without a silent machine, add --ignore-silent or `forget host:NAME`"
        )
    click.echo(f"agentstate: {'; '.join(causes)}", err=True)
    return TIMED_OUT


def _obstacles(progress: Progress) -> str:
    found = [_names(receipt.agent for receipt in progress.awaited)]
    found += map(describe_call, progress.held[:_MOST_NAMED])
    if progress.silent:
        found.append(f"{_names(progress.silent)} (working when its machine fell silent)")
    if progress.unguarded:
        found.append(f"{_names(progress.unguarded)} (unguarded: see `agentstate doctor`)")
    return "; ".join(filter(None, [*found, progress.delay]))


def describe_call(call: HeldCall) -> str:
    where = "at a permission prompt" if call.at_prompt else "running"
    where += f" as pid {call.pid}" if call.pid else ""
    return f"`{one_line(call.summary, 120)}` of {_names([call.agent])} ({where})"


def _names(agents: Iterable[Agent]) -> str:
    return first_few([one_line(full_name(agent), 100) for agent in agents], _MOST_NAMED)


def full_name(agent: Agent) -> str:
    name = label(agent)
    return f"{name} on {agent.host}" if agent.host and not name.endswith(f"/{agent.host}") else name
