"""A hook that cannot get the write lock forgets nothing."""

import marshal
import os
import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

from agentstate.hook import deferred


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("agentstate.store.connection._HOOK_PATIENCE", 0.01)


@contextmanager
def locked(box):
    with closing(sqlite3.connect(box.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        yield


def waiting(box):
    return deferred.backlog(str(box.state_home))


def test_a_freeze_returns_after_a_compaction_that_was_locked_out(box, state):
    agent = box.session(inline=True)
    state.publish("Deploy freeze", severity="critical")
    agent.prompt(), agent.batch()
    with locked(box):
        assert agent.start("compact") == ""
    assert "Deploy freeze" in agent.batch()
    assert (agent.batch(), waiting(box)) == ("", [])


@pytest.mark.parametrize("freed_in", ["the compaction's hook", "the next hook"])
def test_a_lock_that_is_freed_mid_hook_causes_no_second_copy(box, state, monkeypatch, freed_in):
    agent, keep = box.session(inline=True), deferred.keep
    agent.prompt()
    state.publish("Deploy freeze", severity="critical")
    steps = [lambda: agent.start("compact"), agent.batch, agent.batch, agent.batch]
    with closing(sqlite3.connect(box.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        heard = [steps.pop(0)()] if freed_in == "the next hook" else []
        monkeypatch.setattr(deferred, "keep", lambda *fact: (keep(*fact), rival.rollback()))
        heard += (step() for step in steps)
    assert "".join(heard).count("Deploy freeze") == 1


def test_a_compaction_behind_a_long_backlog_causes_no_second_copy(box, state, monkeypatch):
    agent, other = box.session(inline=True), box.session(inline=True)
    agent.prompt()
    state.publish("Deploy freeze", severity="critical")
    with locked(box):
        for _ in range(5):
            other.prompt()
    monkeypatch.setattr(deferred, "_SECONDS_AT_ONCE", -1)
    heard = [agent.start("compact")]
    monkeypatch.setattr(deferred, "_SECONDS_AT_ONCE", 60)
    heard += (agent.batch() for _ in range(2))
    assert ("".join(heard).count("Deploy freeze"), waiting(box)) == (1, [])


def test_the_gate_waits_for_an_agent_whose_prompt_was_locked_out(box, state):
    agent = box.session(inline=True)
    freeze = state.publish("Deploy freeze")
    with locked(box):
        agent.prompt()
        assert [each.status for each in state.agents()] == ["working"]
        assert (
            box.cli("receipts", freeze.id, "--wait", "--timeout", "0.1", check=False).returncode
            == 3
        )
        assert box.sql("SELECT status FROM agents") == [("idle",)]
    assert len(state.wait(freeze.id, 0.01).awaited) == 1
    assert box.sql("SELECT status FROM agents") == [("working",)]


def test_a_subagent_whose_stop_was_locked_out_keeps_no_claim(box, state):
    main = box.session(inline=True)
    helper = main.subagent()
    helper.run("claim", "src/**")
    other = box.session(inline=True)
    with locked(box):
        helper.stop()
        assert state.claims() == []
    assert other.tool("Write", file_path="src/a.py").verdict is None


def test_a_real_hook_defers_a_new_session_and_keeps_its_secrets_off_the_disk(box, state):
    state.publish("Deploy freeze")
    agent = box.session(start=False, env={"CLAUDE_CODE_MESSAGING_TOKEN": "hunter2"})
    with locked(box):
        agent.event("UserPromptSubmit", prompt="use password=hunter2")
    (name,) = waiting(box)
    assert b"hunter2" not in (box.state_home / "deferred" / name).read_bytes()
    assert state.unread() == {agent.key: 1}


@pytest.mark.parametrize("seed", range(5))
def test_locking_out_any_events_ends_in_the_same_agents(box, state, seed):
    def play(prefix, lockouts):
        choices, main = random.Random(seed), box.session(f"{prefix}-main", inline=True)
        helpers = [main.subagent("Explore", f"{prefix}-{n}", start=False) for n in range(2)]
        steps = [main.prompt, main.stop, main.batch, lambda: main.start("compact")]
        steps += [step for each in helpers for step in (each.start, each.stop)]
        for _ in range(15):
            step, is_locked = choices.choice(steps), choices.random() < lockouts
            with locked(box) if is_locked else closing(open(os.devnull)):
                step()
        found = state.agents(ended=True)
        return {each.key[2:]: each.status for each in found if each.key.startswith(prefix)}

    assert play("a", 0.7) == play("b", 0)
    assert waiting(box) == []


def test_an_event_is_not_applied_twice_when_its_file_outlives_the_commit(box, state, monkeypatch):
    agent = box.session(inline=True)
    with locked(box):
        agent.prompt()
    with monkeypatch.context() as killed:
        killed.setattr(deferred, "remove", lambda path: None)
        agent.stop()
    assert len(waiting(box)) == 1
    assert [each.status for each in state.agents()] == ["idle"]
    assert waiting(box) == []


def test_a_damaged_file_is_logged_and_holds_up_no_other(box, state):
    agent = box.session(inline=True)
    box.write(box.state_home / "deferred" / ("0" * 20), b"junk")
    agent.prompt()
    assert [each.status for each in state.agents()] == ["working"]
    assert "replaying" in box.errors()[0]


def test_an_event_that_a_newer_release_kept_is_applied(box, state):
    agent = box.session(inline=True)
    with locked(box):
        agent.prompt()
    path = box.state_home / "deferred" / waiting(box)[0]
    kept = marshal.loads(path.read_bytes())
    kept[0][1]["a_later_field"] = True
    path.write_bytes(marshal.dumps(kept))
    assert [each.status for each in state.agents()] == ["working"]
    assert box.errors() == []


def test_a_held_call_whose_end_was_locked_out_is_logged(box, state):
    agent = box.session(inline=True)
    push = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_use_id": "t1"}
    agent.event("PreToolUse", **push)
    state.publish("Freeze", hold="git push")
    with locked(box):
        agent.event("PostToolUse", **push)
    agent.batch()
    assert [row.kind for row in state.log()].count("ran") == 1


def test_a_hold_on_a_handle_binds_after_a_clear_that_was_locked_out(box, state):
    options = {"inline": True, "env": {"CLAUDE_PID": str(os.getpid())}}
    before = box.session(**options)
    state.publish("Freeze", hold="git push", to="@project")
    with locked(box):
        before.end("clear")
        after = box.session(start=False, **options)
        after.start("clear")
        assert after.tool("Bash", command="git push").verdict == "deny"
