"""The real client, calling the real MCP server."""

import re

import pytest

from tests.e2e.model import spawn, tool
from tests.support import wait_for

ALLOWED = ("--allowedTools", "mcp__agentstate")


def use(name, /, **arguments):
    return tool(f"mcp__agentstate__{name}", **arguments)


def test_a_subagent_uses_every_tool_as_itself(box, bare_claude, state):
    box.cli("install", "--mcp")
    freeze = state.publish("Deploy freeze", severity="critical")

    def publish_then_look(_):
        box.cli("broadcast", "Schema v7 is live")
        return use("inbox")

    script = [
        lambda text: use("acknowledge", token=re.search(r"End\. \((\w+)", text)[1]),
        publish_then_look,
        use("claim", patterns=["src/auth"], reason="OAuth"),
        use("who"),
        use("show", id=freeze.id),
        use("send", message="Found the bug"),
        use("release"),
        "finished",
    ]
    bare_claude.run("go", *ALLOWED, main=[spawn("ONE"), "done"], ONE=script)

    receipts = {receipt.agent.kind: receipt.state for receipt in state.receipts(freeze.id)}
    assert receipts == {"main": "seen", "subagent": "acked"}
    seen = bare_claude.model.seen("ONE")
    assert "1 unread message follows this result." in seen
    assert seen.count("Schema v7 is live") == 1
    assert re.search(r"general-purpose a\w{7} of @\w+, this is you, working", seen)
    assert re.search(r"src/auth/\*\* is claimed by general-purpose a", seen)
    assert "Released src/auth/**." in seen
    assert re.search(r"from general-purpose a.*\nFound the bug", bare_claude.model.seen())
    assert box.errors() == []


@pytest.mark.parametrize("scope", ["project", "local"])
def test_the_client_finds_the_server_in_each_scope(box, bare_claude, scope):
    box.write("mcp.py", "raise SystemExit('the project stood in for a library')")
    box.cli("install", "--mcp", "--scope", scope)
    bare_claude.run("go", *ALLOWED, main=[use("who"), "done"])
    assert "this is you" in bare_claude.model.seen()


def test_after_clear_the_caller_is_the_new_session(box, bare_claude, state):
    box.cli("install", "--mcp")
    terminal = bare_claude.open(*ALLOWED)
    (before,) = wait_for(state.agents)
    terminal.type("/mcp")
    terminal.dismiss(" tools")
    terminal.type("/clear")
    (after,) = wait_for(lambda: [agent for agent in state.agents() if agent.key != before.key])
    bare_claude.model.scripts["main"] = [use("claim", patterns=["src"]), "all claimed"]
    terminal.type("go")
    terminal.wait("all claimed")
    assert box.sql("SELECT session_id FROM claims") == [(after.session_id,)]
