"""The gate, and processes that may yet run a held command."""

import pytest

from tests.support import wait_for


@pytest.fixture
def deploy(box, machine):
    """A held program that runs until the file `done` is there."""
    script = f"#!/bin/sh\n{machine.program} deploying &\n{until(box)}\n"
    box.write(box.root / "bin" / "deploy", script).chmod(0o755)
    yield
    (box.root / "done").touch()


def until(box):
    return f"until [ -e {box.root}/done ] || [ ! -d {box.root} ]; do sleep 0.05; done"


def freeze(state, *agents, hold="git push", **options):
    entry = state.publish("Freeze", hold=[hold], **options)
    for agent in agents:
        agent.hooks.batch(), agent.hooks.stop()
    return entry.id


@pytest.mark.parametrize(
    ("client", "template"),
    [
        ("claude", "nohup sh -c '{}; git push' >/dev/null 2>&1 &"),
        ("gemini", "nohup sh -c '{}; git push' >/dev/null 2>&1 &"),
        ("codex", "echo '{}; git push' | sh >/dev/null 2>&1 &"),
    ],
)
def test_it_waits_for_a_detached_push_and_names_it(box, machine, state, client, template):
    billing = machine.agent("billing", client)
    billing.serve("unrelated")
    billing.run(template.format(until(box)))
    entry = freeze(state, billing)
    held = state.held_calls(entry)
    done = box.cli("receipts", entry, "--wait", "--timeout=0.1", check=False)
    assert done.returncode == 3
    assert f"of @billing (running as pid {held[0].pid})" in done.stderr
    billing.leave()
    assert state.held_calls(entry), "an orphan's push would land too"
    (box.root / "done").touch()
    assert state.wait(entry, 60).passed


def test_it_waits_for_a_held_command_that_a_script_is_running(box, machine, state, deploy):
    billing = machine.agent("billing")
    box.write(billing.cwd / "ship.sh", "deploy production\n:\n")
    billing.begin_call("sh ship.sh")
    machine.server("deploying")
    (held,) = state.held_calls(state.publish("Freeze", hold=["deploy production"]).id)
    assert (held.agent.handle, held.summary.endswith("deploy production")) == ("billing", True)
    assert state.held_calls(state.publish("Other", hold=["deploy staging"]).id) == []
    aimed = state.publish("Not yours", hold=["deploy"], to=["type:Explore"])
    assert state.held_calls(aimed.id) == []


def test_a_running_call_is_named_once_and_the_persons_process_never(box, machine, state, deploy):
    billing = machine.agent("billing")
    machine.start(["sh", "-c", f"{machine.pause}; echo git push; deploy() {{ :; }}; deploy"])
    billing.begin_call("deploy; true")
    machine.server("deploying")
    entry = state.publish("Freeze", hold=["deploy"]).id
    assert [each.pid for each in state.held_calls(entry)] == [None]
    (box.root / "done").touch()
    wait_for(lambda: len(state.processes()) == 1)
