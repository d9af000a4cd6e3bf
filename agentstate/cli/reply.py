import click

from agentstate.api import State
from agentstate.cli._messages import broadcast_json, read_message
from agentstate.cli._output import json_option, print_json, say


@click.command("reply", context_settings={"ignore_unknown_options": True})
@click.argument("broadcast_id", metavar="ID")
@click.argument("words", metavar="TEXT|-", nargs=-1, required=True)
@json_option
def command(broadcast_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Answer a question, or any other message. Only its sender gets the reply.

    \b
    Example:
      agentstate reply 4f7k2m9x0a "Yes, the schema is final"
    """
    with State() as state:
        reply = state.reply(broadcast_id, read_message(words))
        original = state.entry(broadcast_id)
    if as_json:
        print_json(broadcast_json(reply))
    elif reply.recipients or reply.handed_over or "operator" in reply.to:
        say(f"Replied to {original.speaker}.")
    else:
        say(f"Replied to {original.speaker}, which is not running: it reads this if it resumes.")
