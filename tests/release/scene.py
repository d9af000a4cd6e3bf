"""A home in which every feature has been used, so that every table has rows."""

import json
import time
import uuid
from dataclasses import dataclass

from agentstate.journal import warnings
from agentstate.relay import outbox, peers
from tests.relay.wire import Node
from tests.release.building import run

FREEZE = "Deploy freeze: 凍結, until it's lifted"
_CONFIG = """
[[handlers]]
name = "broken"
kind = "observer"
events = ["Stop"]
run = ["false"]

[[locks]]
name = "devdb"
commands = ["make migrate"]
"""


@dataclass
class Scene:
    home: Node
    freeze: str
    """The id of a broadcast with a hold and no end. `reader` has seen it, and `late` has not."""
    token: str
    question: str
    answer: str


def play(wire):
    home, peer = wire.node("here"), wire.node("there")
    home.write(home.state_home / "config.toml", _CONFIG)
    home.write(home.state_home / "brain-feed" / "note.md", "---\nttl: never\n---\nA note")
    home.write(".agentstate.toml", '[[after_edit]]\nrun = ["true"]')
    home.write("notes.txt", "committed")
    home.write(home.home / ".gitconfig", "[user]\nname = t\nemail = t@example.invalid\n")
    _shell(home, "git init -qb main && git add -A && git commit -qm first")
    home.cli("install")
    home.cli("trust", "--yes")
    home.cli("channel", "subscribe", "ops")
    home.team("crew", "lead", {"alice": {}})
    reader, _ = home.agent(session_id="reader"), home.agent(session_id="late")
    home.cli("team", "register", "alice@crew", env={"CLAUDE_CODE_SESSION_ID": "late"})
    reader.subagent("Explore", "ahelper")
    peer.agent(session_id="remote")
    foreign = peer.state.publish("From another machine", ttl="never")
    freeze = home.state.publish(FREEZE, severity="critical", hold="git push")
    home.state.retract(home.state.publish("Withdrawn", channel="ops").id)
    home.receive(peer.beat())
    home.report()
    wire.sync()
    token = reader.prompt().split()[-1]
    for _ in range(3):
        reader.stop()
    reader.tool("Bash", command="git push")
    reader.run("claim", "src/**", "--reason", "Refactoring")
    home.state.allow()
    question = home.state.ask("Status?", to="session:reader")
    answer = json.loads(reader.run("reply", question.id, "Nearly done", "--json").stdout)
    _share_a_checkout(home)
    _work_on_a_branch(home)
    server = {"tool_name": "Bash", "tool_input": {"command": "make serve"}, "tool_use_id": "t1"}
    reader.event("PreToolUse", **server)
    reader.event("PostToolUse", **server, tool_response={"backgroundTaskId": "b1"})
    peers._request(home.store, foreign.id, time.time())
    home.store.execute("INSERT INTO replayed VALUES ('0')")  # Its rows last only for a moment.
    warnings.add(home.store, "late", "A file was too large to keep", time.time())
    outbox.queue_everything(home.store, time.time())
    return Scene(home, freeze.id, token, question.id, answer["id"])


def _share_a_checkout(home):
    ann, ben = home.agent(session_id="ann"), home.agent(session_id="ben")
    for command in ("git stash", "git checkout -- notes.txt"):
        _write(ann, "notes.txt")
        ann.tool("Bash", command=command)
        _shell(home, command)
        ann.batch()
    for agent in (ann, ben):
        _write(agent, "notes.txt")
    ann.tool("Bash", command="make migrate")


def _work_on_a_branch(home):
    """An agent in a second worktree hears of a conflict, and then waits at a prompt."""
    _shell(home, "git worktree add -q ../topic")
    cat = home.agent(session_id="cat", cwd=home.home / "topic")
    _write(cat, home.home / "topic" / "notes.txt")
    home.cli("branches")
    cat.batch()
    call = {"tool_name": "Bash", "tool_input": {"command": "make docs"}}
    cat.event("PreToolUse", **call, tool_use_id="t2")
    cat.event("PermissionRequest", **call)


def _write(agent, name):
    path = str(agent.box.project / name)
    call = {
        "tool_name": "Write",
        "tool_input": {"file_path": path},
        "tool_use_id": uuid.uuid4().hex,
    }
    agent.event("PreToolUse", **call)
    agent.box.write(path, call["tool_use_id"])
    agent.event("PostToolBatch", tool_calls=[{**call, "tool_response": "File created"}])


def _shell(home, command):
    run("sh", "-ec", command, cwd=home.project, env=home.env)
