import time
from typing import Any

import click

from agentstate.agents.registry import label
from agentstate.api.state import State
from agentstate.base.text import count
from agentstate.base.times import until
from agentstate.broadcasts import drafts, wake
from agentstate.broadcasts.publishing import Published
from agentstate.cli._output import json_option, print_json, read_stdin, say, warn
from agentstate.cli.show import broadcast_json
from agentstate.settings import SEVERITIES, Settings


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
@click.option(
    "--to",
    metavar="TARGET",
    multiple=True,
    help="all, main, subagents, teammates, type:NAME, session:ID, agent:ID, project:PATH,"
    " team:NAME, host:NAME or NAME@TEAM. Repeat it to add more.",
)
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
@json_option
def command(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Tell running agents something. Each reads it once, at its next event.

    \b
    Examples:
      agentstate broadcast -s critical --hold 'git push' "Deploy freeze"
      agentstate broadcast --to project:. --to type:Explore -t 2h "Schema v7 is live"
      git log -3 | agentstate broadcast --key news -
    """
    given = {**options, "to": options["to"] or None}
    with State() as state:
        broadcast = state.publish(_read_stdin() if words == ("-",) else " ".join(words), **given)
        if as_json:
            print_json(broadcast_json(broadcast))
        else:
            say(_summary(broadcast, options["again"]))
        _warn_of_limits(broadcast)
        if options["wake"]:
            _warn_of_sleepers(state, broadcast)


def _read_stdin() -> str:
    limit = 4 * drafts.MAX_BODY_BYTES  # UTF-16 and CRLF shrink when they are read.
    fault = "the message is over 1 MiB: put it in a file and broadcast the path"
    return read_stdin("the message", limit, fault)


def _summary(broadcast: Published, again: bool) -> str:
    matches = count(broadcast.recipients, "running agent matches", "running agents match")
    life = until(broadcast.expires_at, time.time())
    if broadcast.holds:
        life += f", holding {', '.join(f'`{rule}`' for rule in broadcast.holds)}"
    if not broadcast.duplicate:
        return f"Published {broadcast.id} ({broadcast.severity}), {life}. {matches}."
    told = "Everyone is told again" if again else "Nobody is told again (--again tells them)"
    return f"{broadcast.id} is already live, now {life}. {matches}. {told}."


def _warn_of_limits(broadcast: Published) -> None:
    if not broadcast.recipients and drafts.is_no_signal(broadcast.message):
        warn("this only says that there is nothing to say, so it is never injected")
    elif not broadcast.recipients:
        hint = f"; is anyone subscribed to {broadcast.channel}?" if broadcast.channel else ""
        warn(f"no running agent matches{hint} (see `agentstate agents`)")
    if drafts.is_cut(broadcast.message):
        warn(f"it is cut at 32 KB; agents get the rest by `agentstate show {broadcast.id}`")


def _warn_of_sleepers(state: State, broadcast: Published) -> None:
    asleep = [
        label(receipt.agent)
        for receipt in state.receipts(broadcast.id)
        if receipt.state == "pending"
        and receipt.agent.status == "idle"
        and receipt.agent.host is None
        and not wake.can_wake(Settings.of_process().home, receipt.agent)
    ]
    if asleep:
        warn(
            f"cannot wake {', '.join(asleep[:5])}{' and more' if asleep[5:] else ''}: only"
            " interactive Claude Code sessions and tmux teammates can be woken"
        )
