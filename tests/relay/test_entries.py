"""What publishing, repeating, replacing and retracting on one machine do on another."""

import json
import time

import pytest
from freezegun import freeze_time

from agentstate.base.times import DAY, iso
from agentstate.broadcasts import hold_copy, publishing, wake
from agentstate.broadcasts.drafts import Draft
from agentstate.hook import upkeep
from agentstate.relay import outbox, status
from tests.support import wait_for


@pytest.fixture
def pair(wire):
    return wire.node("a"), wire.node("b")


def test_a_home_that_never_ran_a_relay_has_no_triggers_and_queues_nothing(wire):
    alone = wire.node("alone", join=False)
    alone.agent()
    alone.state.publish("hello")
    assert (
        alone.sql("SELECT name FROM sqlite_master WHERE name GLOB 'relay_*' AND type = 'trigger'")
        == []
    )
    assert alone.sql("SELECT * FROM relay_outbox") == []


def test_the_outbox_commits_and_rolls_back_with_the_publisher(wire):
    a = wire.node("a")
    with a.store.write(commit=False):
        publishing.publish(a.store, a.settings, Draft("never committed"), time.time())
        assert not outbox.is_empty(a.store)
    assert outbox.is_empty(a.store)


def test_an_entry_arrives_whole_and_is_not_echoed(pair):
    a, b = pair
    options = {"channel": "ops", "key": "k", "source": "ci", "hold": ["git push", "path:db/**"]}
    entry = a.state.publish("Frieren 日本\nline two", severity="alert", ttl="2h", **options)
    messages = a.send()
    for node in pair:
        node.receive(messages)
    assert b.state.entry(entry.id) == a.state.entry(entry.id).replace(
        origin="a", speaker="the operator on a"
    )
    assert a.send() == b.send() == []
    a.state.retract(entry.id)
    b.receive(a.send())
    assert (b.live(), b.send()) == ([], [])


def test_local_entries_and_notices_never_leave(wire, pair):
    a, _ = pair
    agent = a.agent()
    shared = a.state.publish("shared", severity="alert")
    private = a.state.publish("private", severity="alert", local=True)
    agent.prompt()
    carried = wire.sync()
    a.state.retract(shared.id), a.state.retract(private.id)
    assert agent.prompt().count("retracted") == 2
    outbox.queue_everything(a.store, time.time())
    everything = b"".join(payload for _, payload in carried + wire.sync()).decode()
    kept_home = [entry_id for (entry_id,) in a.sql("SELECT id FROM broadcasts WHERE local")]
    assert len(kept_home) == 3 and not any(each in everything for each in ("private", *kept_home))


def test_an_entry_that_has_left_can_be_retracted_after_it_is_repeated_as_local(wire, pair):
    a, b = pair
    entry = a.state.publish("freeze", hold="git push")
    wire.sync()
    a.state.publish("freeze", local=True)
    a.state.retract(entry.id)
    wire.sync()
    assert b.live() == []


def test_the_copy_of_the_holds_follows_those_of_another_machine(wire, pair):
    a, b = pair
    entry = a.state.publish("freeze", hold="git push")
    wire.sync()
    with hold_copy.read(str(b.state_home)) as copy:
        assert copy.column("SELECT id FROM broadcasts") == [entry.id]
    a.state.retract(entry.id)
    wire.sync()
    assert hold_copy.read(str(b.state_home)) is None


def test_a_duplicate_extends_everywhere_and_only_again_tells_again(wire, pair):
    a, b = pair
    agent = b.agent()
    entry = a.state.publish("news", ttl="1h")
    wire.sync()
    assert "news" in agent.prompt()
    extended = a.state.publish("news", ttl="5h")
    wire.sync()
    assert b.state.entry(entry.id).expires_at == extended.expires_at > entry.expires_at
    assert agent.prompt() == ""
    a.state.publish("news", again=True)
    wire.sync()
    assert a.states(entry) == {agent.key: "pending"}
    assert "news" in agent.prompt()
    outbox.queue_everything(a.store, time.time())
    wire.sync()
    assert agent.prompt() == ""


def test_again_retells_those_elsewhere_who_read_it_under_another_audience(wire, pair):
    a, b = pair
    agent = b.agent()
    for options in ({"to": "main"}, {"again": True}):
        a.state.publish("news", **options)
        wire.sync()
        assert agent.prompt().count("news") == 1
    assert agent.prompt() == ""


@pytest.mark.parametrize("step", [3600, -3600])
def test_a_step_of_the_clock_neither_repeats_an_entry_nor_swallows_again(wire, pair, step):
    a, b = pair
    agent = b.agent()
    a.state.publish("news", ttl="1d")
    wire.sync()
    agent.prompt()
    status.update(a.store, skew=step)
    outbox.queue_everything(a.store, time.time())
    wire.sync()
    assert agent.prompt() == ""
    with freeze_time(iso(time.time() - step)):
        a.state.publish("news", again=True)
    wire.sync()
    assert "news" in agent.prompt()


