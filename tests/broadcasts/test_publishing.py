import re

import pytest

from agentstate import InputError


@pytest.mark.parametrize(
    ("severity", "minutes", "persistent"),
    [("nuclear", 30, True), ("critical", 30, True), ("alert", 60, True), ("warning", 60, True),
     ("info", 240, False), ("resolved", 30, False)],
)  # fmt: skip
def test_a_severity_sets_the_defaults(state, severity, minutes, persistent):
    entry = state.publish("x", severity=severity.upper())
    assert entry.expires_at - entry.created_at == pytest.approx(minutes * 60)
    assert (entry.severity, entry.persistent) == (severity, persistent)


@pytest.mark.parametrize(
    ("channel", "severity", "message", "expected"),
    [
        (None, "critical", "  Deploy freeze until 18:00 UTC\n", "a318b55fd5932928"),
        ("brain", "info", "[Active Hot Arcs]\nship v2", "4faf5f389e649fe1"),
        ("ops", "alert", "Déploiement gelé — 凍結 🚫", "342be739ab983cc1"),
    ],
)
def test_the_content_hash_is_agentihooks_own(state, channel, severity, message, expected):
    assert state.publish(message, severity=severity, channel=channel).content_hash == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"message": " \n\u200b"}, "blank"),
        ({"message": "é" * 600_000}, "over 1 MiB"),
        ({"message": "\udce9"}, "not valid Unicode"),
        ({"severity": "urgent"}, "unknown severity 'urgent'"),
        ({"ttl": "soon"}, "unknown TTL 'soon'"),
        ({"to": ["all", "planet:earth"]}, "unknown target 'planet:earth'"),
        ({"to": "type:"}, "unknown target"),
        ({"to": "alice@"}, "unknown target"),
        ({"to": []}, "`to` is empty"),
        ({"to": "type:Explore,type:Plan"}, "has a comma"),
        ({"channel": " "}, "the channel is blank"),
        ({"channel": "a|b"}, "bad channel"),
        ({"key": "a\nb"}, "bad key"),
        ({"hold": "path:"}, "bad hold"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_stores_nothing(box, state, options, cause):
    with pytest.raises(InputError, match=cause):
        state.publish(**{"message": "x", **options})
    assert box.sql("SELECT * FROM broadcasts") == []


def test_a_duplicate_extends_the_entry_and_tells_nobody_unless_asked(state, agent, clock):
    first = state.publish("Freeze", ttl=60)
    assert "Freeze" in agent.batch()
    clock.tick(50)
    second = state.publish("Freeze", ttl=60)
    assert (second.id, second.duplicate, first.duplicate) == (first.id, True, False)
    assert second.expires_at == pytest.approx(first.expires_at + 50, abs=5)
    assert agent.batch() == ""
    state.publish("Freeze", again=True)
    assert "Freeze" in agent.batch()
    assert agent.batch() == ""


def test_a_duplicate_takes_new_options_and_keeps_those_left_out(state):
    state.publish("Freeze", hold="git push", source="ci")
    entry = state.publish("Freeze", persistent=True)
    assert (entry.holds, entry.source, entry.expires_at) == (("git push",), "ci", None)
    assert entry.persistent
    assert state.publish("Freeze", ttl=60).expires_at is not None


def test_the_same_words_after_expiry_are_a_new_message(state, agent, clock):
    first = state.publish("Freeze", ttl=60)
    agent.batch()
    clock.tick(61)
    assert state.entries() == []
    assert state.publish("Freeze").id != first.id
    assert "Freeze" in agent.batch()


@pytest.mark.parametrize("read_between", [False, True])
def test_an_agent_matched_by_two_twins_reads_one(state, agent, states, read_between):
    first = state.publish("Freeze", to="main", severity="alert")
    if read_between:
        agent.batch()
    second = state.publish("Freeze", to="all", severity="alert")
    for _ in range(2):
        agent.batch()
    assert agent.everything.count("Freeze") == 1
    assert (second.duplicate, states(first), states(second)) == (False, ["seen"], ["seen"])


def test_a_key_replaces_on_its_own_channel_with_no_notice(state, agent):
    state.publish("Build 1", key="build", severity="alert")
    other = state.publish("Elsewhere", key="build", channel="ops")
    agent.batch()
    state.publish("Build 2", key="build")
    latest = state.publish("Build 3", key="build")
    assert {entry.id for entry in state.entries()} == {other.id, latest.id}
    assert agent.batch().split("\n")[1:-1] == ["Build 3"]


@pytest.mark.parametrize("body", ["No active signals.", "[Signals]\n NONE. ", "no data."])
def test_a_no_signal_body_is_stored_and_never_injected(box, state, agent, body):
    assert state.publish(body).recipients == 0
    assert len(state.entries()) == 1
    assert agent.prompt() + box.session(inline=True).everything == ""


def test_readers_of_a_persistent_entry_are_told_once_of_its_retraction(box, state, agent, states):
    unaware = box.session(inline=True)
    entry, passing = state.publish("Freeze", severity="critical"), state.publish("Passing")
    agent.batch()
    assert [state.retract(each.id) for each in (entry, entry, passing)] == [True, False, True]
    assert agent.batch().count("retracted") == 1
    assert agent.prompt() + unaware.prompt() + box.session(inline=True).everything == ""
    assert (states(entry), state.entries()) == (["seen", "expired"], [])


def test_an_entry_is_found_by_the_start_of_its_id(state):
    entry = state.publish("x")
    assert state.entry(entry.id[:5].upper()).id == entry.id
    for wrong in (entry.id[:3], "%", "' OR 1 --"):
        with pytest.raises(InputError, match="no broadcast has the id"):
            state.entry(wrong)


def test_old_rows_go_but_not_the_receipts_of_a_live_entry(box, state, agent, clock, states):
    lasting, brief = state.publish("Lasting", ttl="never", to="main"), state.publish("Brief")
    helper = agent.subagent()
    agent.batch()
    agent.end()
    clock.tick(29 * 86400)
    state.publish("A step of pruning")
    assert states(brief) == ["seen", "seen"]
    clock.tick(2 * 86400)
    state.publish("Another")
    assert box.sql("SELECT * FROM receipts WHERE broadcast_id = ?", brief.id) == []
    assert states(lasting) == ["seen"]
    assert [each.key for each in state.agents(ended=True)] == [agent.key]
    assert box.sql("SELECT * FROM injections WHERE agent = ?", helper.key) == []


def test_again_retells_those_who_read_it_under_another_audience(agent, state):
    state.publish("Freeze", to="main")
    agent.batch()
    state.publish("Freeze", again=True)
    assert agent.batch().count("Freeze") == 1
    assert agent.batch() == ""


def test_again_retells_an_agent_that_resumes(agent, state):
    state.publish("Freeze")
    subagent = agent.subagent()
    subagent.stop()
    state.publish("Freeze", again=True)
    assert subagent.batch().count("Freeze") == 1


def test_a_retraction_is_read_before_the_same_words_published_anew(agent, state):
    first = state.publish("Freeze", severity="critical")
    agent.batch()
    state.retract(first.id)
    second = state.publish("Freeze", severity="critical")
    text = agent.batch()
    assert text.index("no longer applies") < text.index(second.id)
    assert text.count("CRITICAL") == 1


def test_a_retraction_ends_the_last_version_that_each_agent_read(box, state):
    behind, relieved, current = (box.session(inline=True) for _ in range(3))
    state.publish("Freeze all", severity="critical", key="deploys")
    assert all("Freeze all" in each.batch() for each in (behind, relieved, current))
    state.publish("Thawed", severity="resolved", key="deploys")
    relieved.batch()
    last = state.publish("Freeze the API", severity="critical", key="deploys")
    current.batch()
    state.retract(last.id)
    told = [re.findall('applies: "(.*)"', each.batch()) for each in (behind, relieved, current)]
    assert told == [["Freeze all"], [], ["Freeze the API"]]
    state.retract(state.publish("Freeze once more", severity="critical", key="deploys").id)
    assert behind.batch() == ""


def test_what_was_retracted_after_it_expired_stays_ended_when_the_clock_steps_back(
    state, agent, clock
):
    entry = state.publish("Freeze", severity="critical", ttl=60, hold="git push")
    clock.tick(61)
    assert state.retract(entry.id) is False
    clock.tick(-30)
    assert (agent.batch(), state.entries()) == ("", [])


def test_what_was_replaced_after_it_expired_stays_ended_too(state, clock):
    first = state.publish("Build is red", ttl=60, key="build")
    clock.tick(61)
    second = state.publish("Build is green", key="build")
    clock.tick(-30)
    assert [entry.id for entry in state.entries()] == [second.id]
    assert state.entry(first.id).withdrawn_at == first.expires_at


@pytest.mark.parametrize(
    "wrong",
    [{"message": None}, {"message": b"x"}, {"severity": None}, {"key": 3}, {"source": []},
     {"to": [1]}, {"hold": [None]}, {"ttl": []}],
)  # fmt: skip
def test_a_value_of_the_wrong_type_is_an_input_error(box, wrong):
    with pytest.raises(InputError):
        box.state.publish(**{"message": "x", **wrong})
    assert box.state.entries() == []
