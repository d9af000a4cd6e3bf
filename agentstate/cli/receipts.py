import time
from collections import Counter

import click

from agentstate.agents.registry import label
from agentstate.api.delivery import Progress
from agentstate.api.state import State
from agentstate.base.errors import InputError
from agentstate.base.text import one_line
from agentstate.base.times import moment, parse_ttl, span
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.cli.agents import agent_json
from agentstate.delivery.receipts import READ, Receipt

TIMED_OUT = 3


@click.command("receipts")
@click.argument("entry_id", metavar="[ID]", required=False)
@click.option("--wait", is_flag=True, help="Wait until every working agent has read it or ended.")
@click.option("--timeout", metavar="TTL", help="How long to wait. Default: 5m.")
@json_option
def command(entry_id: str | None, wait: bool, timeout: str | None, as_json: bool) -> int:
    """Show who has read a broadcast, or else the latest one.

    With --wait the status is 3 if someone still has not. Idle agents are not waited for: they read
    it before they do anything more.

    \b
    Examples:
      agentstate receipts
      agentstate receipts 4f7k2m9x0a --wait --timeout 2m && ./deploy
    """
    if timeout is not None and not wait:
        raise InputError("--timeout does nothing by itself: add --wait")
    limit = parse_ttl("5m" if timeout is None else timeout, "timeout") or "never"
    with State() as state:
        broadcast = state.latest() if entry_id is None else state.entry(entry_id)
        if broadcast is None:
            raise InputError("nothing has been published yet: see `agentstate broadcast --help`")
        progress = _wait(state, broadcast.id, limit) if wait else None
        receipts = state.receipts(broadcast.id)
    if as_json:
        print_json([_as_json(receipt) for receipt in receipts])
    else:
        say(f"{broadcast.id} ({broadcast.severity}): {one_line(broadcast.message, 80)}")
        _print(receipts)
    if progress and progress.idle:
        click.echo(f"Idle, so not waited for: {_names(progress.idle)}.", err=True)
    if progress and progress.awaited:
        click.echo(f"agentstate: gave up waiting for {_names(progress.awaited)}", err=True)
        return TIMED_OUT
    return 0


def _wait(state: State, broadcast_id: str, timeout: str | float) -> Progress:
    shown = [""]

    def show(progress: Progress) -> None:
        line = f"{progress.done} of {progress.done + len(progress.awaited)} done"
        if progress.awaited and line != shown[-1]:
            click.echo(f"{line}; waiting for {_names(progress.awaited)}", err=True)
        shown[-1] = line

    return state.wait(broadcast_id, timeout, on_progress=show)


def _names(receipts: list[Receipt]) -> str:
    names = ", ".join(one_line(label(receipt.agent), 80) for receipt in receipts[:5])
    return names + (f" and {len(receipts) - 5} more" if receipts[5:] else "")


def _as_json(receipt: Receipt) -> dict[str, object]:
    times = {"sent_at": moment(receipt.sent_at), "acked_at": moment(receipt.acked_at)}
    return {**agent_json(receipt.agent), "state": receipt.state, **times}


def _row(receipt: Receipt) -> tuple[str, ...]:
    agent, sent_at = receipt.agent, receipt.sent_at
    name = label(agent) + (f" on {agent.host}" if agent.host else "")
    sent = f"{span(time.time() - sent_at)} ago" if sent_at else "-"
    return receipt.state, name, agent.status, sent, agent.project or "-"


def _print(receipts: list[Receipt]) -> None:
    if not receipts:
        say("No agent has matched it.")
        return
    print_table(("STATE", "AGENT", "STATUS", "SENT", "PROJECT"), map(_row, receipts))
    others = Counter(receipt.state for receipt in receipts if receipt.state not in READ)
    rest = "".join(f", {number} {state}" for state, number in others.items())
    say(f"Read by {len(receipts) - others.total()} of {len(receipts)}{rest}.")
