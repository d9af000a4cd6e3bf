"""What the commands that send or print messages share."""

import time

import click

from agentstate.api import FORMS, MAX_BODY_BYTES, Agent, Broadcast, State, label, tree
from agentstate.base.text import first_few
from agentstate.base.times import stamped
from agentstate.cli._output import read_stdin, warn

to_option = click.option(
    "--to", metavar="TARGET", multiple=True, help=f"{FORMS}. Repeat it to add more."
)
except_option = click.option(
    "--except", "exclude", metavar="TARGET", multiple=True, help="Leave these out. Repeatable."
)


def read_message(words: tuple[str, ...]) -> str:
    """The words, or standard input for `-`."""
    if words != ("-",):
        return " ".join(words)
    limit = 4 * MAX_BODY_BYTES  # UTF-16 and CRLF shrink when they are read.
    fault = "the message is over 1 MiB: put it in a file and broadcast the path"
    return read_stdin("the message", limit, fault)


def warn_of_sleepers(state: State, broadcast: Broadcast) -> None:
    asleep = [
        label(receipt.agent)
        for receipt in state.receipts(broadcast.id)
        if receipt.state == "pending"
        and receipt.agent.status == "idle"
        and receipt.agent.host is None
        and not state.can_wake(receipt.agent)
    ]
    if asleep:
        warn(f"cannot wake {first_few(asleep, 5)}: it waits for their next prompt")


def broadcast_json(broadcast: Broadcast) -> dict[str, object]:
    return {**stamped(broadcast), "scheduled": broadcast.is_scheduled(time.time())}


def agent_json(agent: Agent) -> dict[str, object]:
    """An agent inside another command's output, which may be read in any project."""
    return tree.as_json(agent.seen_from(None))
