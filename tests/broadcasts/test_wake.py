from pathlib import Path

import pytest

from agentstate.broadcasts.wake import MAX_WAKES


@pytest.fixture
def sleeper(box, clock):
    agent = box.session(inline=True, start=False, env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    (agent.bell,) = agent.event("SessionStart", source="startup").specific["watchPaths"]
    agent.is_nudged = lambda: agent.event("FileChanged", file_path=agent.bell).returncode == 2
    return agent


def test_only_a_session_with_the_entry_pending_is_rung_and_only_once(state, sleeper):
    state.publish("Quiet")
    state.publish("For others", to="subagents", wake=True)
    assert (Path(sleeper.bell).read_text(), sleeper.is_nudged()) == ("", False)
    entry = state.publish("Loud", wake=True)
    assert Path(sleeper.bell).read_text() == entry.id
    assert sleeper.event("FileChanged", file_path="/another/file").returncode == 0
    assert [sleeper.is_nudged(), sleeper.is_nudged()] == [True, False]
    assert "Loud" in sleeper.prompt()


def test_a_session_that_has_read_it_meanwhile_is_not_nudged(state, sleeper):
    state.publish("Loud", wake=True)
    sleeper.batch()
    assert not sleeper.is_nudged()


def test_two_agents_cannot_wake_each_other_for_ever(box, state, sleeper, clock, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", box.session(inline=True).key)
    nudges = []
    for number in range(MAX_WAKES + 3):
        clock.tick(240)
        state.publish(f"Ping {number}", wake=True)
        nudges.append(sleeper.is_nudged())
    assert nudges == [True] * MAX_WAKES + [False] * 3
    monkeypatch.delenv("CLAUDE_CODE_SESSION_ID")
    state.publish("From the operator", wake=True)
    assert sleeper.is_nudged()


def test_the_bell_outlasts_a_cd_and_goes_with_the_session(sleeper):
    assert sleeper.event("CwdChanged").specific["watchPaths"] == [sleeper.bell]
    sleeper.end()
    assert not Path(sleeper.bell).exists()


def test_the_publisher_is_told_who_cannot_be_woken(box):
    box.session("headless", env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    box.session("attended", env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    assert "cannot wake main agent headless:" in box.cli("broadcast", "--wake", "x").stderr
