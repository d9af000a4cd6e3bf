"""Only the person's own screen shows a whole command."""

import json
from dataclasses import dataclass

import pytest

from agentstate import State
from agentstate.agents.privacy import screened
from agentstate.base.record import Record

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
    for words in ("agents --json", "log", "lock --list", "watch --json"):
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
