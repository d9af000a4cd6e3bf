"""Messages that agents send, through the real command."""

import pytest


@pytest.fixture
def main(box):
    return box.session("11111111-main")


def test_an_agents_message_names_it_stays_in_its_project_and_does_not_come_back(box, main):
    helper, neighbour, stranger = main.subagent("Plan"), box.session(), box.session(cwd=box.home)
    helper.run("broadcast", "--source", "operator", "Found it")
    assert f"from Plan {helper.key[:8]} of @project (operator)" in main.batch()
    assert "Found it" in neighbour.batch()
    assert helper.batch() + stranger.batch() + box.session().everything == ""


def test_two_agents_that_each_say_done_are_two_messages(main):
    helpers = [main.subagent(), main.subagent()]
    for helper in helpers:
        helper.run("broadcast", "done")
    text = main.batch()
    assert text.count("\ndone\n") == 2
    assert all(helper.key[:8] in text for helper in helpers)


def test_when_either_could_have_sent_it_the_sender_is_the_session(box, main):
    first, second = main.subagent(), main.subagent()
    first.tool("Bash", command="agentstate broadcast done")
    second.run("broadcast", "done")
    assert "from an agent of @project" in main.batch()


def test_a_finished_call_is_no_suspect(box, main):
    helper = main.subagent()
    helper.tool("Bash", command="agentstate list")
    helper.batch()
    box.cli("broadcast", "From a script", env={"CLAUDE_CODE_SESSION_ID": main.key})
    assert "from agent @project" in helper.batch()


def test_an_agent_may_answer_none(main):
    main.subagent().run("broadcast", "None.")
    assert "None." in main.batch()


def test_an_agent_cannot_replace_or_retract_what_others_sent(state, main):
    theirs = state.publish("Freeze", key="k")
    main.run("broadcast", "--key", "k", "Thaw")
    refusal = main.run("retract", theirs.id, check=False)
    assert (refusal.returncode, "only its own" in refusal.stderr) == (1, True)
    (own,) = [entry for entry in state.entries() if entry.message == "Thaw"]
    main.run("retract", own.id)
    assert [entry.id for entry in state.entries()] == [theirs.id]
