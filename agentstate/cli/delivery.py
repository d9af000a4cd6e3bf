"""What has reached whom, and what is next."""

from collections import Counter

import click

from agentstate.api import READ, Receipt, State, events
from agentstate.base.errors import InputError
from agentstate.base.text import one_line, size
from agentstate.base.times import moment
from agentstate.cli._commands import WithState
from agentstate.cli._gate import full_name, gate_limit, gate_options, pass_gate, report_gate
from agentstate.cli._messages import agent_json
from agentstate.cli._output import ago, json_option, print_table, say, say_json, wants_json

_STARTS = (events.SESSION_START, events.SUBAGENT_START)
_STOPS = (events.STOP, events.SUBAGENT_STOP)
_EVENTS = (*_STARTS, events.PROMPT, events.TOOL_BATCH, events.PRE_TOOL, *_STOPS)


@click.command(cls=WithState)
@click.argument("entry_id", metavar="[ID]", required=False)
@gate_options
@json_option
def receipts_command(
    state: State, entry_id: str | None, wait: bool, timeout: str | None, ignore_silent: bool
) -> int:
    """Show who has read a broadcast, or else the latest one.

    With --wait the status is 0 only once it is safe to go on, and otherwise 3. Idle agents are not
    waited for: they read it before they do anything more.

    $ agentstate receipts
    $ agentstate receipts 4f7k2m9x0a --wait --timeout 2m && ./deploy
    """
    limit = gate_limit(wait, timeout, ignore_silent)
    broadcast = state.latest() if entry_id is None else state.entry(entry_id)
    if broadcast is None:
        raise InputError("nothing has been published yet: see `agentstate broadcast --help`")
    progress = pass_gate(state, broadcast.id, limit, ignore_silent) if wait else None
    receipts = state.receipts(broadcast.id)
    say_json(map(_as_json, receipts))
    say(f"{broadcast.id} ({broadcast.severity}): {one_line(broadcast.message, 80)}")
    _print_receipts(receipts)
    return report_gate(progress) if progress else 0


def _as_json(receipt: Receipt) -> dict[str, object]:
    times = {"sent_at": moment(receipt.sent_at), "acked_at": moment(receipt.acked_at)}
    return {**agent_json(receipt.agent), "state": receipt.state, **times}


def _row(receipt: Receipt) -> tuple[str, ...]:
    agent = receipt.agent
    return receipt.state, full_name(agent), agent.status, ago(receipt.sent_at), agent.project or "-"


def _print_receipts(receipts: list[Receipt]) -> None:
    if not receipts:
        say("No agent has matched it.")
        return
    print_table(("STATE", "AGENT", "STATUS", "SENT", "PROJECT"), map(_row, receipts))
    others = Counter(receipt.state for receipt in receipts if receipt.state not in READ)
    rest = "".join(f", {number} {state}" for state, number in others.items())
    say(f"Read by {len(receipts) - others.total()} of {len(receipts)}{rest}.")


@click.command(cls=WithState)
@click.argument("token")
@json_option
def ack_command(state: State, token: str) -> None:
    """End the reminders of the messages that came with TOKEN.

    $ agentstate ack 9c1qv7d2hx
    """
    ids = state.ack(token)
    say_json({"acknowledged": ids})
    say(f"Acknowledged {', '.join(ids)}." if ids else "Those messages have been sent anew.")


@click.command(cls=WithState)
@click.option("--agent", metavar="ID", help="An id or NAME@TEAM. Default: a new session here.")
@click.option(
    "--event",
    type=click.Choice(_EVENTS, case_sensitive=False),
    metavar="EVENT",
    help="SessionStart, UserPromptSubmit, PostToolBatch and so on. Default: its likely next.",
)
@json_option
def preview_command(state: State, agent: str | None, event: str | None) -> None:
    """Print the next injection as the model would read it. Nothing is consumed.

    The token in it is made up, and cannot be acknowledged.

    $ agentstate preview --agent 37d97916 --event PostToolBatch
    """
    text = state.preview(agent, event)
    say_json({"text": text, "bytes": size(text)})
    if text:
        say(text)
    elif not wants_json():
        click.echo("Nothing is due.", err=True)
