import click

from agentstate.api import State, label, tree
from agentstate.cli._output import json_option, print_json, say


@click.command("tell")
@click.argument("agent", metavar="@HANDLE")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def command(agent: str, words: tuple[str, ...], as_json: bool) -> None:
    """Tell one agent something, and wake it if it is idle.

    \b
    Example:
      agentstate tell @search "Use trigram, then commit"
    """
    with State() as state:
        sent = state.tell(agent, " ".join(words))
        (reader, *_) = (receipt.agent for receipt in state.receipts(sent.id))
        when = tree.when_read(reader, state.can_wake(reader))
    if as_json:
        print_json({"id": sent.id, "agent": reader.key, "handle": reader.handle, "when": when})
    else:
        say(f"Told {label(reader)}, {when}. For the receipt: agentstate receipts {sent.id}")
