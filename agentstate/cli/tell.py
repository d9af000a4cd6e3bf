import click

from agentstate.api import Agent, State, label
from agentstate.cli._output import json_option, print_json, say


@click.command("tell")
@click.argument("agent", metavar="@HANDLE")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def command(agent: str, words: tuple[str, ...], as_json: bool) -> None:
    """Tell one agent something: now if it is idle, and else at its next step.

    \b
    Example:
      agentstate tell @search "Use trigram, then commit"
    """
    with State() as state:
        sent = state.tell(agent, " ".join(words))
        (reader, *_) = (receipt.agent for receipt in state.receipts(sent.id))
        when = _when(reader, state.can_wake(reader))
    if as_json:
        print_json({"id": sent.id, "agent": reader.key, "handle": reader.handle, "when": when})
    else:
        say(f"Told {label(reader)}, {when}. For the receipt: agentstate receipts {sent.id}")


def _when(agent: Agent, can_wake: bool) -> str:
    if agent.needs in ("permission", "question"):
        return "whose prompt is still open: it reads this once that is answered"
    if agent.status == "working":
        return "who reads it at its next step"
    return "who is being woken" if can_wake else "who is idle, and reads it with its next prompt"
