"""What the model receives from the real client."""

import re
import threading

import pytest

from tests.e2e.acts import receipts, then
from tests.e2e.model import bash, spawn, usage
from tests.support import wait_for


def test_a_session_starts_with_what_is_live(box, claude, state):
    box.cli("broadcast", "-s", "critical", "Deploy freeze")
    claude.run("hello", main=[bash("echo 1"), "done"])
    assert "SessionStart hook additional context: [agentstate" in claude.model.to()[0].text
    assert claude.model.seen().count("Deploy freeze") == 1
    assert receipts(state, "Deploy freeze") == ["seen"]
    assert box.errors() == []


def test_an_idle_session_reads_it_with_the_next_prompt(claude, state):
    terminal = claude.open(main=["first answer", "second answer", "third answer"])
    terminal.type("one")
    terminal.wait("first answer")
    wait_for(lambda: state.agents()[0].status == "idle")
    assert state.publish("Schema v7 is live").recipients == 1
    for prompt, answer in (("two", "second answer"), ("three", "third answer")):
        terminal.type(prompt)
        terminal.wait(answer)
    assert "UserPromptSubmit hook additional context: [agentstate" in claude.model.to()[1].text
    assert claude.model.seen().count("Schema v7 is live") == 1


def test_a_working_agent_reads_it_mid_turn_and_fast_batches_do_not_repeat_it(claude, state):
    claude.run("go", main=[then(bash("echo 0"), "Mid-turn"), *[bash("echo 1")] * 12, "done"])
    assert [request.text.count("Mid-turn") for request in claude.model.to()] == [0] + [1] * 13
    assert receipts(state, "Mid-turn") == ["seen"]


@pytest.mark.both_modes
def test_a_parent_and_two_parallel_subagents_get_one_copy_each(box, claude, state):
    both_running = threading.Barrier(2, action=lambda: box.cli("broadcast", "For all three"))

    def script():
        return [lambda _: [both_running.wait(30), bash("echo 1")][1], bash("echo 2"), "finished"]

    claude.run("go", main=[[spawn("ONE"), spawn("TWO")], "done"], ONE=script(), TWO=script())
    for route in ("main", "ONE", "TWO"):
        assert claude.model.seen(route).count("For all three") == 1
    assert receipts(state, "For all three") == ["seen"] * 3


def test_a_new_subagent_starts_with_what_is_live(claude, state):
    state.publish("Already live", to="subagents")
    claude.run("go", main=[spawn("ONE"), "done"], ONE=[bash("echo 1"), "finished"])
    assert claude.model.to("ONE")[0].text.count("Already live") == 1
    assert claude.model.seen("ONE").count("Already live") == 1
    assert "Already live" not in claude.model.seen()
    assert receipts(state, "Already live") == ["seen"]


def test_a_30_kb_backlog_drains_whole(claude, state):
    words = [f"w{number:05}é" for number in range(3400)]
    for start, stop in ((0, 1800), *((first, first + 100) for first in range(1800, 3400, 100))):
        state.publish(" ".join(words[start:stop]))
    claude.run("go", main=[*[bash("echo 1")] * 8, "done"])
    assert re.findall(r"w\d{5}é", claude.model.seen()) == words
    assert "persisted-output" not in claude.model.seen()


def test_context_dropped_with_a_blocked_prompt_arrives_later(box, claude, state):
    blocker = "grep -q forbidden || exit 0; until [ -e gate ]; do sleep 0.1; done; exit 2"
    claude.configure(hooks={"UserPromptSubmit": blocker})
    terminal = claude.open(main=["first answer", "second answer"])
    terminal.type("one")
    terminal.wait("first answer")
    wait_for(lambda: state.agents()[0].status == "idle")
    state.publish("Nearly lost")
    terminal.type("forbidden")
    wait_for(lambda: receipts(state, "Nearly lost") == ["sent"])  # A block waits for no other hook.
    box.write("gate", "")
    terminal.wait("blocked by hook")
    wait_for(lambda: receipts(state, "Nearly lost") == ["pending"])
    terminal.dismiss("❯\N{NO-BREAK SPACE}forbidden", "C-u")  # The client put it back in the box.
    terminal.type("two")
    terminal.wait("second answer")
    assert claude.model.seen().count("Nearly lost") == 1
    assert box.sql("SELECT count(*) FROM injections WHERE state = 'dropped'") == [(1,)]


def test_a_prompt_typed_mid_turn_causes_no_repeat(claude, state):
    typed = threading.Event()
    held = [lambda _: [typed.wait(60), bash("echo 1")][1], *[bash("echo 2")] * 5, "all finished"]
    terminal = claude.open(main=held)
    terminal.type("one")
    wait_for(claude.model.to)
    state.publish("While it was busy")
    terminal.type("and another thing")
    wait_for(lambda: receipts(state, "While it was busy") == ["sent"])
    typed.set()
    terminal.wait("all finished")
    assert claude.model.seen().count("While it was busy") == 1
    wait_for(lambda: receipts(state, "While it was busy") == ["seen"])


def test_after_compaction_only_what_still_applies_is_told_again(box, claude, state):
    state.publish("Deploy freeze", severity="critical")
    state.publish("Passing remark")
    full = [bash("echo full"), usage(990_000)]
    claude.run("go", main=[*[bash("echo 1")] * 3, full, "<summary>so far</summary>", "done"])
    assert "so far" in claude.model.seen()
    assert claude.model.seen().count("Deploy freeze") == 1
    assert "Passing remark" not in claude.model.seen()
    assert len(state.agents(ended=True)) == 1


def test_a_subagent_acknowledges_for_itself_and_signs_its_own_message(claude, state):
    state.publish("Deploy freeze", severity="critical")
    script = [
        lambda text: bash("agentstate ack " + re.search(r"End\. \((\w+)", text)[1]),
        bash("agentstate broadcast 'Found the bug'"),
        "finished",
    ]
    claude.run("go", "--allowedTools", "Bash", main=[spawn("ONE", "Explore"), "done"], ONE=script)
    assert receipts(state, "Deploy freeze") == ["seen", "acked"]
    assert re.search(r"from Explore a\w{7} of @project, .*\nFound the bug", claude.model.seen())
    assert "from Explore subagent" not in claude.model.seen("ONE")
