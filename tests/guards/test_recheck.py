"""Every guard, asked again once a call has been approved."""

import re

import pytest


@pytest.fixture
def agent(box, state):
    return box.session(inline=True)


def step(agent, event, command="git push", **tool_input):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t"}
    if tool_input:
        call.update(tool_name="Write", tool_input=tool_input)
    return agent.event(event, **call)


def test_a_hold_that_came_during_the_wait_denies_and_the_call_is_not_logged_as_run(box, agent):
    assert step(agent, "PreToolUse").verdict is None
    assert step(agent, "BeforeToolRun").output == {}
    box.state.publish("Deploy freeze", hold="git push")
    assert step(agent, "BeforeToolRun", "git status").output == {}
    answer = step(agent, "BeforeToolRun")
    assert answer.verdict == "deny" and "HOLD: Deploy freeze" in answer.reason
    assert (answer.context, box.sql("SELECT state FROM calls")) == ("", [("refused",)])
    assert "Deploy freeze" in agent.batch()
    assert box.sql("SELECT verdict, rules FROM decisions") == [("deny", "HOLD")]
    assert (box.sql("SELECT * FROM history WHERE kind = 'ran'"), box.errors()) == ([], [])


def test_a_hold_on_a_path_stops_an_edit_and_so_does_any_other_guard(box, agent):
    box.state.publish("Schema freeze", hold="path:db/**")
    box.write(".block", {"blocked": ["*.lock"]})
    assert step(agent, "BeforeToolRun", file_path="db/schema.sql").verdict == "deny"
    assert step(agent, "BeforeToolRun", file_path="uv.lock").verdict == "deny"
    assert step(agent, "BeforeToolRun", file_path="app.py").verdict is None


def test_what_the_person_approved_passes_but_not_a_claim_made_meanwhile(box, agent):
    other = box.session(inline=True)
    other.run("claim", "a.py")
    both = "sed -i s/x/y/ a.py b.py"
    assert step(agent, "PreToolUse", both).verdict == "ask"
    assert step(agent, "BeforeToolRun", both).verdict is None
    other.run("claim", "b.py")
    late = step(agent, "BeforeToolRun", both)
    assert late.verdict == "deny" and "b.py" in late.reason and "a.py" not in late.reason


def test_a_users_own_guard_judges_again(box, agent):
    assert step(agent, "PreToolUse").verdict is None
    box.write(box.state_home / "config.toml", '[tools]\ndeny = ["Bash"]\n')
    assert step(agent, "BeforeToolRun").verdict == "deny"


def test_an_allowed_call_passes_its_own_hold_but_not_a_later_one(box, agent):
    box.state.publish("Deploy freeze", hold="git push")
    box.state.allow(re.search(r"agentstate allow (\w+)", step(agent, "PreToolUse").reason)[1])
    assert [step(agent, name).verdict for name in ("PreToolUse", "BeforeToolRun")] == [None, None]
    assert step(agent.subagent(), "BeforeToolRun").verdict == "deny"
    box.state.publish("The remote is moving", hold="git push")
    reason = step(agent, "BeforeToolRun").reason
    assert "The remote is moving" in reason and "Deploy freeze" not in reason


def test_a_hold_that_may_apply_denies_until_the_person_has_been_asked_about_it(box, agent):
    box.state.publish("Deploy freeze", hold="git push")
    late = step(agent, "BeforeToolRun", unsure := "with-vpn git push")
    assert late.verdict == "deny" and "Make it again" in late.reason
    assert step(agent, "PreToolUse", unsure).verdict == "ask"
    assert step(agent, "BeforeToolRun", unsure).verdict is None


def test_holds_that_are_switched_off_stay_off(box):
    box.state.publish("Deploy freeze", hold="git push")
    agent = box.session(inline=True, env={"AGENTSTATE_GUARD_HOLDS": "0"})
    assert step(agent, "BeforeToolRun").output == {}