def test_a_change_made_while_a_batch_is_on_its_way_is_sent_too(pair):
    a, b = pair
    a.state.publish("news", ttl="1h")
    batch = outbox.take(a.store, 1 << 20, time.time())
    extended = a.state.publish("news", ttl="5h")
    outbox.mark_sent(a.store, batch)
    b.receive(batch.messages + a.send())
    assert b.state.entry(extended.id).expires_at == extended.expires_at


@pytest.mark.parametrize("read_between", [False, True])
def test_the_same_words_from_two_machines_are_read_once(wire, pair, read_between):
    a, b = pair
    agent = wire.node("c").agent()
    a.state.publish("same words")
    if read_between:
        wire.sync()
        agent.prompt()
    b.state.publish("same words")
    wire.sync()
    agent.prompt(), agent.prompt()
    assert agent.everything.count("same words") == 1


def test_a_retraction_that_overtakes_its_entry_still_wins(pair):
    a, b = pair
    agent = b.agent()
    entry = a.state.publish("freeze", severity="critical", hold="git push", wake=True)
    published = a.send()
    a.state.retract(entry.id)
    b.receive(a.send())
    b.receive(published)
    assert (b.live(), agent.prompt(), b.states(entry)) == ([], "", {agent.key: "expired"})


def test_b_can_retract_what_a_published_and_readers_everywhere_are_told_once(wire, pair):
    a, b = pair
    agents = [node.agent() for node in (a, b, wire.node("c"))]
    entry = a.state.publish("freeze", severity="critical")
    wire.sync()
    assert all("freeze" in agent.prompt() for agent in agents)
    b.state.retract(entry.id)
    wire.sync()
    for node in wire.nodes:
        outbox.queue_everything(node.store, time.time())
    wire.sync()
    assert [node.live() for node in wire.nodes] == [[], [], []]
    assert [agent.prompt().count("retracted") for agent in agents] == [1, 1, 1]


def test_a_key_replaces_across_machines_with_no_gap_and_no_notice(wire, pair):
    a, b = pair
    agent = a.agent()
    a.state.publish("red", key="build", severity="alert")
    wire.sync()
    agent.prompt()
    with freeze_time(iso(time.time() - 60)):  # Its clock must not decide.
        b.state.publish("green", key="build", severity="alert")
    a.receive(b.send()[:1])
    assert a.live() == ["green"]
    assert "retracted" not in agent.prompt()


def test_the_same_words_under_the_same_key_from_another_machine_are_not_read_again(wire, pair):
    a, b = pair
    agent = a.agent()
    a.state.publish("green", key="build")
    wire.sync()
    agent.prompt()
    b.state.publish("green", key="build")
    wire.sync()
    assert (a.live(), agent.prompt()) == (["green"], "")


def test_of_two_entries_that_take_one_key_at_once_the_later_stays(wire, pair):
    a, b = pair
    wire.node("c")
    a.state.publish("earlier", key="build")
    time.sleep(0.005)
    b.state.publish("later", key="build")
    wire.sync()
    assert [node.live() for node in wire.nodes] == [["later"]] * 3


def test_one_emergency_signal_read_by_two_machines_is_told_once(wire, pair):
    agent = pair[0].agent()
    for node in pair:
        signal = node.write("signal.md", "---\nseverity: critical\ntitle: Down\n---\nOutage\n")
        env = {"AMYGDALA_ENABLED": "true", "AMYGDALA_SIGNAL_PATH": str(signal)}
        node.cli("brain", "sync", env=env)
    wire.sync()
    assert [len(node.live()) for node in pair] == [2, 2]
    assert agent.prompt().count("Outage") == 1


def test_host_reaches_only_that_machine(wire, pair):
    a, b = pair
    agents = [node.agent() for node in (a, b, wire.node("c"))]
    wire.sync()
    assert a.state.publish("for b", to="host:B").recipients == 1
    wire.sync()
    assert ["for b" in agent.prompt() for agent in agents] == [False, True, False]


def test_project_follows_the_repository_and_not_the_path(wire, pair):
    a, b = pair

    def checkout(path, url):
        return a.write(f"{path}/.git/config", f'[remote "origin"]\nurl = {url}\n').parents[1]

    clone = b.agent(cwd=checkout("elsewhere", "https://example.com/acme/shop"))
    stranger = b.agent(cwd=checkout("workspace", "git@example.com:acme/other.git"))
    a.state.publish(
        "shop news", to=f"project:{checkout('workspace', 'git@example.com:acme/shop.git')}"
    )
    wire.sync()
    assert ("shop news" in clone.prompt(), stranger.prompt()) == (True, "")


