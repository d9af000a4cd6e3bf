from pathlib import Path

import pytest

from agentstate.broadcasts.wake import MAX_WAKES


@pytest.fixture
def sleeper(box, clock):
    agent = box.session(inline=True, start=False, env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    (agent.wake_file,) = agent.event("SessionStart", source="startup").specific["watchPaths"]
    agent.is_nudged = lambda: agent.event("FileChanged", file_path=agent.wake_file).returncode == 2
    return agent


def test_only_a_session_with_the_broadcast_pending_is_woken_and_only_once(state, sleeper):
    state.publish("Quiet")
    state.publish("For others", to="subagents", wake=True)
    assert (Path(sleeper.wake_file).read_text(), sleeper.is_nudged()) == ("", False)
    entry = state.publish("Loud", wake=True)
    assert Path(sleeper.wake_file).read_text() == entry.id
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


def test_the_wake_file_outlasts_a_cd_and_goes_with_the_session(sleeper):
    assert sleeper.event("CwdChanged").specific["watchPaths"] == [sleeper.wake_file]
    sleeper.end()
    assert not Path(sleeper.wake_file).exists()


def test_the_publisher_is_told_who_cannot_be_woken(box):
    box.session("headless", env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    box.session("attended", env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    assert "cannot wake @project:" in box.cli("broadcast", "--wake", "x").stderr


def test_a_wake_up_whose_message_was_retracted_starts_no_turn(state, sleepers):
    agent = sleepers("a")
    state.retract(state.publish("Before the nudge", wake=True).id)
    assert agent.nudge() == ""
    late = state.publish("After the nudge", wake=True)
    nudge = agent.nudge()
    state.retract(late.id)
    assert agent.resume(nudge).output["decision"] == "block"
    assert [each.status for each in state.agents()] == ["idle"]
    assert "decision" not in agent.event("UserPromptSubmit", prompt=f"What is: {nudge}").output


def test_after_clear_the_old_wake_file_goes_only_once_the_new_session_is_known(box, sleeper):
    sleeper.end("clear")
    assert Path(sleeper.wake_file).exists()
    box.session(inline=True, start=False, env=sleeper.env).start("clear")
    assert not Path(sleeper.wake_file).exists()
