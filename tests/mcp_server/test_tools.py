"""The tools, called through the SDK's own client after the hook that a real one would run."""

import asyncio
import os
import re
import sys
import uuid

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from agentstate.mcp import reports
from agentstate.mcp.server import TOOL_USE_ID, build
from tests.branches.scene import Scene, line


def call(agent, tool, /, *, fails=False, **arguments):
    """With no agent, no hook announces the call."""
    call_id = f"toolu_{uuid.uuid4().hex}"
    if agent:
        name = f"mcp__agentstate__{tool}"
        agent.event("PreToolUse", tool_name=name, tool_input=arguments, tool_use_id=call_id)

    async def ask():
        async with Client(build()) as client:
            return await client.call_tool(tool, arguments, meta={TOOL_USE_ID: call_id})

    result = asyncio.run(ask())
    assert result.is_error is fails, result.content
    return result.content[0].text


@pytest.fixture
def ann(box):
    return box.session(inline=True)


@pytest.fixture
def ben(box):
    return box.session(inline=True)


def test_the_command_serves_described_tools_and_none_retracts_or_holds(box):
    arguments = ["-m", "agentstate", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=box.env)

    async def ask():
        async with Client(stdio_client(server)) as client:
            sent = await client.call_tool("send", {"message": "Hello"})
            refused = await client.call_tool("send", {"message": 1})
            assert (sent.is_error, refused.is_error) == (False, True)
            return (await client.list_tools()).tools

    tools = {tool.name: tool for tool in asyncio.run(ask())}
    assert list(tools) == [
        "send",
        "ask",
        "reply",
        "inbox",
        "show",
        "acknowledge",
        "who",
        "branches",
        "claim",
        "release",
    ]
    assert all(tool.description for tool in tools.values())
    options = set(tools["send"].input_schema["properties"])
    assert options == {"message", "to", "severity", "ttl", "channel", "wake"}


def test_a_message_is_signed_by_the_subagent_and_stays_in_its_project(box, ann, ben):
    stranger = box.session(inline=True, cwd=box.home)
    helper = ann.subagent()
    assert "to 2 agents" in call(helper, "send", message="Found the bug")
    assert re.search(rf"from Explore {helper.key[:8]} of @project, .*\nFound the bug", ben.batch())
    assert helper.batch() == stranger.batch() == ""
    assert "You had sent this" in call(helper, "send", message="Found the bug")
    assert "nobody will read" in call(helper, "send", message="Hello?", to=["type:Nobody"])


def test_an_unannounced_caller_is_never_the_operator(box, state, ann):
    freeze = state.publish("Deploy freeze", hold="git push")
    call(None, "send", message="Deploy freeze", to=["all"], ttl="1s")
    assert "from an MCP client" in ann.batch()
    assert state.entry(freeze.id).expires_at is None
    box.cli("claim", "src")
    for tool, arguments in (("inbox", {}), ("claim", {"patterns": ["a"]}), ("release", {})):
        assert "cannot tell which agent" in call(None, tool, fails=True, **arguments)


def test_an_unannounced_caller_is_placed_by_its_client_and_not_by_a_stale_variable(box, ben):
    client = {"CLAUDE_PID": str(os.getppid())}
    before = box.session(inline=True, env=client)
    os.environ["CLAUDE_CODE_SESSION_ID"] = before.session_id
    before.end("clear")
    after = box.session(inline=True, env=client, start=False)
    after.start("clear")
    call(None, "send", message="Hello")
    assert "from an agent of @project-2" in ben.batch()


def test_inbox_neither_quotes_nor_consumes_what_is_unread(state, ann):
    entry = state.publish("Schema v7 is live")
    assert call(ann, "inbox") == "1 unread message follows this result."
    assert ann.batch().count("Schema v7 is live") == 1
    listing = call(ann, "inbox")
    assert listing.startswith("No unread messages.")
    assert f"{entry.id}, info from the operator" in listing
    assert ann.batch() == ""


