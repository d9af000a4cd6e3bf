"""`--wait`: a status of 0 must mean that it is safe to go on."""

import subprocess
import sys
import time

import pytest

from agentstate.relay import membership, status
from tests.relay.wire import Wire
from tests.support import wait_for

PUSH = {"tool_name": "Bash", "tool_input": {"command": "cd . && git push origin topic"}}


@pytest.fixture
def worker(box):
    agent = box.session(inline=True)
    agent.prompt()
    return agent


def look(state, broadcast, **options):
    return state.wait(broadcast.id, 0.001, **options)


def test_broadcast_wait_waits_on_what_it_published(box, state, worker):
    command = [sys.executable, "-m", "agentstate", "broadcast", "--wait", "Freeze"]
    with subprocess.Popen(command, env=box.env, cwd=box.project, stdout=subprocess.PIPE) as gate:
        wait_for(state.entries)
        state.publish("Newer, and for nobody", to="type:Plan")
        assert gate.poll() is None
        assert "Freeze" in worker.batch()
        assert gate.wait(120) == 0


def test_it_exits_3_at_the_timeout_and_bad_options_publish_nothing(box, state, worker):
    for options in (["--wait", "--timeout", "soon"], ["--timeout", "1s"], ["--ignore-silent"]):
        assert box.cli("broadcast", *options, "x", check=False).returncode == 1
    assert state.entries() == []
    done = box.cli("broadcast", "--wait", "--timeout", "0.01", "x", check=False)
    assert done.returncode == 3 and "gave up waiting for @project" in done.stderr


def test_a_wait_for_a_held_call_alone_counts_no_readers(box, worker):
    worker.event("PreToolUse", tool_use_id="t1", **PUSH)
    result = {"tool_use_id": "t1", "tool_response": "Command running in background with ID: b7. "}
    worker.event("PostToolBatch", tool_calls=[{**PUSH, **result}])
    worker.stop(background_tasks=[{"id": "b7"}])
    gate = ("--hold", "git push", "--wait", "--timeout", "0.01", "Freeze")
    assert "\nwaiting for `" in box.cli("broadcast", *gate, check=False).stderr


@pytest.mark.parametrize("hears_each_call", [True, False])
def test_a_held_call_at_a_prompt_is_named_waited_for_and_logged(
    box, state, worker, hears_each_call
):
    worker.event("PreToolUse", tool_use_id="t1", **PUSH)
    worker.event("PermissionRequest", **PUSH)
    done = box.cli("broadcast", "--hold", "git push", "Freeze")
    assert "git push origin topic` of @project (at a permission prompt)" in done.stderr
    waited = box.cli("receipts", "--wait", "--timeout", "0.01", check=False)
    assert waited.returncode == 3 and "git push origin topic" in waited.stderr
    if hears_each_call:
        worker.event("PostToolUse", tool_use_id="t1", **PUSH)
    worker.batch()
    freeze = state.latest()
    assert look(state, freeze).passed
    ((handle, summary),) = box.sql("SELECT handle, summary FROM log WHERE kind = 'ran'")
    assert handle == "project" and "git push" in summary and freeze.id in summary


def test_an_agent_that_has_read_it_is_still_waited_for_while_a_held_call_runs(state, worker):
    state.publish("Freeze")
    worker.batch()
    worker.event("PreToolUse", tool_use_id="t1", **PUSH)
    progress = look(state, state.publish("Freeze", hold="git push"))
    assert (progress.awaited, progress.passed) == ([], False)
    assert [(call.agent.key, call.at_prompt) for call in progress.held] == [(worker.key, False)]


@pytest.mark.parametrize(
    ("tool", "tool_input", "hold", "is_held"),
    [
        ("Edit", {"file_path": "db/a.sql"}, "path:db/**", True),
        ("Read", {"file_path": "db/a.sql"}, "path:db/**", False),
        ("Bash", {"command": "echo x > db/a.sql"}, "path:db/**", True),
        ("mcp__db__migrate", {}, "tool:mcp__db__*", True),
        ("Bash", {"command": "echo git push"}, "git push", False),
    ],
)
def test_only_the_calls_that_a_hold_covers_count(state, worker, tool, tool_input, hold, is_held):
    worker.tool(tool, **tool_input)
    assert bool(state.held_calls(state.publish("Freeze", hold=hold).id)) == is_held
    assert state.held_calls(state.publish("Others", hold=hold, exclude="@project").id) == []


@pytest.mark.parametrize(
    ("tool", "hold", "is_held"),
    [
        ("Bash", "git push", True),
        ("Bash", "tool:Edit", False),
        ("Edit", "path:db/**", True),
        ("Edit", "git push", False),
        ("Read", "path:db/**", False),
    ],
)
def test_a_call_whose_text_is_not_recorded_counts_if_it_could_be_held(
    box, state, tool, hold, is_held
):
    agent = box.session(inline=True, env={"AGENTSTATE_ACTIVITY": "false"})
    agent.tool(tool, command="make", file_path="notes.md")
    freeze = state.publish("Freeze", hold=hold)
    assert bool(state.held_calls(freeze.id)) == is_held
    agent.batch()
    assert state.held_calls(freeze.id) == []


