import json
import os

import pytest

from agentstate.clients import gemini as adapter
from agentstate.events import Reply
from tests.clients.recorded import Recorded

LATER = "2999-01-01T00:00:00.000Z"


@pytest.fixture
def gemini(box):
    return Recorded(box, "gemini")


def calling(*calls, status="scheduled"):
    logged = [{"name": name, "args": args, "status": status} for name, args in calls]
    return {"type": "gemini", "timestamp": LATER, "toolCalls": logged}


def said(text):
    return {"type": "user", "content": [{"text": text}]}


@pytest.mark.parametrize(
    ("tool", "name", "parts"),
    [
        ("shell", "Bash", ("exit 3", (), ())),
        ("write_file", "Write", (None, ("n.txt",), ())),
        ("replace", "Edit", (None, ("sub/a.txt",), ())),
        ("read_file", "Read", (None, (), ("nope",))),
        ("invoke_agent", "Agent", (None, (), ())),
        ("mcp", "mcp__my-db__drop_table", (None, (), ())),
    ],
)
def test_tools_go_by_claude_codes_names_even_when_rewritten(gemini, tool, name, parts):
    call = gemini.parse(f"BeforeTool.{tool}").tool
    assert (call.name, (call.command, call.writes, call.reads)) == (name, parts)
    assert adapter.tool_call(call.name, call.input, call.id, os.getcwd()) == call


def test_an_edit_writes_the_file_that_gemini_would_guess(box, gemini):
    def written(path, old="a"):
        edit = {"file_path": path, "old_string": old}
        return gemini.parse("BeforeTool.replace", tool_input=edit).tool.writes

    deep = box.write("x/y/a.txt", "a")
    box.write("z/a.txt", "a")
    box.write("@types/a.txt", "a")
    assert written("y/a.txt") == (str(deep),)
    assert written("y/a.txt", old="") == ("y/a.txt",)
    assert written("z/a.txt") == written("@z/a.txt") == written("@/z/a.txt") == ("z/a.txt",)
    assert written("@types/a.txt") == ("@types/a.txt",)


def test_parallel_subagents_are_told_apart_by_their_logs(gemini):
    def caller(command):
        event = gemini.parse("BeforeTool.shell", tool_input={"command": command})
        return event.agent_id, event.agent_type

    def shell(command):
        return "run_shell_command", {"command": command}

    delegations = []
    for agent_id, kind in (("one", "finder"), ("two", "fixer")):
        log = gemini.transcript.parent / gemini.session_id / f"{agent_id}.jsonl"
        gemini.log(said(f"Task {agent_id}"), calling(shell(f"echo {agent_id}")), to=log)
        delegations.append(("invoke_agent", {"agent_name": kind, "prompt": f"Task {agent_id}"}))
    gemini.log(calling(*delegations, shell("echo main")))
    assert caller("echo one") == ("one", "finder")
    assert caller("echo two") == ("two", "fixer")
    assert caller("echo main") == (None, None)
    gemini.log(calling(*delegations, status="cancelled"))
    assert caller("echo one") == (None, None)


def test_nothing_is_sent_where_gemini_would_discard_it(gemini, state):
    state.publish("Schema v7")
    assert gemini.hook("SessionStart", source="clear").stdout == b""
    assert gemini.hook("BeforeTool.shell").stdout == b""
    assert gemini.hook("AfterTool.failed").stdout == b""
    answer = gemini.hook("AfterTool.shell")
    assert "Schema v7" in answer.context
    assert answer.specific["hookEventName"] == "AfterTool"


def test_dropped_context_is_sent_again_until_the_log_holds_it(gemini, state):
    entry = state.publish("Schema v7")
    assert "Schema v7" in gemini.hook("BeforeAgent").context
    assert gemini.hook("AfterTool.shell").context == ""
    gemini.log(said("go"), calling())
    context = gemini.hook("AfterTool.shell").context
    assert "Schema v7" in context
    gemini.log(said(f"{'an image' * 300_000}<hook_context>{context}</hook_context>"), calling())
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["seen"]


def test_an_ask_is_a_deny_that_keeps_its_reason(gemini):
    reply = Reply(verdict="ask", reason="Pushes to main", updated_input={"command": "ls"})
    output = adapter.render(gemini.parse("BeforeTool.shell"), reply)
    assert output.keys() == {"decision", "reason"}
    assert output["decision"] == "deny"
    assert output["reason"].startswith("Pushes to main\n")


def test_a_start_after_clear_keeps_the_terminal(gemini, state):
    gemini.hook("SessionStart")
    gemini.hook("SessionEnd", reason="clear")
    gemini.hook("SessionStart", source="clear", session_id="after")
    assert [(a.key, a.terminal, a.status) for a in state.agents()] == [
        ("after", gemini.session_id, "idle")
    ]


def test_install_keeps_the_users_settings_and_counts_in_milliseconds(box):
    theirs = {"ui": {"theme": "Dracula"}}
    file = box.write(box.root / "elsewhere" / ".gemini" / "settings.json", theirs)
    env = {"GEMINI_CLI_HOME": str(box.root / "elsewhere")}
    box.cli("install", "--client", "gemini", env=env)
    (group,) = json.loads(file.read_text())["hooks"]["BeforeTool"]
    assert group["hooks"][0]["timeout"] == 30_000
    box.cli("uninstall", "--client", "gemini", env=env)
    assert json.loads(file.read_text()) == theirs


def test_nothing_is_spent_on_the_event_whose_context_gemini_drops(box, state):
    agent = box.session(start=False)
    state.publish("Freeze", severity="critical")
    call = agent.payload("BeforeTool", tool_name="read_file", tool_input={"file_path": "a"})
    box.hook(call, client="gemini", env={"BROADCAST_CRITICAL_ON_PRETOOL": "true"})
    assert box.sql("SELECT state FROM receipts") == [("pending",)]
