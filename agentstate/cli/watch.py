import sys

import click

from agentstate.api import Reach, Snapshot, State
from agentstate.base.errors import InputError
from agentstate.cli._commands import WithState
from agentstate.cli._messages import broadcast_json
from agentstate.cli._output import say_json, wants_json
from agentstate.cli.agents import listed_json
from agentstate.cli.claim import claim_json


@click.command(cls=WithState)
@click.option("--json", "as_json", is_flag=True, help="Print what it would show, once, as JSON.")
def watch_command(state: State) -> int:
    """See who needs you, and answer them, on one live screen.

    Keys: space selects the next agent that needs you, y and n answer it, t tells it something,
    ? lists the rest, and q quits.

    $ agentstate watch
    $ agentstate watch --json
    """
    if wants_json():
        state.refresh()
        say_json(_as_json(state.snapshot()))
        return 0
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("watch needs a terminal: in a script, use `agentstate watch --json`")
    state.close()  # It has shown that the database opens. The screen has its own.
    from agentstate.watch.app import Watch

    app = Watch()
    app.run()
    return app.return_code or 0


def _as_json(view: Snapshot) -> dict[str, object]:
    return {
        "agents": [listed_json(agent, view.unread) for agent in view.agents],
        "broadcasts": [
            {**broadcast_json(broadcast), "receipts": view.reach.get(broadcast.id, Reach())}
            for broadcast in view.broadcasts
        ],
        "decisions": view.decisions,
        "inbox": [broadcast_json(message) for message in view.inbox],
        "claims": [claim_json(claim) for claim in view.claims],
    }
