"""Other machines' agents and receipts, and what follows when a machine falls silent."""

import time

import pytest
from freezegun import freeze_time

from agentstate import InputError
from agentstate.base.times import DAY, iso
from agentstate.relay import membership, outbox, peers, status
from tests.relay.wire import altered


def running_after_check(node, after=0):
    membership.follow_heartbeats(node.store, node.settings, time.time() + after)
    return [(agent.host, agent.status) for agent in node.state.agents()]


def test_agents_shows_the_fleet(wire):
    a, b = wire.node("a"), wire.node("b")
    main = b.agent()
    helper = main.subagent("Explore")
    wire.sync()
    assert a.state.agents() == [agent.replace(host="b", task=None) for agent in b.state.agents()]
    assert a.state.agents()[0].handle and a.state.agents()[0].worktree
    assert "@project/b" in a.cli("agents").stdout
    helper.stop()
    wire.sync()
    assert [agent.key for agent in a.state.agents()] == [main.key]


def test_a_receipt_moves_with_its_agent_and_every_machine_sees_it(wire):
    a, b, c = (wire.node(name) for name in "abc")
    agent = b.agent()
    wire.sync()
    entry = a.state.publish("freeze", severity="critical")
    published = a.send()
    assert a.states(entry) == {agent.key: "pending"}
    b.receive(published), c.receive(published)
    token = agent.prompt().split()[-1]
    wire.sync()
    assert a.states(entry) == c.states(entry) == {agent.key: "sent"}
    b.state.ack(token)
    wire.sync()
    assert a.states(entry) == c.states(entry) == {agent.key: "acked"}


def test_a_receipt_is_taken_back_when_the_entry_is_no_longer_for_that_agent(wire):
    a, b = wire.node("a"), wire.node("b")
    agent = b.agent()
    b.cli("channel", "subscribe", "ops")
    entry = a.state.publish("news", channel="ops")
    wire.sync()
    assert a.states(entry) == {agent.key: "pending"}
    b.cli("channel", "unsubscribe", "ops")
    wire.sync()
    assert a.states(entry) == {}


def test_the_agents_of_a_silent_machine_end_and_come_back_with_it(wire):
    a, b = wire.node("a"), wire.node("b")
    b.agent().prompt()
    a.receive(b.beat() + b.send())
    assert running_after_check(a) == [("b", "working")]
    assert running_after_check(a, status.SILENCE + 1) == []
    assert status.read(a.store, time.time() + status.SILENCE + 1).peers[0].away
    a.receive(b.beat())
    assert running_after_check(a) == [("b", "working")]
    assert a.send() == []


def test_a_machine_with_an_older_relay_is_named_until_it_is_upgraded(wire):
    a, b = wire.node("a"), wire.node("b")
    a.receive([altered(*b.beat(), protocol=0)])
    assert "; upgrade b" in a.cli("status").stdout
    a.receive(b.beat())
    assert "; upgrade" not in a.cli("status").stdout


def test_an_agent_that_ended_during_a_silence_does_not_come_back(wire):
    a, b = wire.node("a"), wire.node("b")
    agent = b.agent()
    a.receive(b.beat() + b.send())
    running_after_check(a, status.SILENCE + 1)
    agent.end()
    a.receive(b.beat() + b.send())
    assert running_after_check(a) == []


def test_a_session_that_is_resumed_here_becomes_ours(wire):
    a, b = wire.node("a"), wire.node("b")
    there = b.agent()
    there.end()
    wire.sync()
    here = a.agent(session_id=there.session_id)
    assert running_after_check(a) == [(None, "idle")]
    a.state.publish("news")
    assert "news" in here.prompt()


def test_an_entry_that_nobody_repeats_for_30_days_lapses_until_it_is_repeated(wire):
    a, b = wire.node("a"), wire.node("b")
    a.state.publish("freeze", ttl="never")
    b.state.publish("ours", ttl="never")
    b.receive(a.send())
    membership.prune(b.store, time.time() + 29 * DAY)
    with freeze_time(iso(time.time() + 29.5 * DAY)):
        assert b.live() == ["freeze", "ours"]
    with freeze_time(iso(time.time() + 31 * DAY)):
        membership.prune(b.store, time.time())
        assert (b.live(), b.sql("SELECT * FROM relay_records")) == (["ours"], [])
        outbox.queue_everything(a.store, time.time())
        b.receive(a.send())
        assert b.live() == ["freeze", "ours"]


