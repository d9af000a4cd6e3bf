"""`processes --stop`, which really signals, and so runs where it can reach nothing else."""

import pytest

from agentstate.base.processes import exists


@pytest.mark.slow
@pytest.mark.own_processes
def test_it_ends_exactly_what_it_listed(box, machine, state):
    billing, search, gone = map(machine.agent, ("billing", "search", "gone"))
    stubborn, _ = billing.serve("stubborn", "trap '' TERM; nohup {} >/dev/null 2>&1 &")
    kept, orphan = search.serve("kept")[0], gone.serve("orphan")[0]
    persons, helper = machine.persons_server("own")[0], billing.helper("mcp")[0]
    gone.leave()

    unasked = box.cli("processes", "--stop", "@billing", check=False)
    assert (str(stubborn) in unasked.stdout, "add --yes" in unasked.stderr) == (True, True)
    assert "no agent is called @nobody" in box.cli("processes", "--stop=nobody", check=False).stderr
    reused = [each.replace(identity="1") for each in state.processes()]
    assert state.stop_processes(reused) == []
    assert all(map(exists, (stubborn, kept, orphan)))

    assert [row["pid"] for row in box.json("processes", "--stop-orphans", "--yes")] == [orphan]
    assert (exists(orphan), exists(stubborn)) == (False, True)
    assert "Stopped 1 process." in box.cli("processes", "--stop", "@billing", "--yes").stderr
    assert not exists(stubborn)
    assert all(map(exists, (kept, persons, helper, billing.process.pid)))
