import sys

import click

from agentstate.api.desk import Desk
from agentstate.base.errors import InputError
from agentstate.cli._output import agent_json, entry_json, print_json
from agentstate.cli.claim import claim_json
from agentstate.watch import snapshot
from agentstate.watch.snapshot import Reach, Snapshot


@click.command("watch")
@click.option("--json", "as_json", is_flag=True, help="Print what it would show, once, as JSON.")
def command(as_json: bool) -> int:
    """Watch agents, broadcasts, receipts and stopped calls, live.

    Keys: p publishes, r retracts, enter opens a line, tab changes panel, q quits.

    \b
    Examples:
      agentstate watch
      agentstate watch --json
    """
    if not as_json and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("watch needs a terminal: in a script, use `agentstate watch --json`")
    with Desk() as desk:
        if as_json:
            desk.reap()
            desk.confirm()
            print_json(_as_json(snapshot.take(desk.store, None)))
            return 0
        desk.store.open()  # fail in one line, before the screen is taken over.
    from agentstate.watch.app import Watch

    app = Watch(desk.settings)
    app.run()
    return app.return_code or 0


def _as_json(view: Snapshot) -> dict[str, object]:
    return {
        "agents": [
            {**agent_json(agent), "unread": view.unread.get(agent.key, 0)} for agent in view.agents
        ],
        "broadcasts": [
            {**entry_json(entry), "receipts": vars(view.reach.get(entry.id, Reach()))}
            for entry in view.entries
        ],
        "decisions": [decision.facts for decision in view.decisions],
        "claims": [claim_json(claim) for claim in view.claims],
    }
