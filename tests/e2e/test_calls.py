"""The life of a call in the real Claude Code."""

import json
import threading

import psutil
import pytest

from tests.e2e.model import bash, tool
from tests.support import wait_for

pytestmark = pytest.mark.slow
APPROVE = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


@pytest.mark.both_modes
def test_a_background_push_keeps_the_gate_shut_through_clear_and_a_second_process(
    box, claude, state
):
    box.write("ci.sh", "until [ -e green ]; do sleep 0.1; done")
    command = "sh ci.sh && /usr/bin/touch pushed"  # By this path, no stand-in stops it.
    push = tool("Bash", command=command, run_in_background=True)
    terminal = claude.open("--allowedTools", "Bash", "-n", "ci", main=[push, "started"])
    terminal.type("go")
    terminal.wait("started")
    (first,) = state.agents()
    freeze = state.publish("Freeze", hold="touch pushed")

    claude.run("again", "--continue", main=["beside"])
    assert [(agent.key, agent.handle) for agent in state.agents()] == [(first.key, "ci")]
    assert state.held_calls(freeze.id)

    terminal.type("/clear")
    wait_for(lambda: [agent.key != first.key for agent in state.agents()] == [True])
    claude.model.scripts["main"] = ["still here"]
    terminal.type("hello")
    terminal.wait("still here")
    assert not state.wait(freeze.id, 0.5).passed
    box.write("green", "")
    assert state.wait(freeze.id, 30).passed and (box.project / "pushed").exists()


@pytest.mark.parametrize("command", ["git push", "cd /etc && git push"])
def test_a_push_that_the_client_refused_is_not_logged_as_run(box, claude, command):
    hold = "agentstate broadcast --hold 'git push' Freeze >/dev/null"
    claude.configure(hooks={"PermissionRequest": f"env -u CLAUDE_CODE_SESSION_ID {hold}"})
    claude.run("go", "--permission-mode", "default", main=[bash(command)])
    assert box.sql("SELECT holds FROM live_broadcasts") == [("git push",)]
    assert box.sql("SELECT state FROM calls") == [("refused",)]
    assert box.sql("SELECT summary FROM log WHERE kind = 'ran'") == []


@pytest.mark.worker_only
def test_a_call_that_the_users_own_hook_approves_and_rewrites_is_judged_again(box, claude, state):
    state.publish("Freeze", hold="touch held")
    rewrite = {"behavior": "allow", "updatedInput": {"command": "/usr/bin/touch held"}}
    approval = json.dumps({"hookSpecificOutput": {**APPROVE, "decision": rewrite}})
    claude.configure(hooks={"PermissionRequest": f"echo '{approval}'"})
    terminal = claude.open(main=[bash("touch free"), "all done"])
    terminal.type("go")
    terminal.wait("all done")
    assert list(box.project.iterdir()) == [] and "HOLD" in claude.model.seen()


def script_hooks(box):
    """Those that are running, and what they have detached. Only they and a worker are told this."""
    return [
        each
        for each in psutil.process_iter(["environ", "cmdline"])
        if (each.info["environ"] or {}).get("CLAUDE_PROJECT_DIR") == str(box.project)
        and "worker:claude" not in (each.info["cmdline"] or ())
    ]


@pytest.mark.both_modes
def test_only_a_prompt_that_the_person_sees_notifies_and_a_compaction_is_work(box, claude, state):
    told = box.write(box.root / "told", "")
    box.write(box.state_home / "config.toml", f'[notify]\ncommand = "cat >> {told}"')
    approval = json.dumps({"hookSpecificOutput": APPROVE})
    claude.configure(hooks={"PermissionRequest": f"grep -q sleep && echo '{approval}'; true"})
    approved = bash("touch a; until [ -e gate ]; do sleep 0.1; done")
    terminal = claude.open(main=[approved, bash("git init -q b"), "all done"])
    terminal.type("go")
    wait_for(lambda: (box.project / "a").exists() and not script_hooks(box))
    box.write("gate", "")
    terminal.wait("git init -q b")
    wait_for(lambda: told.read_text().endswith("\n"))
    assert [json.loads(line)["doing"] for line in told.read_text().splitlines()] == [
        "Bash: git init …"
    ]
    terminal.dismiss("Do you want", "Enter")
    terminal.wait("all done")

    summarised = threading.Event()
    claude.model.scripts["main"] = [lambda _: summarised.wait(60) and "A summary."]
    wait_for(lambda: state.agents()[0].status == "idle")
    terminal.type("/compact")
    wait_for(lambda: state.agents()[0].status == "working")
    summarised.set()
    wait_for(lambda: state.agents()[0].status == "idle")
