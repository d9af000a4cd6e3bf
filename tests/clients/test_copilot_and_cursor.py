"""Copilot and Cursor load Claude Code's settings, and so run its hook."""

import json
import subprocess
from pathlib import Path

import pytest

from agentstate.clients import claude
from tests.clients.recorded import payloads


def from_cursor(box):
    """Not recorded, since Cursor needs an account. They follow its users' published payloads."""
    common = {
        "conversation_id": "c1",
        "session_id": "c1",
        "cursor_version": "3.18.0",
        "workspace_roots": [str(box.project)],
        "transcript_path": None,
    }
    write = {"tool_name": "Write", "tool_input": {"file_path": str(box.project / "a")}, "cwd": ""}
    return [
        {**common, "hook_event_name": "sessionStart", "is_background_agent": False},
        {**common, "hook_event_name": "preToolUse", **write},
    ]


def from_copilot(box):
    recorded = payloads(box, "copilot")
    removal = {"command": "rm a", "detach": False}
    return [*recorded.values(), {**recorded["PreToolUse.Bash"], "tool_input": removal}]


def installed(box, scope):
    """The hook, in a project where it would have much to say to Claude Code."""
    settings = json.loads(Path(box.json("install", "--scope", scope)["settings"]).read_text())
    box.write("a", "")
    box.write(".block", "")
    box.state.publish("Deploy freeze")
    return settings["hooks"]["PreToolUse"][0]["hooks"][0]


def run(box, argv, payload, mark=""):
    data = (mark + json.dumps(payload)).encode()
    done = subprocess.run(argv, input=data, capture_output=True, env=box.env, timeout=120)
    return done.returncode, done.stdout


@pytest.mark.parametrize("scope", ["local", "project"])
def test_they_get_no_answer_and_are_not_taken_for_agents(box, state, scope):
    hook = installed(box, scope)
    argv = [hook["command"], *hook["args"]] if "args" in hook else ["sh", "-c", hook["command"]]
    for payload in from_copilot(box):
        assert run(box, argv, payload) == (0, b"")
    for payload in from_cursor(box):
        assert run(box, argv, payload, mark="\ufeff") == (0, b"")
    assert state.agents(ended=True) == []
    assert box.errors() == []


@pytest.mark.parametrize("scope", ["local", "project"])
def test_copilot_which_ignores_args_never_sees_a_failure(box, scope):
    hook = installed(box, scope)
    for payload in from_copilot(box):
        assert run(box, ["bash", "-c", hook.get("bash", hook["command"])], payload) == (0, b"")


def test_cursor_is_not_blocked_if_it_ignores_args(box):
    """It blocks on exit 2 and on output that is not JSON."""
    hook = installed(box, "user")
    for payload in from_cursor(box):
        status, output = run(box, ["sh", "-c", hook["command"]], payload)
        assert status != 2
        assert output == b""


def test_claude_code_is_still_served_if_it_comes_to_stamp_its_payloads(box, state):
    state.publish("Deploy freeze")
    agent = box.session(env={"CLAUDECODE": "1"}, timestamp="2030-01-01T00:00:00Z")
    assert "Deploy freeze" in agent.everything


def test_copilot_is_ignored_even_when_claude_code_started_it(box, state):
    state.publish("Deploy freeze")
    start = payloads(box, "copilot")["SessionStart"]
    assert box.hook(start, env={"CLAUDECODE": "1"}).stdout == b""
    stop = payloads(box, "copilot")["Stop"]  # It names a transcript, as Claude Code's do.
    assert claude.parse(stop, {"CLAUDECODE": "1", "COPILOT_PROJECT_DIR": "/"}, "/") is None
