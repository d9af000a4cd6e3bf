"""Random calls by three agents, with real git."""

import pytest

from tests.changes.simulation import Simulation


@pytest.mark.parametrize("seed", [1, 2])
def test_no_agent_loses_work_to_anothers_git_command_or_delete(box, seed):
    played = Simulation(box, seed).play(40)
    assert played.losses == [], "\n".join(played.history)
    assert played.counts["taking", "deny"] > 3 * played.counts["taking", "needless"]
    assert played.counts["taking", "passed"] > 0
    assert played.counts["suggested", "passed"] == played.counts["suggested", "tried"]
    assert box.errors() == []


def test_the_simulation_finds_losses_when_the_guard_is_off(box):
    assert Simulation(box, 1, {"AGENTSTATE_GUARD_OTHERS_WORK": "off"}).play(20).losses
