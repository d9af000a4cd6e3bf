"""Publishing, retracting and listing broadcasts."""

import time
from typing import Any

import click

from agentstate.api import SEVERITIES, Broadcast, Published, State, is_cut, is_no_signal, label
from agentstate.base.errors import InputError
from agentstate.base.text import count, inert, one_line
from agentstate.base.times import iso, span
from agentstate.cli._commands import WithState
from agentstate.cli._gate import describe_call, gate_limit, gate_options, pass_gate, report_gate
from agentstate.cli._messages import (
    agent_json,
    broadcast_json,
    except_option,
    read_message,
    to_option,
    warn_of_sleepers,
)
from agentstate.cli._output import json_option, print_table, say, say_json, wants_json, warn


@click.command(cls=WithState)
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
def broadcast_command(
    state: State,
    words: tuple[str, ...],
    wait: bool,
    timeout: str | None,
    ignore_silent: bool,
    **options: Any,
) -> int:
    """Tell running agents something. Each reads it once, at its next event.

    With --wait the status is 0 only once it is safe to go on, as for `receipts --wait`.

    $ agentstate broadcast -s critical --hold 'git push' "Deploy freeze"
    $ agentstate broadcast --to project:. --to type:Explore -t 2h "Schema v7 is live"
    $ agentstate broadcast --hold 'git push' --except @release --wait "Freeze" && ./deploy
    $ git log -3 | agentstate broadcast --key news -
    """
    limit = gate_limit(wait, timeout, ignore_silent)
    broadcast = state.publish(read_message(words), **{**options, "to": options["to"] or None})
    held = state.held_calls(broadcast.id) if broadcast.holds else []
    calls = [
        {**agent_json(c.agent), "call": c.summary, "at_prompt": c.at_prompt, "pid": c.pid}
        for c in held
    ]
    say_json({**broadcast_json(broadcast), "held_calls": calls})
    say(_summary(broadcast, options["again"]))
    _warn_of_limits(broadcast)
    for call in held:
        warn(f"the hold cannot stop a call that has already begun: {describe_call(call)}")
    if options["wake"]:
        warn_of_sleepers(state, broadcast)
    elif not (wants_json() or wait):
        _note_who_is_idle(state, broadcast)
    return report_gate(pass_gate(state, broadcast.id, limit, ignore_silent)) if wait else 0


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
            click.echo(f"Idle until its next prompt, or a --wake: {', '.join(idle)}.", err=True)


@click.command(cls=WithState)
@click.argument("entry_id", metavar="[ID]", required=False)
@click.option("--key", metavar="KEY", help="In place of an id: your broadcast with this key.")
@click.option("--wake", is_flag=True, help="Wake idle sessions that read it, so that they go on.")
@json_option
def retract_command(state: State, entry_id: str | None, key: str | None, wake: bool) -> None:
    """End a broadcast and lift its holds. Whoever read a persistent one is told.

    With no ID it ends the only freeze, which is a live broadcast that holds something.

    $ agentstate retract
    $ agentstate retract 4f7k2m9x0a
    $ agentstate retract --key freeze --wake
    """
    if entry_id is not None and key is not None:
        raise InputError("give a broadcast's id or --key, and not both: see `agentstate list`")
    if entry_id is None and key is None:
        entry_id = state.only_freeze().id
    if entry_id is None:
        ids, retracted = state.retract_key(key or "", wake=wake), True
    else:
        ids, retracted = [entry_id], state.retract(entry_id, wake=wake)
    known = {each: _find(state, each) for each in ids}
    ids = [found.id if found else typed for typed, found in known.items()]
    had_holds = any(found and found.holds for found in known.values())
    say_json({"id": ids[0], "retracted": retracted, **({"ids": ids} if key else {})})
    if retracted:
        lifted = " Its holds are lifted." if had_holds else ""
        say(f"Retracted {', '.join(ids)}.{lifted}")
    else:
        say(f"{ids[0]} had already ended.")


def _find(state: State, broadcast_id: str) -> Broadcast | None:
    """None for one that only the fleet's server knew."""
    try:
        return state.entry(broadcast_id)
    except InputError:
        return None


@click.command(cls=WithState)
@click.option("-c", "--channel", metavar="NAME", help="Only this channel's broadcasts.")
@click.option("--all", "ended", is_flag=True, help="Include replies, and what has ended.")
@json_option
def list_command(state: State, channel: str | None, ended: bool) -> None:
    """List the live and scheduled broadcasts. They are in the order of delivery.

    $ agentstate list --channel brain
    """
    live = [each for each in state.entries(channel, ended=ended) if ended or not each.reply_to]
    say_json(map(broadcast_json, live))
    headings = ("ID", "SEVERITY", "LEFT", "FROM", "CHANNEL", "MESSAGE")
    empty = "Nothing has been published." if ended else "Nothing is live."
    print_table(headings, map(_row, live), empty)


def _row(each: Broadcast) -> tuple[str, ...]:
    left = _time_left(each, time.time())
    message = ("(holds) " if each.holds else "") + one_line(each.message, 100)
    return each.id, each.severity, left, each.speaker, each.channel or "-", message


def _time_left(broadcast: Broadcast, now: float) -> str:
    if broadcast.starts_at and broadcast.is_scheduled(now):
        return f"scheduled, in {span(broadcast.starts_at - now)}"
    if broadcast.is_live(now):
        return span(broadcast.expires_at - now) if broadcast.expires_at else "no end"
    ended_at = broadcast.withdrawn_at or broadcast.expires_at or now
    how = "expired" if ended_at == broadcast.expires_at else "withdrawn"
    return f"{how} {span(now - ended_at)} ago"


@click.command(cls=WithState)
@click.argument("entry_id", metavar="ID")
@json_option
def show_command(state: State, entry_id: str) -> None:
    """Print one broadcast whole, live or not.

    $ agentstate show 4f7k2m9x0a
    """
    broadcast = state.entry(entry_id)
    say_json(broadcast_json(broadcast))
    facts = {
        "Id": broadcast.id,
        "Severity": broadcast.severity + (", persistent" if broadcast.persistent else ""),
        "From": broadcast.speaker,
        "Machine": broadcast.origin,
        "Source": broadcast.source,
        "To": ", ".join(broadcast.to),
        "Except": ", ".join(broadcast.excepted),
        "Reply to": broadcast.reply_to,
        "Channel": broadcast.channel,
        "Key": broadcast.key,
        "Holds": ", ".join(broadcast.holds),
        "Published": iso(broadcast.created_at),
        "Status": _status(broadcast, time.time()),
    }
    for name, value in facts.items():
        if value:
            say(f"{name + ':':11}{value}")
    say(f"\n{inert(broadcast.message)}")  # Agents read this too.


def _status(broadcast: Broadcast, now: float) -> str:
    if broadcast.starts_at and broadcast.is_scheduled(now):
        return f"scheduled for {iso(broadcast.starts_at)}, {broadcast.life(now)}"
    if broadcast.is_live(now):
        return f"live {broadcast.life(now)}"
    if broadcast.withdrawn_at and broadcast.withdrawn_at != broadcast.expires_at:
        return f"withdrawn at {iso(broadcast.withdrawn_at)}"
    return f"expired at {iso(broadcast.expires_at or now)}"
