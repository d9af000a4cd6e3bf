"""Waking the real client while it waits for a prompt."""

import time

import pytest

from tests.e2e.model import bash
from tests.support import wait_for


@pytest.mark.parametrize("first_turn", [[], [bash("cd sub")]], ids=["in place", "after a cd"])
def test_an_idle_session_is_woken_once_and_its_neighbour_is_not(box, claude, state, first_turn):
    (box.project / "sub").mkdir()
    sleeper = claude.open("--allowedTools", "Bash", main=[*first_turn, "now resting", "now awake"])
    sleeper.type("one")
    sleeper.wait("now resting")
    (target,) = state.agents()
    neighbour = claude.open(NEIGHBOUR=["also resting"])
    neighbour.type("NEIGHBOUR")
    neighbour.wait("also resting")

    entry = state.publish("Rise and shine", to=f"session:{target.session_id}", wake=True)
    sleeper.wait("now awake")
    print(f"The model had it after {claude.model.to()[-1].at - entry.created_at:.2f} s")
    assert state.publish("Rise and shine", to=f"session:{target.session_id}", wake=True).duplicate
    wait_for(lambda: all(agent.status == "idle" for agent in state.agents()))
    time.sleep(2)  # Long enough for a second wake to show.

    assert len(claude.model.to()) == len(first_turn) + 2
    assert claude.model.seen().count("Rise and shine") == 1
    assert len(claude.model.to("NEIGHBOUR")) == 1
    assert box.errors() == []


@pytest.mark.both_modes
def test_a_wake_up_whose_message_is_retracted_on_the_way_starts_no_turn(box, claude, state):
    # The trigger retracts it at the very moment that the hook decides to wake the session.
    sleeper = claude.open(main=["now resting", "by hand"])
    sleeper.type("one")
    sleeper.wait("now resting")
    wait_for(lambda: [agent.status for agent in state.agents()] == ["idle"])
    box.sql(
        "CREATE TRIGGER overtake AFTER UPDATE OF woken_at ON deliveries BEGIN"
        " UPDATE broadcasts SET withdrawn_at = created_at, withdrawn_as = 'retracted'; END"
    )
    state.publish("Never mind", wake=True)
    sleeper.wait("has been withdrawn")
    assert [agent.status for agent in state.agents()] == ["idle"]
    sleeper.type("two")
    sleeper.wait("by hand")
    assert len(claude.model.to()) == 2
