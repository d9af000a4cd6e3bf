import time
from typing import TYPE_CHECKING, Any

import click

from agentstate.api import SEVERITIES, Published, State, is_cut, is_no_signal, label
from agentstate.base.text import count
from agentstate.base.times import iso
from agentstate.cli._gate import describe_call, gate_limit, gate_options, pass_gate, report_gate
from agentstate.cli._messages import (
    agent_json,
    broadcast_json,
    except_option,
    read_message,
    to_option,
    warn_of_sleepers,
)
from agentstate.cli._output import json_option, print_json, say, warn

if TYPE_CHECKING:
    from agentstate.api import HeldCall


@click.command("broadcast")
@click.argument("words", metavar="MESSAGE|-", nargs=-1, required=True)
@click.option(
    "-s",
    "--severity",
    default="info",
    metavar="SEVERITY",
    help=f"One of {', '.join(SEVERITIES)}. Default: info.",
    shell_complete=lambda _, __, start: [name for name in SEVERITIES if name.startswith(start)],
)
@click.option("-t", "--ttl", metavar="TTL", help="30s, 15m, 2h, 1d, seconds or never.")
@click.option("-c", "--channel", metavar="NAME", help="Only for this channel's subscribers.")
@to_option
@except_option
@click.option(
    "--now/--late-joiners", default=None, help="Only agents that are running now, or not."
)
@click.option("--again", is_flag=True, help="If it is already live, tell everyone again.")
@click.option("--key", metavar="KEY", help="Replace your live broadcast with this key.")
@click.option("--persistent/--once", default=None, help="Remind until acknowledged, or do not.")
@click.option("--source", metavar="LABEL", help="A label to show beside the sender.")
@click.option(
    "--hold",
    metavar="RULE",
    multiple=True,
    help="Deny a command prefix, path:GLOB or tool:NAME while this is live. Repeatable.",
)
@click.option("--wake", is_flag=True, help="Also wake idle sessions. That costs tokens.")
@click.option("--local", is_flag=True, help="Do not relay it to other machines.")
@click.option("--at", metavar="TIME", help="Start then: 02:00, +30m or ISO 8601.")
@gate_options
@json_option
def command(
    words: tuple[str, ...],
    wait: bool,
    timeout: str | None,
    ignore_silent: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Tell running agents something. Each reads it once, at its next event.

    With --wait the status is 0 only once it is safe to go on, as for `receipts --wait`.

    \b
    Examples:
      agentstate broadcast -s critical --hold 'git push' "Deploy freeze"
      agentstate broadcast --to project:. --to type:Explore -t 2h "Schema v7 is live"
      agentstate broadcast --hold 'git push' --except @release --wait "Freeze" && ./deploy
      git log -3 | agentstate broadcast --key news -
    """
    limit = gate_limit(wait, timeout, ignore_silent)
    with State() as state:
        broadcast = state.publish(read_message(words), **{**options, "to": options["to"] or None})
        held = state.held_calls(broadcast.id) if broadcast.holds else []
        if as_json:
            print_json({**broadcast_json(broadcast), "held_calls": list(map(_held_json, held))})
        else:
            say(_summary(broadcast, options["again"]))
        _warn_of_limits(broadcast)
        for call in held:
            warn(f"the hold cannot stop a call that has already begun: {describe_call(call)}")
        if options["wake"]:
            warn_of_sleepers(state, broadcast)
        elif not (as_json or wait):
            _note_who_is_idle(state, broadcast)
        return report_gate(pass_gate(state, broadcast.id, limit, ignore_silent)) if wait else 0


def _held_json(call: "HeldCall") -> dict[str, object]:
    facts = {"call": call.summary, "at_prompt": call.at_prompt, "pid": call.pid}
    return {**agent_json(call.agent), **facts}


def _summary(broadcast: Published, again: bool) -> str:
    matches = count(broadcast.recipients, "running agent matches", "running agents match")
    life = broadcast.life(time.time())
    if broadcast.holds:
        life += f", holding {', '.join(f'`{rule}`' for rule in broadcast.holds)}"
    if broadcast.starts_at and broadcast.is_scheduled(time.time()):
        life = f"scheduled for {iso(broadcast.starts_at)}, {life}"
    if broadcast.handed_over:
        matches = "The fleet's server has stored it"
    elif broadcast.to == ("operator",):
        matches = "It is in the operator's inbox"
    if not broadcast.duplicate:
        return f"Published {broadcast.id} ({broadcast.severity}), {life}. {matches}."
    told = "Everyone is told again" if again else "Nobody is told again (--again tells them)"
    return f"{broadcast.id} is already live, now {life}. {matches}. {told}."


def _warn_of_limits(broadcast: Published) -> None:
    for caution in broadcast.cautions:
        warn(caution)
    is_unheard = not (broadcast.recipients or broadcast.handed_over)
    is_note = any(target.startswith("worktree:") for target in broadcast.to)
    if is_unheard and is_no_signal(broadcast.message):
        warn("this only says that there is nothing to say, so it is never injected")
    elif is_unheard and is_note:
        click.echo("No agent is running there, so it waits for the next session.", err=True)
    elif is_unheard and not (broadcast.starts_at or "operator" in broadcast.to):
        hint = f"; is anyone subscribed to {broadcast.channel}?" if broadcast.channel else ""
        warn(f"no running agent matches{hint} (see `agentstate agents`)")
    if is_cut(broadcast.message):
        warn(f"it is cut at 32 KB; agents get the rest by `agentstate show {broadcast.id}`")


def _note_who_is_idle(state: State, broadcast: Published) -> None:
    """Say who is idle, since whoever writes to a handle expects that agent to act now."""
    is_personal = all(target.startswith(("@", "terminal:")) for target in broadcast.to)
    if is_personal and not broadcast.starts_at:
        unread = [each.agent for each in state.receipts(broadcast.id) if each.state == "pending"]
        if idle := [label(agent) for agent in unread if agent.status == "idle"]:
            names = ", ".join(idle)
            click.echo(f"Idle until its next prompt, or a --wake: {names}.", err=True)
