"""A home in which every feature has been used, so that every table has rows."""

import time
from dataclasses import dataclass

from agentstate.relay import outbox
from tests.relay.wire import Node

FREEZE = "Deploy freeze: 凍結, until it's lifted"
_CONFIG = """
[[handlers]]
name = "broken"
kind = "observer"
events = ["Stop"]
run = ["false"]
"""


@dataclass
class Scene:
    home: Node
    freeze: str
    """The id of an entry with a hold and no end. `reader` has seen it, and `late` has not."""
    token: str


def play(wire):
    home, peer = wire.node("here"), wire.node("there")
    home.write(home.state_home / "config.toml", _CONFIG)
    home.write(home.state_home / "brain-feed" / "note.md", "---\nttl: never\n---\nA note")
    home.write(".agentstate.toml", '[[after_edit]]\nrun = ["true"]')
    home.cli("install")
    home.cli("trust", "--yes")
    home.cli("channel", "subscribe", "ops")
    home.team("crew", "lead", {"alice": {}})
    reader, _ = home.agent(session_id="reader"), home.agent(session_id="late")
    home.cli("team", "register", "alice@crew", env={"CLAUDE_CODE_SESSION_ID": "late"})
    reader.subagent("Explore", "ahelper")
    peer.agent(session_id="remote")
    peer.state.publish("From another machine", ttl="never")
    freeze = home.state.publish(FREEZE, severity="critical", hold="git push")
    home.state.retract(home.state.publish("Withdrawn", channel="ops").id)
    home.receive(peer.beat())
    wire.sync()
    token = reader.prompt().split()[-1]
    for _ in range(3):
        reader.stop()
    reader.tool("Bash", command="git push")
    reader.run("claim", "src/**", "--reason", "Refactoring")
    outbox.queue_everything(home.store, time.time())
    return Scene(home, freeze.id, token)
