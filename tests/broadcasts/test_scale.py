"""Pending deliveries are derived, so they must read the same as if they were stored."""

import random
import time
from collections import Counter

import pytest

from agentstate.delivery import receipts

TARGETS = ["all", "main", "subagents", "type:Plan", "branch:feat/*", "branch:main"]
CHANNELS = [None, None, "brain", "ops"]


def test_publishing_stores_no_row_for_an_agent_that_has_yet_to_read(box, state):
    agents = [box.session(inline=True) for _ in range(3)]
    sent = [state.publish("Open"), state.publish("Fixed", now=True)]
    state.sync("brain", [{"id": "a", "content": "Fed"}])
    assert box.sql("SELECT count(*) FROM deliveries") == [(0,)]
    assert box.sql("SELECT state, count(*) FROM receipts") == [("pending", 9)]
    assert box.sql("SELECT DISTINCT unread FROM agents") == [(3,)]
    assert state.unread() == {agent.key: 3 for agent in agents}
    assert [len(state.receipts(each.id)) for each in sent] == [3, 3]


def test_a_fixed_audience_outlasts_a_stop_and_takes_in_no_latecomer(box, state, agent, states):
    owed, absent = agent.subagent(), agent.subagent()
    absent.stop()
    sent = state.publish("For those here", to="subagents", now=True)
    owed.stop()
    state.publish("Something else")
    assert states(sent) == ["gone"]
    for each in (owed, absent):
        each.start()
    assert ["For those here" in each.batch() for each in (owed, absent)] == [True, False]


def test_what_ended_unread_keeps_its_receipt_when_the_agent_resumes(
    box, state, agent, states, clock
):
    sent = state.publish("Missed", ttl=60)
    clock.tick(120)
    agent.end(), agent.start("resume"), box.session(inline=True)
    assert states(sent) == ["expired"]


def test_a_clock_that_steps_back_hides_nothing(state, agent, clock):
    state.publish("Before"), agent.batch()
    clock.tick(-86400)
    state.publish("After", now=True)
    assert "After" in agent.batch()


def test_other_agents_messages_are_passed_over_for_good(box, state, agent):
    for number in range(20):
        state.publish(f"Not for it {number}", to="type:Plan")
    assert agent.batch() == ""
    assert box.sql("SELECT checked = (SELECT max(serial) FROM broadcasts) FROM inboxes") == [(1,)]


def rewrite(state, *more, edition):
    state.sync("brain", [{"id": "status", "content": f"{edition} " + "x" * 1200}, *more])


def test_the_newest_version_of_a_key_gets_through_however_often_it_is_rewritten(state, agent):
    for edition in range(30):
        rewrite(state, edition=f"v{edition}")
        assert f"v{edition} " in agent.prompt()
    rewrite(state, {"id": "new", "content": "Another file"}, edition="last")
    assert "Another file" in agent.prompt()


@pytest.mark.parametrize("severity", ["nuclear", "critical", "alert"])
def test_a_spent_allowance_starves_nothing_serious_and_hides_nothing(box, state, severity):
    agent = box.session(inline=True, env={"AGENTSTATE_FEED_MAX_BYTES": "1400"})
    # No id has a u in it, so a run of them can come only from a note.
    notes = [{"id": f"n{number}", "content": "u" * 1200, "priority": 0} for number in range(3)]
    rewrite(state, *notes, edition="first")
    assert "3 left out" in agent.prompt()
    assert (state.unread(), box.sql("SELECT unread FROM agents")) == ({agent.key: 3}, [(3,)])
    urgent = {"id": "fire", "content": "Evacuate " + "z" * 900, "severity": severity}
    rewrite(state, *notes, urgent, edition="second, and longer" * 20)
    told = agent.prompt()
    assert "Evacuate" in told and "second, and longer" in told and "uuu" not in told


@pytest.mark.parametrize("seed", range(3))
def test_the_views_the_api_and_the_hooks_agree(box, state, seed):
    chance, agents, sent = random.Random(seed), [], []
    for name, branch in (("a", "main"), ("b", "feat/x")):
        box.write(f"{name}/.git/HEAD", f"ref: refs/heads/{branch}\n")
    for step in range(45):
        action, some = chance.random(), chance.choice(agents or [None])
        if action < 0.15 or some is None:
            agents.append(box.session(inline=True, cwd=box.project / chance.choice("ab")))
        elif action < 0.25 and not some.agent_id:
            agents.append(some.subagent(chance.choice(["Plan", "Explore"])))
        elif action < 0.6:
            published = state.publish(
                f"<{step}>",
                to=chance.sample(TARGETS, chance.randint(1, 2)),
                exclude=chance.sample(TARGETS[1:], chance.randint(0, 1)),
                channel=chance.choice(CHANNELS),
                now=chance.random() < 0.3,
            )
            sent.append(published)
        elif action < 0.67 and sent:
            state.retract(chance.choice(sent).id)
        elif action < 0.72:
            state.subscribe("ops", chance.choice(TARGETS))
        elif action < 0.85:
            some.stop()
        else:
            some.batch()
    found = {
        (each.id, receipt.agent.key): receipt.state
        for each in sent
        for receipt in state.receipts(each.id)
    }
    query = "SELECT broadcast_id, ifnull(agent_id, session_id), state FROM receipts"
    assert sorted(box.sql(query)) == sorted((*pair, name) for pair, name in found.items())
    live = {each.id: each.message for each in state.entries()}
    with box.store() as store:
        counts = receipts.counts(store, time.time())
    assert counts == {
        each: Counter(name for pair, name in found.items() if pair[0] == each) for each in live
    }
    query = "SELECT ifnull(agent_id, session_id), unread FROM agents WHERE unread"
    assert state.unread() == dict(box.sql(query))
    running = {agent.key for agent in state.agents()}
    for agent in (agent for agent in agents if agent.key in running):
        owed = {text for each, text in live.items() if found.get((each, agent.key)) == "pending"}
        told = agent.batch()
        assert {text for text in live.values() if text in told} == owed
        assert all(agent.everything.count(each.message) <= 1 for each in sent)
