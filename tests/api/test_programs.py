"""Any program can be an agent."""

import subprocess
import sys

import pytest

from agentstate import InputError


def test_its_check_refuses_the_input_that_the_states_does(state):
    deep = {}
    for _ in range(5000):
        deep = {"a": deep}
    with state.agent("bot") as me:
        for checker in (state, me):
            with pytest.raises(InputError, match="nested too deeply"):
                checker.check(tool="Write", input=deep)
            with pytest.raises(InputError, match="either a command"):
                checker.check("ls", input={"command": "git push"})


def test_it_is_listed_reads_each_message_once_with_proof_and_ends_with_its_block(box, state):
    earlier = state.publish("Before it started", severity="alert")
    with state.agent("nightly-bot") as me:
        assert [(each["handle"], each["client"]) for each in box.json("agents")] == [
            ("nightly-bot", "python")
        ]
        assert [each.state for each in state.receipts(earlier.id)] == ["pending"]
        state.publish("For it alone", to="@nightly-bot")
        text = me.receive()
        assert "Before it started" in text and "For it alone" in text
        assert me.receive() == ""
        assert [each.state for each in state.receipts(earlier.id)] == ["seen"]
    assert (state.agents(), box.errors()) == ([], [])


def test_a_long_backlog_comes_within_the_budget(state):
    with state.agent("bot") as me:
        for number in range(9):
            state.publish(f"<{number}> " + "x" * 1500)
        texts = list(iter(me.receive, ""))
    assert max(len(text.encode()) for text in texts) <= 4096
    assert ["".join(texts).count(f"<{number}>") for number in range(9)] == [1] * 9


def test_it_meets_the_same_guards_and_its_stops_are_logged(box, state):
    box.write("vault/.block", "")
    state.claim("src/**")
    with state.agent("bot") as me:
        assert me.check("git push").verdict == "allow"
        state.publish("Freeze", hold="git push", to="@bot")
        assert me.check("git push").verdict == "deny"
        assert me.check(tool="Write", input={"file_path": "vault/a"}).verdict == "deny"
        assert me.check("touch src/a.py").verdict == "ask"
    assert [each.caller for each in state.decisions()] == ["@bot"] * 3


def test_it_sends_replies_claims_and_locks_under_its_own_name(box, state):
    other = box.session(inline=True)
    with state.agent("bot") as me:
        question = state.ask("Status?", to="@bot")
        assert question.id in me.receive()
        me.reply(question.id, "done")
        assert [(each.agent.handle, each.text) for each in state.answers(question.id).answers] == [
            ("bot", "done")
        ]
        me.send("Tests are green")
        assert "from agent @bot" in other.batch()
        me.claim("src/**")
        assert "@bot" in other.tool("Write", file_path="src/a").reason
        with me.lock("devdb"):
            assert "@bot" in box.cli("lock", "devdb", "--", "true", check=False).stderr
    assert state.claims() == state.locks() == []


def test_it_ends_with_its_process(box, state):
    code = "import os, agentstate\nwith agentstate.State().agent('bot'): os._exit(0)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert [(each.handle, each.status) for each in state.agents(ended=True)] == [("bot", "ended")]


@pytest.mark.parametrize("name", ["", "!!", None])
def test_a_name_that_makes_no_handle_is_refused(state, name):
    with pytest.raises(InputError), state.agent(name):
        pass
    assert state.agents(ended=True) == []
