"""Only the person's own screen shows a whole command."""

import json
from dataclasses import dataclass

import pytest

from agentstate import State
from agentstate.agents.privacy import screened
from agentstate.api.tool_calls import ToolCallState
from agentstate.base.record import Record
from tests.support import wait_for

SECRET = "swordfish"
COMMAND = f"aws configure set key {SECRET}"


@pytest.fixture
def scene(box, state):
    """An agent that was denied a command with a secret, allowed it, and is now running it."""
    agent = box.session(inline=True)
    freeze = state.publish("Freeze", severity="critical", hold="aws configure")
    assert agent.tool("Bash", command=COMMAND).verdict == "deny"
    state.allow()
    assert agent.tool("Bash", command=COMMAND).verdict is None
    with state.lock("db", command=COMMAND):
        yield freeze


def everything(state, freeze):
    listings = (state.agents, state.decisions, state.log, state.locks, state.snapshot)
    return [repr(listing()) for listing in listings] + [repr(state.held_calls(freeze.id))]


def test_the_person_sees_it_all_and_another_agent_only_outlines(box, state, scene, monkeypatch):
    assert all(SECRET in shown for shown in everything(state, scene))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", box.session(inline=True).key)
    with State() as theirs:
        for shown in everything(theirs, scene):
            assert SECRET not in shown and "aws configure set …" in shown


def test_no_command_of_an_agents_prints_it(box, scene):
    other = box.session(inline=True)
    for words in ("agents --json", "log", "lock --list", "watch --json", "lock db -- true"):
        done = other.run(*words.split(), check=False)
        assert SECRET not in done.stdout + done.stderr
        assert "aws configure set" in done.stdout + done.stderr


def test_an_export_has_outlines_only(state, scene):
    export = "".join(state.export())
    assert SECRET not in export
    (decision,) = json.loads(export)["tables"]["verdicts"]
    assert decision["call"] == "aws configure set …"


def test_a_new_kind_of_result_is_covered_by_the_names_of_its_fields():
    class Loss(Record):
        command: str
        path: str

    @dataclass(frozen=True)
    class Report:
        losses: dict[str, tuple[Loss, ...]]

    report = Report({"today": (Loss(COMMAND, "a.py"),)})
    assert screened([report], None) == [Report({"today": (Loss("aws configure set …", "a.py"),)})]
    assert report.losses["today"][0].command == COMMAND


def test_a_log_line_that_was_cut_short_is_not_mistaken_for_its_rules():
    line = {"kind": "denied", "summary": f"Bash: login ({SECRET} and mo…"}
    assert SECRET not in screened(line, None)["summary"]


def test_the_notify_command_gets_neither_values_nor_the_prompt(box):
    told = box.root / "told"
    box.write(box.state_home / "config.toml", f'[notify]\ncommand = "cat > part; mv part {told}"')
    agent = box.session(inline=True)
    agent.event("UserPromptSubmit", prompt=f"Log in with {SECRET}")
    agent.event("PermissionRequest", tool_name="Bash", tool_input={"command": COMMAND})
    wait_for(told.exists)
    assert SECRET not in told.read_text()
    assert json.loads(told.read_text())["doing"] == "Bash: aws configure set …"


def test_a_denial_names_a_locks_holder_without_its_values(box, state):
    box.write(box.state_home / "config.toml", '[[locks]]\nname = "db"\ncommands = ["aws"]')
    assert box.session(inline=True).tool("Bash", command=COMMAND).verdict is None
    reason = box.session(inline=True).tool("Bash", command="aws s3 ls").reason
    assert "aws configure set …" in reason and SECRET not in reason


def test_a_task_ends_with_its_session(box):
    agent = box.session(inline=True)
    agent.event("UserPromptSubmit", prompt=f"Log in with {SECRET}")
    agent.end()
    assert box.sql("SELECT task FROM conversations") == [(None,)]


def test_with_activity_off_no_table_keeps_a_command(box):
    box.write(box.state_home / ".env", "AGENTSTATE_ACTIVITY=false")
    box.write(box.state_home / "config.toml", '[[locks]]\nname = "db"\ncommands = ["aws"]')
    agent = box.session(inline=True)
    agent.event("UserPromptSubmit", prompt=f"Log in with {SECRET}")
    agent.tool("Bash", command=f"agentstate lock other -- login {SECRET}")
    agent.batch()
    with State() as quiet:
        quiet.publish("Freeze", hold="aws configure")
        assert agent.tool("Bash", command=COMMAND).verdict == "deny"
        assert agent.tool("Bash", command=f"agentstate allow {SECRET}").verdict == "deny"
        quiet.allow()
        assert agent.tool("Bash", command=COMMAND).verdict is None
        with quiet.lock("other", command=COMMAND):
            tables = box.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
            kept = {name: repr(box.sql(f"SELECT * FROM {name}")) for (name,) in tables}
    assert [name for name, rows in kept.items() if SECRET in rows] == []


def test_an_mcp_call_is_never_the_person(scene):
    with ToolCallState(None) as theirs:
        assert SECRET not in "".join(everything(theirs, scene))