def test_what_an_agent_is_asked_and_runs_stays_on_its_machine(wire):
    b = wire.node("b")
    agent = b.agent()
    agent.event("UserPromptSubmit", prompt="Rename the secret project")
    sent = b.send()
    agent.tool("Bash", command="make secret-target")
    assert b.send() == [], "a tool call alone is no news"
    agent.stop()
    assert not any(b"secret" in payload for _, payload in sent + b.send())


def test_a_silent_machines_agents_keep_their_last_status_until_it_is_forgotten(wire):
    a, b = wire.node("a"), wire.node("b")
    busy, idle, done = b.agent(), b.agent(), b.agent()
    busy.prompt(), done.prompt(), done.end()
    a.receive((beat := b.beat()) + b.send())
    assert peers.silent_agents(a.store) == []
    running_after_check(a, status.SILENCE + 1)
    silent = {agent.key: agent.status for agent in peers.silent_agents(a.store)}
    assert silent == {busy.key: "working", idle.key: "idle"}

    assert {agent.key for agent in membership.forget(a.store, "B")} == silent.keys()
    a.receive(beat)
    assert (running_after_check(a), peers.silent_agents(a.store), a.status().peers) == ([], [], ())
    a.receive(b.beat())
    assert sorted(running_after_check(a)) == [("b", "idle"), ("b", "working")]


def test_forgetting_takes_a_machine_that_has_only_just_gone_and_no_other(wire):
    a, b, c = (wire.node(name) for name in "abc")
    b.agent().prompt(), c.agent()
    a.receive(b.beat() + b.send() + c.beat() + c.send())
    membership.forget(a.store, "b")
    assert (running_after_check(a), peers.silent_agents(a.store)) == ([("c", "idle")], [])
    with pytest.raises(InputError, match="no other machine is named 'a'; the others are: b, c"):
        membership.forget(a.store, "a")


def test_receipts_are_not_to_be_trusted_until_the_broadcast_has_left(wire):
    a, b = wire.node("a"), wire.node("b")
    a.receive(b.beat())
    shared, private = a.state.publish("freeze"), a.state.publish("ours", local=True)
    assert "has not sent it" in peers.delay(a.store, shared.id)
    assert peers.delay(a.store, private.id) is None
    a.send()
    assert peers.delay(a.store, shared.id) is None


def obstacle(node, hold, **options):
    progress = node.state.wait(hold.id, 0.001, **options)
    assert progress.passed == (progress.delay is None)
    return progress.delay


def test_the_gate_outlasts_an_idle_agents_background_call_on_another_machine(wire):
    a, b = wire.node("a"), wire.node("b")
    agent = b.agent(session_title="ann")
    call = {"tool_name": "Bash", "tool_input": {"command": "make deploy"}, "tool_use_id": "t1"}
    agent.event("PreToolUse", **call)
    agent.event("PostToolUse", **call, tool_response={"backgroundTaskId": "b1"})
    agent.stop(background_tasks=[{"id": "b1", "type": "shell", "status": "running"}])
    a.receive(b.beat())
    hold = a.state.publish("freeze", hold="make deploy")
    wire.sync()
    assert obstacle(a, hold) == "b, which has not confirmed the hold"

    b.report()
    assert not any(
        b"make deploy" in each.replace(b'["make deploy"]', b"") for _, each in wire.sync()
    )
    assert obstacle(a, hold) == "@ann/b, not yet stopped by the hold on b"
    with freeze_time(iso(time.time() + 2 * status.SILENCE), tick=True):
        assert obstacle(a, hold) and not obstacle(a, hold, ignore_silent=True)

    agent.stop(background_tasks=[])
    for expected in (True, False):  # The end is reported once.
        b.report()
        assert any(b'"clearance"' in payload for _, payload in wire.sync()) is expected
    assert obstacle(a, hold) is None


def test_a_machine_confirms_each_change_of_the_holds_and_again_to_a_new_stream(wire):
    a, b = wire.node("a"), wire.node("b")
    a.receive(b.beat())
    for rule in ("git push", "make deploy"):
        hold = a.state.publish("freeze", hold=rule)
        wire.sync()
        assert obstacle(a, hold)
        b.report()
        wire.sync()
        assert obstacle(a, hold) is None

    c = wire.node("c")
    c.receive(b.beat())
    for node in (a, b):
        outbox.queue_everything(node.store, time.time())
    wire.sync()
    assert obstacle(c, hold) is None


def test_a_need_for_a_reply_travels_without_its_words(wire):
    a, b = wire.node("a"), wire.node("b")
    agent = b.agent()
    agent.stop(last_assistant_message="Shall I use trigram?")
    wire.sync()
    assert [(each.needs, each.said) for each in a.state.agents()] == [("reply", None)]
    b.state.dismiss(agent.key)
    wire.sync()
    assert a.state.agents(waiting=True) == []