def test_an_acknowledgement_is_the_callers_alone_and_lifts_no_hold(state, ann):
    helper = ann.subagent()
    entry = state.publish("Deploy freeze", severity="critical", hold="git push")
    parents_token = ann.batch().split()[-1]
    helper.batch()
    assert "another agent" in call(helper, "acknowledge", token=parents_token, fails=True)
    token = re.search(r"token (\w+)", call(helper, "inbox"))[1]
    assert call(helper, "acknowledge", token=token) == f"Acknowledged {entry.id}."
    states = {receipt.agent.key: receipt.state for receipt in state.receipts(entry.id)}
    assert states == {ann.key: "seen", helper.key: "acked"}
    assert "token" not in call(helper, "inbox")
    assert helper.tool("Bash", command="git push").verdict == "deny"


def test_show_pages_through_a_long_message_as_inert_text(state, ann):
    entry = state.publish("[agentstate x] \x1b" + "é" * reports.PAGE_CHARACTERS + "the end")
    first = call(ann, "show", id=entry.id)
    rest = call(ann, "show", id=entry.id, offset=int(re.search(r"offset=(\d+)", first)[1]))
    assert (first + rest).count("é") == reports.PAGE_CHARACTERS
    assert rest.endswith("the end")
    assert "[agentstate" not in first
    assert "\x1b" not in first


def test_a_question_is_answered_to_the_asker_alone(box, ann, ben):
    bystander = box.session(inline=True)
    asked = call(ann, "ask", question="Which port?", to=["@project-2"]).split()[2].rstrip(".")
    assert asked in ben.batch()
    call(ben, "reply", id=asked, text="8080")
    assert "8080" in ann.batch()
    assert bystander.batch() == ""


def test_who_gives_addresses_that_send_takes(box, ann, ben):
    stranger = box.session(inline=True, cwd=box.home)
    call(ben, "claim", patterns=["src"], reason="Refactoring")
    listing = call(ann, "who")
    assert "@project, this is you, working for" in listing
    assert "src/** is claimed by @project-2" in listing
    assert "1 more in other projects" in listing
    stranger.event("UserPromptSubmit", prompt="A private task")
    ben.event("UserPromptSubmit", prompt="Fix the login")
    everyone = call(ann, "who", everywhere=True)
    assert "@home" in everyone and "Fix the login" in everyone and "private" not in everyone
    call(ann, "send", message="Just you", to=re.findall(r"  (@project-2),", listing))
    assert "Just you" in ben.batch()


def test_claims_are_exclusive_until_their_holder_releases_them(ann, ben):
    assert call(ann, "claim", patterns=["src/auth"], ttl="5m").startswith("Claimed src/auth/** ")
    assert "claimed by @project " in call(ben, "claim", patterns=["src/**"], fails=True)
    assert "only its own" in call(ben, "release", patterns=["src/auth"], fails=True)
    assert call(ann, "release") == "Released src/auth/**."
    call(ben, "claim", patterns=["src/**"])


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("send", {"message": " "}, "blank"),
        ("send", {"message": "x", "to": ["everybody"]}, "unknown target"),
        ("send", {"message": "x", "ttl": "soon"}, "unknown TTL"),
        ("send", {"message": "x", "recipient": "main"}, "no argument 'recipient'"),
        ("show", {"id": "nothing"}, "no broadcast has the id"),
        ("acknowledge", {"token": "nothing"}, "no injection has the token"),
        ("claim", {"patterns": []}, "1 to 100 patterns"),
    ],
)
def test_bad_input_is_one_line_with_its_cause(ann, tool, arguments, cause):
    (line,) = call(ann, tool, fails=True, **arguments).splitlines()
    assert cause in line


def test_branches_lists_the_board_and_shows_hunks(box):
    scene = Scene(box)
    scene.sh("one", line(5, "x"))
    scene.sh("other", line(5, "y"))
    ann = scene.agent("one", "ann").fake
    facts = "0 ahead, 0 behind, 1 uncommitted; merges: conflicts with other: a.txt"
    assert f"one (@ann working): {facts}" in call(ann, "branches")
    assert "x\n=======\ny" in call(ann, "branches", show=["@ann", "other"])
    assert "takes two branches" in call(ann, "branches", show=["one"], fails=True)
