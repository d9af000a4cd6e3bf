"""Failures that users of tools like this one report.

The rest are tested beside the code that prevents them: a locked database on first use and a WAL
that only grows in tests/store; a wiped settings file, a replaced symlink and a space in the path in
tests/install; a legacy locale in tests/hook; a network filesystem in tests/doctor.
"""

import pytest


def test_context_never_passes_the_cap_where_it_would_become_a_file_path(box, state):
    agent = box.session(env={"BROADCAST_MAX_BYTES_PROMPT": "1000000"})
    for number in range(8):
        state.publish(f"{number} " + "🚫x" * 3000)
    lengths = [len(agent.prompt().encode("utf-16-le")) // 2 for _ in range(3)]
    assert all(9000 < length <= 10_000 for length in lengths)


def test_a_hook_that_is_registered_twice_gives_one_copy(box, state):
    agent = box.session(env={"BROADCAST_MIN_INTERVAL_SEC": "60"})
    state.publish("Freeze", severity="critical")
    answers = box.race([agent.payload("UserPromptSubmit")] * 2, env=agent.env)
    assert sorted(answer.context.count("Freeze") for answer in answers) == [0, 1]


def test_a_stop_with_an_unknown_id_does_not_leave_the_real_agent_active_for_ever(box, state):
    main = box.session()
    main.subagent("Explore")
    main.subagent("", start=False).stop()
    main.stop(background_tasks=[])
    assert [agent.status for agent in state.agents(ended=True)] == ["idle", "stopped"]


def test_a_hook_that_is_switched_off_loads_no_library_and_opens_nothing(box):
    payload = box.session(start=False).payload("SessionStart")
    loaded = box.modules_loaded(payload, {"AGENTSTATE_DISABLE": "1"})
    assert "agentstate.settings" in loaded
    assert not loaded & {"json", "re", "filelock", "sqlite_utils", "dotenv"}
    assert not box.state_home.exists()


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m 'never git push --force origin main, or rm -rf /'",
        "rm -f scratch.txt && git push origin feature",
        "git push origin feature; tail -f main",
    ],
)
def test_a_guard_does_not_fire_on_a_message_or_a_neighbours_flag(box, command):
    box.write(".git/HEAD", "ref: refs/heads/feature\n")
    agent = box.session(env={"AGENTSTATE_GUARD_DEFAULTS": "true"})
    assert agent.tool("Bash", command=command).verdict is None
    assert agent.tool("Bash", command=f"{command}\ngit push -f origin main").verdict == "deny"