def test_now_leaves_out_an_agent_that_started_while_the_entry_was_on_its_way(wire, pair):
    a, b = pair
    early = b.agent()
    a.state.publish("only those running", now=True)
    late = b.agent()
    wire.sync()
    assert ("only those running" in early.prompt(), late.prompt()) == (True, "")


def test_an_agents_entry_names_it_and_its_machine(wire, pair):
    a, b = pair
    speaker, listener = a.agent(), b.agent()
    speaker.run("broadcast", "--to", "all", "done")
    wire.sync()
    assert f"from main agent {speaker.key[:8]} on a," in listener.prompt()


def test_wake_rings_a_session_on_another_machine(wire, pair):
    a, b = pair
    bell = wake.create_file(str(b.state_home), b.agent().session_id)
    entry = a.state.publish("get up", wake=True)
    wire.sync()
    with open(bell) as file:
        assert file.read() == entry.id


def test_the_outbox_of_a_relay_that_is_off_is_bounded_by_what_the_home_keeps(wire, pair):
    a, b = pair
    freeze = a.state.publish("freeze", ttl="never")
    wire.sync()
    a.state.retract(freeze.id)
    agent = a.agent()
    for number in range(30):
        a.state.publish(f"build {number}", key="build")
        agent.prompt()
    agent.end()
    assert a.status().outbox == 1 + 1 + 30 + 30
    for _ in range(3):
        upkeep.prune(a.store, a.settings, time.time() + 40 * DAY)
    assert a.status().outbox == 1
    wire.sync()
    assert b.live() == []


def test_an_imported_entry_travels_under_the_id_it_had(wire, pair):
    a, b = pair
    a.cli("import", a.write("broadcast.json", [{"id": "41be3ba3-3f6", "message": "Freeze"}]))
    wire.sync()
    assert b.state.retract("41be3ba3-3f6")
    wire.sync()
    assert a.live() == b.live() == []


def test_a_retraction_that_leaving_left_unsent_is_named_and_goes_out_on_return(wire, pair):
    a, b = pair
    freeze = a.state.publish("Freeze", hold="git push")
    stream = wire.sync()
    a.state.retract(freeze.id)
    assert freeze.id in a.cli("relay", "--leave").stderr
    a.join().receive(stream)
    wire.sync()
    assert a.live() == b.live() == []


def test_those_who_are_excepted_are_left_out_on_every_machine(wire, pair):
    a, b = pair
    main = b.agent()
    helper = main.subagent("Explore")
    wire.sync()
    sent = a.state.publish("freeze", hold="git push", exclude="type:Explore")
    wire.sync()
    assert a.states(sent) == {main.key: "pending"}
    verdicts = [each.tool("Bash", command="git push").verdict for each in (main, helper)]
    assert verdicts == ["deny", None]


def test_a_scheduled_broadcast_travels_at_once_and_starts_with_no_further_word(pair):
    a, b = pair
    agent = b.agent()
    later = a.state.publish("freeze", hold="git push", at="+1h")
    b.receive(a.send())
    assert (agent.prompt(), agent.tool("Bash", command="git push").verdict) == ("", None)
    with freeze_time(iso(later.starts_at + 1)):
        assert agent.tool("Bash", command="git push").verdict == "deny"
        assert "freeze" in agent.prompt()


def test_a_question_is_answered_from_another_machine_and_the_person_is_told_there(wire, pair):
    a, b = pair
    c, agent = wire.node("c"), b.agent()
    for node in (a, c):
        node.write(node.state_home / "config.toml", f'[notify]\ncommand = "cat > {node.root}/told"')
    wire.sync()
    question = a.state.ask("Which branch?")
    wire.sync()
    assert f"reply {question.id}" in agent.prompt()
    agent.run("reply", question.id, "topic")
    wire.sync()
    (answer,) = a.state.answers(question.id).answers
    assert (answer.agent.key, answer.text) == (agent.key, "topic")
    wait_for(lambda: (a.root / "told").exists() and "topic" in (a.root / "told").read_text())
    assert not (c.root / "told").exists()


def test_a_retraction_that_wakes_does_so_on_every_machine(wire, pair):
    a, b = pair
    agent = b.agent()
    sent = a.state.publish("stop")
    wire.sync()
    agent.prompt()
    a.state.retract(sent.id, wake=True)
    wire.sync()
    assert "carry on" in agent.prompt()


def test_a_hold_leaves_before_the_broadcasts_and_receipts_that_were_queued_first(pair):
    a, _ = pair
    a.agent()
    for number in range(3):
        a.state.publish(f"news {number}")
    hold = a.state.publish("freeze", hold="git push")
    assert json.loads(a.send()[0][1])["id"] == hold.id
