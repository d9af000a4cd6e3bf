import os
import signal
import sqlite3
from contextlib import closing

import pytest

from agentstate.base.errors import StoreError
from agentstate.clients import logs
from agentstate.delivery import injections
from agentstate.store.connection import Store
from tests.support import wait_for
from tests.support.sandbox import full_pipe

ASSISTANT = ("assistant", {})
PROMPT = ("user", {"message": {"content": "hi"}})
TOOL_RESULT = ("user", {"toolUseResult": {}})
META = ("user", {"isMeta": True})
QUEUED = ("attachment", {"attachment": {"type": "queued_command"}})
BLOCKED = ("system", {"preventContinuation": True})
EARLIER = ("assistant", {"at": 1.0})


@pytest.mark.parametrize(
    ("event", "lines", "expected"),
    [
        ("batch", [], "sent"),
        ("batch", [EARLIER, TOOL_RESULT, BLOCKED], "sent"),
        ("batch", [ASSISTANT], "pending"),
        ("prompt", [ASSISTANT], "sent"),
        ("prompt", [TOOL_RESULT, META, ASSISTANT], "sent"),
        ("prompt", [ASSISTANT, PROMPT], "sent"),
        ("prompt", [PROMPT, ASSISTANT], "pending"),
        ("prompt", [QUEUED, ASSISTANT], "pending"),
        ("prompt", [BLOCKED], "pending"),
    ],
)
def test_only_a_later_turn_proves_a_drop(state, agent, states, event, lines, expected):
    entry = state.publish("x")
    text = getattr(agent, event)(accepted=False)
    agent.log("attachment", attachment={"type": "hook_success", "stdout": text})
    for kind, fields in lines:
        agent.log(kind, **fields)
    assert states(entry) == [expected]


def test_the_token_outweighs_a_turn_and_half_a_line_is_no_evidence(state, agent, states):
    entry = state.publish("x")
    text = agent.batch(accepted=False)
    agent.log("assistant")
    whole = agent.transcript.read_bytes()
    agent.transcript.write_bytes(whole[:-1])
    assert states(entry) == ["sent"]
    agent.transcript.write_bytes(b"\xff not json\n[]\n" + whole)
    agent.log("attachment", attachment={"type": "hook_additional_context", "content": [text]})
    assert states(entry) == ["seen"]


def test_what_is_dropped_is_sent_again_and_after_three_sends_is_lost(state, agent, states):
    entry = state.publish("Unlucky")
    for _ in range(3):
        assert "Unlucky" in agent.batch(accepted=False)
        agent.log("assistant")
    assert (agent.batch(), states(entry)) == ("", ["lost"])


def test_only_the_dropped_part_is_sent_again(state, agent, states):
    entry = state.publish(" ".join(f"w{number:04}" for number in range(1500)))
    dropped = agent.batch(accepted=False)
    agent.batch(), agent.batch()
    agent.log("assistant")
    assert agent.batch().split("\n")[1] == dropped.split("\n")[1]
    assert (agent.batch(), states(entry)) == ("", ["seen"])


def test_claims_that_were_never_printed_are_not_counted_as_sends(box, state, agent, clock):
    state.publish("Stubborn")
    for _ in range(5):
        assert box.inline_hook(agent.payload("PostToolBatch"), printed=False).context
        assert agent.batch() == ""
        clock.tick(6)
    assert "Stubborn" in agent.batch()


def test_a_hook_killed_between_claim_and_print_loses_nothing(box, state, states):
    agent = box.session()
    entry = state.publish("Survivor")
    unread, stdout = full_pipe()
    process = box.spawn_hook(stdout=stdout)
    box.feed(process, agent.payload("PostToolBatch"))
    wait_for(lambda: box.sql("SELECT state FROM receipts") == [("claimed",)])
    process.send_signal(signal.SIGKILL)
    process.communicate()
    os.close(unread), os.close(stdout)
    assert "Survivor" in wait_for(agent.batch)
    assert (agent.batch(), states(entry)) == ("", ["seen"])


def test_a_print_that_the_database_would_not_record_is_not_repeated(box, state, agent, clock):
    state.publish("Once")
    box.inline_hook(agent.payload("PostToolBatch"), printed=False)
    ((token,),) = box.sql("SELECT token FROM injections")
    with closing(sqlite3.connect(box.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        with closing(Store(str(box.state_home), for_hook=True)) as store, pytest.raises(StoreError):
            injections.mark_sent(store, token)
    clock.tick(6)
    assert agent.batch() == ""
    assert box.sql("SELECT state FROM deliveries") == [("sent",)]
    assert not list(box.state_home.glob("*.sent"))


@pytest.mark.parametrize("regrown", [0, 40])
@pytest.mark.parametrize("proof_survives", [True, False])
def test_a_transcript_that_shrinks_causes_no_second_copy(
    state, agent, states, regrown, proof_survives
):
    for number in range(20):
        agent.log("user", toolUseResult={}, text=f"old {number}")
    entry = state.publish("Once")
    agent.batch()
    last = agent.transcript.read_text().splitlines(keepends=True)[-1]
    agent.transcript.write_text(last if proof_survives else "")
    for _ in range(regrown):
        agent.log("user", toolUseResult={}, text="newer")
    agent.log("assistant")
    assert agent.batch() + agent.batch() == ""
    assert states(entry) == ["seen" if proof_survives else "sent"]


def test_a_long_transcript_is_read_once_for_all_open_injections(state, agent, states, monkeypatch):
    sent, read, real = [], [], logs.lines_from
    for number in range(6):
        sent.append(state.publish(f"Message {number}"))
        agent.prompt(accepted=False)
    agent.log("user", message={"content": "hi"})
    for _ in range(300):
        agent.log("user", toolUseResult={}, text="x" * 1000)

    def counting(*arguments):
        for line in real(*arguments):
            read.append(line)
            yield line

    monkeypatch.setattr(logs, "lines_from", counting)
    for _ in range(3):
        agent.batch()
    assert len(read) == 301
    agent.log("assistant")
    assert [states(each) for each in sent] == [["pending"]] * 6
