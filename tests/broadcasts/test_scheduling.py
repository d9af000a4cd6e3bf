"""Publishing ahead, and lifting."""

import time
from datetime import UTC, datetime

import pytest

from agentstate import InputError
from agentstate.broadcasts import wake

MINUTE = 60


def is_held(agent):
    return agent.tool("Bash", command="make deploy").verdict == "deny"


def test_a_scheduled_broadcast_and_its_hold_and_life_start_at_its_time(box, state, agent, clock):
    state.publish("Maintenance", at="+30m", ttl="10m", hold="make deploy")
    state.publish("Meanwhile")
    assert "Maintenance" not in agent.batch() + agent.batch() and not is_held(agent)
    assert state.unread() == {}
    clock.tick(35 * MINUTE)
    assert is_held(agent) and "Maintenance" in agent.batch()
    assert "Maintenance" in box.session(inline=True).everything
    clock.tick(6 * MINUTE)
    assert not is_held(agent)


def test_scheduled_for_those_running_means_running_then(box, state, clock):
    state.publish("Roll call", at="+30m", now=True)
    early = box.session(inline=True)
    clock.tick(31 * MINUTE)
    late = box.session(inline=True)
    assert ("Roll call" in early.batch(), late.everything) == (True, "")


def test_a_key_is_replaced_only_when_its_successor_starts(state, agent, clock):
    state.publish("Today's freeze", key="freeze", hold="make deploy")
    state.publish("Never mind", key="freeze", at="+10m")
    state.publish("Thawed", key="freeze", at="+30m")
    assert is_held(agent)
    clock.tick(31 * MINUTE)
    assert not is_held(agent)
    assert [each.message for each in state.entries()] == ["Thawed"]


def test_a_scheduled_copy_is_no_duplicate_of_what_is_live(state, agent, clock):
    first = state.publish("Freeze", ttl="10m")
    assert "Freeze" in agent.batch()
    assert state.publish("Freeze", at="+30m").id != first.id
    clock.tick(31 * MINUTE)
    assert "Freeze" in agent.batch()


def test_times_are_read_as_people_write_them(state, clock):
    for at, expected in {
        "13:30Z": "2030-01-01T13:30",
        "2:00Z": "2030-01-02T02:00",
        "2030-03-01t02:00z": "2030-03-01T02:00",
        "2030-03-01 02:00+01:00": "2030-03-01T01:00",
        "+2h": "2030-01-01T14:00",
    }.items():
        start = state.publish("x", at=at).starts_at
        assert f"{datetime.fromtimestamp(start, UTC):%Y-%m-%dT%H:%M}" == expected


def test_a_time_with_no_zone_is_local(box):
    sent = box.json("broadcast", "--at", "02:00", "x", env={"TZ": "AAA-9"})
    assert sent["starts_at"].endswith("T17:00:00Z") and sent["scheduled"]
    assert "scheduled, in" in box.cli("list").stdout


def test_a_bad_time_is_refused(state):
    for at, cause in {
        "2001-01-01T00:00Z": "has passed",
        "9999-01-01": "3650 days",
        float("nan"): "3650 days",
        **dict.fromkeys(("", "soon", "25:00", "2:", "+", "+0m", "-5m"), "unknown time"),
    }.items():
        with pytest.raises(InputError, match=cause):
            state.publish("x", at=at)
    assert state.entries(ended=True) == []


def test_list_all_includes_what_has_ended(box, state):
    state.retract(state.publish("Over").id)
    state.publish("Live")
    assert [each["message"] for each in box.json("list")] == ["Live"]
    assert [each["message"] for each in box.json("list", "--all")] == ["Live", "Over"]
    assert "withdrawn" in box.cli("list", "--all").stdout


def test_a_key_retracts_only_the_callers_own(box, state, agent):
    own = state.publish("Freeze", key="k", hold="make deploy")
    refused = agent.run("retract", "--key", "k", check=False)
    assert refused.returncode == 1 and own.id in refused.stderr
    assert box.cli("retract", "--key", "k").stdout == f"Retracted {own.id}. Its holds are lifted.\n"
    with pytest.raises(InputError, match="no live broadcast of yours has the key"):
        state.retract_key("k")


@pytest.mark.parametrize("wakes", [True, False])
def test_a_retraction_wakes_those_who_read_it_when_asked_to(box, state, wakes):
    reader, other = box.session(inline=True), box.session(inline=True)
    freeze = state.publish("Freeze", hold="make deploy")
    reader.batch(), reader.stop()
    for each in (reader, other):
        wake.create_file(str(box.state_home), each.key)
    state.retract(freeze.id, wake=wakes)
    with box.store() as store:
        woken = [
            wake.answer(store, each.key, time.time(), is_idle=True) for each in (reader, other)
        ]
    assert woken == ["agentstate has a message for you. It follows." * wakes, ""]
    told = reader.prompt()
    assert "no longer applies" in told and ("carry on" in told) == wakes
