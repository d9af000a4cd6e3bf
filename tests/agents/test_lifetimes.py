import subprocess

import pytest
from freezegun import freeze_time


@pytest.fixture
def main(box):
    return box.session("main", inline=True)


@pytest.fixture
def statuses(state):
    return lambda: {agent.key: agent.status for agent in state.agents(ended=True)}


def test_a_session_goes_between_idle_and_working_until_it_ends(main, statuses):
    seen = [statuses()["main"]]
    for step in (main.prompt, lambda: main.start("compact"), main.stop, main.end, main.stop):
        step()
        seen.append(statuses()["main"])
    assert seen == ["idle", "working", "working", "idle", "ended", "ended"]


def test_a_subagent_stops_and_is_resumed_as_the_same_agent(main, statuses):
    helper = main.subagent(agent_id="a1")
    helper.stop(), helper.stop()
    assert statuses() == {"main": "idle", "a1": "stopped"}
    helper.start()
    assert statuses() == {"main": "idle", "a1": "working"}
    helper.event("StopFailure")
    assert statuses() == {"main": "idle", "a1": "stopped"}


def test_a_missed_start_heals_but_a_stop_with_no_start_makes_no_agent(box, statuses):
    main = box.session("main", inline=True, start=False)
    main.subagent(agent_id="a1", start=False).stop()
    main.subagent(agent_id="a2", start=False).batch()
    main.batch()
    assert statuses() == {"a2": "working", "main": "working"}


@pytest.mark.parametrize("flag", [{}, {"agent_type": "reviewer"}], ids=["plain", "--agent"])
def test_the_clients_compaction_agent_is_no_recipient(box, state, statuses, flag):
    main = box.session("main", inline=True, **flag)
    state.publish("Not for it")
    compactor = main.subagent(flag.get("agent_type", ""), start=False)
    assert compactor.batch() == ""
    compactor.stop()
    assert list(statuses()) == ["main"]


def test_the_main_agents_stop_supplies_stops_that_never_came(box, main, statuses):
    for key, parent in (("lost", None), ("background", None), ("nested", "background")):
        helper = main.subagent(agent_id=key)
        box.write(helper.transcript.with_suffix(".meta.json"), {"parentAgentId": parent})
        helper.batch()
    main.stop(background_tasks=[{"id": "background"}])
    assert list(statuses().values()) == ["idle", "stopped", "working", "working"]
    main.end()
    assert list(statuses().values()) == ["ended", "stopped", "ended", "ended"]


def test_a_killed_session_and_its_subagents_stop_showing_as_live(box, state):
    with subprocess.Popen(["sleep", "600"]) as client:
        box.session(env={"CLAUDE_PID": str(client.pid)}).subagent()
        assert len(state.agents()) == 2
        client.kill()
    box.session("survivor")
    assert box.sql("SELECT session_id FROM agents WHERE status != 'ended'") == [("survivor",)]


def test_a_reused_pid_is_not_the_same_process(box, state):
    with subprocess.Popen(["sleep", "600"]) as client:
        box.session(env={"CLAUDE_PID": str(client.pid)})
        box.sql("UPDATE conversations SET process = process || '0'")
        assert state.agents() == []
        client.kill()


def test_a_session_that_cannot_be_checked_ends_after_a_day_of_silence(box, state):
    with freeze_time(tick=True) as clock:
        agent = box.session(inline=True)
        clock.tick(86_000)
        assert len(state.agents()) == 1
        clock.tick(1000)
        assert state.agents() == []
        agent.prompt()
        assert len(state.agents()) == 1


def test_50_concurrent_starts_and_stops_lose_no_row(box, main):
    helpers = [main.subagent(f"type-{n}", f"a{n}", start=n % 2) for n in range(50)]
    names = ["SubagentStart", "SubagentStop"] * 25
    box.race([helper.payload(name) for helper, name in zip(helpers, names, strict=True)])
    box.state.agents()  # It applies any event that had to wait for the lock.
    rows = box.sql("SELECT agent_id, agent_type, status FROM agents WHERE kind = 'subagent'")
    expected = {(f"a{n}", f"type-{n}", "stopped" if n % 2 else "working") for n in range(50)}
    assert set(rows) == expected, box.errors()


@pytest.mark.parametrize("now", [False, True])
@pytest.mark.parametrize(
    ("to", "verdicts"),
    [("type:Explore", ["deny", None]), ("main", [None, "deny"]), ("all", ["deny", "deny"])],
)
def test_a_hold_binds_whoever_made_the_call(main, state, to, now, verdicts):
    callers = (main.subagent("Explore"), main)
    state.publish("Freeze", to=to, now=now, hold="tool:Read")
    assert [each.event("PreToolUse", tool_name="Read").verdict for each in callers] == verdicts