def test_a_call_that_the_hold_denied_is_not_running(state, worker):
    freeze = state.publish("Freeze", hold="git push")
    worker.batch()
    assert worker.event("PreToolUse", tool_use_id="t1", **PUSH).verdict == "deny"
    assert look(state, freeze).passed


def test_a_freeze_that_has_ended_or_not_begun_is_no_pass(state, worker):
    freeze = state.publish("Freeze", hold="git push")
    worker.batch(), worker.stop()
    assert look(state, freeze).passed
    unread = state.publish("The idle one will never read this")
    assert look(state, unread).passed
    state.retract(freeze.id), state.retract(unread.id)
    assert look(state, freeze).ended and look(state, unread).ended
    assert "its start" in look(state, state.publish("Later", hold="git push", at="+1h")).delay


@pytest.mark.parametrize("falls_silent", ["before", "after"])
def test_an_agent_that_was_working_on_a_silent_machine_is_no_pass(box, falls_silent):
    with Wire(box.root / "fleet") as wire:
        a, b = wire.node("a"), wire.node("b")
        busy, idle = b.agent(), b.agent()
        busy.prompt()
        a.receive(b.beat() + b.send())
        later = time.time() + status.SILENCE + 1
        if falls_silent == "before":
            membership.follow_heartbeats(a.store, a.settings, later)
        freeze, other = a.state.publish("Freeze"), a.state.publish("x", to="type:Plan")
        assert "the relay" in look(a.state, other).delay
        a.send()
        membership.follow_heartbeats(a.store, a.settings, later)
        progress = look(a.state, freeze)
        assert [agent.key for agent in progress.silent] == [busy.key]
        assert [receipt.agent.key for receipt in progress.idle] == [idle.key]
        assert look(a.state, other).passed and look(a.state, freeze, ignore_silent=True).passed
        wait = ("receipts", freeze.id, "--wait", "--timeout", "0.01")
        shut = a.cli(*wait, check=False)
        assert shut.returncode == 3 and "@project/b (working when its machine" in shut.stderr
        a.cli("forget", "host:b")
        a.cli(*wait)


def test_a_held_call_that_the_person_turned_down_is_not_logged_as_run(box, state, worker):
    worker.event("PreToolUse", tool_use_id="t1", **PUSH)
    state.publish("Freeze", hold="git push")
    result = {"tool_use_id": "t1", "tool_response": "The user doesn't want to proceed with this"}
    worker.event("PostToolBatch", tool_calls=[{**PUSH, **result}])
    assert box.sql("SELECT summary FROM log WHERE kind = 'ran'") == []


@pytest.mark.parametrize(
    ("command", "is_held"),
    [
        (f"git commit -F - <<'EOF'\n{'Why. ' * 2000}\nEOF\ngit push", True),
        ('git commit -m "Rotate the token:" && git push', True),
        ('TOKEN="$(git push)" make', True),
        ('TOKEN="abc" make', False),
    ],
    ids=["cut", "masked to the end", "in a masked value", "masked harmlessly"],
)
def test_a_held_command_is_not_missed_for_being_cut_or_masked(box, state, worker, command, is_held):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t1"}
    worker.event("PreToolUse", **call)
    assert bool(state.held_calls(state.publish("Freeze", hold="git push").id)) == is_held
    worker.event("PostToolUse", **call)
    assert len(box.sql("SELECT 1 FROM log WHERE kind = 'ran'")) == is_held


@pytest.mark.parametrize("ending", ["notice", "stop", "end"])
def test_a_held_call_in_the_background_is_waited_for_though_its_agent_is_idle(
    box, state, worker, ending
):
    worker.event("PreToolUse", tool_use_id="t1", **PUSH)
    result = {"tool_use_id": "t1", "tool_response": "Command running in background with ID: b7. "}
    worker.event("PostToolBatch", tool_calls=[{**PUSH, **result}])
    worker.stop(background_tasks=[{"id": "b7"}])
    freeze = state.publish("Freeze", hold="git push")
    assert [call.agent.key for call in look(state, freeze).held] == [worker.key]
    assert look(state, state.publish("Another", hold="make deploy")).passed
    if ending == "notice":
        worker.event("UserPromptSubmit", prompt="<task-notification><task-id>b7</task-id>")
    elif ending == "stop":
        worker.stop(background_tasks=[])
    else:
        worker.end()
    assert look(state, freeze).passed
    assert len(box.sql("SELECT 1 FROM log WHERE kind = 'ran'")) == 1
