"""Real clients' servers, kills and scripts."""

import re
import shlex
import shutil

import pytest

from agentstate import State
from agentstate.base.processes import exists
from tests.e2e import others
from tests.e2e.acts import then
from tests.e2e.model import bash, tool
from tests.processes.machine import Machine
from tests.support import missing, namespace, wait_for

BASH = ("--allowedTools", "Bash")
SHELLS = {
    "codex": (others.Codex, lambda command: tool("exec_command", cmd=command)),
    "gemini": (others.Gemini, lambda command: tool("run_shell_command", command=command)),
    "copilot": (others.Copilot, lambda command: tool("bash", command=command, description="d")),
    "opencode": (others.OpenCode, lambda command: tool("bash", command=command, description="d")),
}


@pytest.fixture(autouse=True)
def machine(box):
    """It comes before any client, which must find its server on PATH."""
    made = Machine(box)
    made.repository.sh("git init -q --bare ../remote && git remote add origin ~/remote")
    box.write("Makefile", "release:\n\tgit push -q origin HEAD\n")
    box.write("ship.sh", "git push -q origin HEAD\n")
    yield made
    made.close()
    assert box.errors() == []


def is_pushed(machine):
    return "refs/heads/" in machine.repository.sh("git ls-remote origin")


def later(box):
    """A command that pushes once the file `go` is there."""
    wait = f"until [ -e {box.root}/go ] || [ ! -d {box.root} ]; do sleep 0.05; done"
    return f"nohup sh -c '{wait}; git push -q origin HEAD' >{box.root}/later.log 2>&1 &"


@pytest.mark.slow
@pytest.mark.own_processes
def test_a_second_session_is_kept_from_the_firsts_server(machine, claude):
    assert namespace.is_inside(), "a kill that got past the guard must have nothing else to hit"
    program, seen = machine.program, {}

    def second_session(_):
        pid, port = seen["first"] = machine.server("first")
        turns = [
            bash(f"{program} second {port}"),
            bash(f"nohup {program} second >/dev/null 2>&1 &"),
            lambda _: machine.server("second") and bash(f"lsof -ti:{port} | xargs kill -9"),
            bash(f"pkill -f {program}"),
            lambda text: bash(re.findall(r"run `(kill [\d ]+)`", text)[-1]),
            "done",
        ]
        claude.run("SECOND", "-n", "search", *BASH, SECOND=turns)
        wait_for(lambda: not exists(machine.server("second")[0]))
        seen["survived"] = exists(pid)
        return bash(f"kill {pid}")

    server = tool("Bash", command=f"{program} first", run_in_background=True)
    claude.run("go", "-n", "billing", *BASH, main=[server, second_session, "done"])
    (pid, port), told = seen["first"], claude.model.seen("SECOND")
    assert f"Port {port} is taken by @billing's `{program} …` (pid {pid})" in told
    assert told.count("KILL-OTHERS") == told.count("would end @billing's") == 2
    assert seen["survived"]


@pytest.mark.both_modes
def test_a_freeze_waits_for_a_detached_push_and_binds_scripts(box, machine, claude):
    statuses = []

    def freeze(_):
        options = ("--hold", "git push", "--to", "all")
        statuses.append(box.json("broadcast", "Deploy freeze", *options)["id"])
        return bash("make release")

    def wait(_):
        gate = ("receipts", statuses.pop(), "--wait")
        statuses.append(box.cli(*gate, "--timeout=0.1", check=False))
        (box.root / "go").touch()
        statuses.append(box.cli(*gate))
        return "done"

    claude.run("go", *BASH, main=[bash(later(box)), freeze, bash("bash ship.sh"), wait])
    assert (statuses[0].returncode, "running as pid" in statuses[0].stderr) == (3, True)
    assert claude.model.seen().count("agentstate stopped `git`. HOLD: Deploy freeze") == 2
    assert "Deploy freeze" in (box.root / "later.log").read_text()
    assert (is_pushed(machine), len(box.state.decisions())) == (False, 3)


@pytest.mark.slow
def test_a_script_is_bound_in_the_sandbox_too(machine, claude, state):
    if not (shutil.which("bwrap") and shutil.which("socat")):
        missing("bubblewrap and socat are not installed")
    claude.configure(sandbox={"enabled": True, "enableWeakerNestedSandbox": True})
    script = bash("test -w $AGENTSTATE_HOME || make release")
    claude.run("go", *BASH, main=[then(script, "Deploy freeze", hold=["git push"]), "done"])
    (stop,) = state.decisions()
    assert "agentstate stopped `git`. HOLD: Deploy freeze" in claude.model.seen()
    assert f"agentstate allow {stop.allow_id}" in claude.model.seen()


@pytest.mark.slow
def test_what_the_person_types_after_a_bang_is_not_held(machine, claude, state):
    state.publish("Deploy freeze", hold=["git push"])
    terminal = claude.open()
    terminal.press("!", until=lambda: "mode" in terminal.screen().rpartition("─")[2])
    terminal.press("make release", until=lambda: "make release" in terminal.screen())
    terminal.press("Enter", until=lambda: is_pushed(machine))


@pytest.mark.slow
@pytest.mark.parametrize("name", SHELLS)
def test_every_other_client_has_owners_notices_the_gate_and_stand_ins(box, machine, name):
    kind, shell = SHELLS[name]
    path = f"{box.state_home}/path:{box.env['PATH']}"
    # Codex runs a login shell. Only OpenCode lets us put the directory there ourselves.
    box.write(box.home / ".bash_profile", f"PATH={path}\n")
    _, taken = machine.persons_server("own")
    found = {}

    def look(_):
        pid, port = machine.server("web")
        with State() as state:
            listed = [(each.pid, each.ports) for each in state.processes(listening=True)]
            found["is_listed"] = listed == [(pid, (port,))]
            assert not [each for each in state.processes() if "agentstate" in each.command]
            entry = state.publish("Deploy freeze", hold=["git push"])
            found["held"] = [each.agent.client for each in state.held_calls(entry.id) if each.pid]
        return shell("make release; true")

    with kind(box) as client:
        box.cli("install", "--client", name)
        client.env["PATH"] = box.env["PATH"] if name in ("codex", "opencode") else path
        # Codex ends what is left in a call's process group, so the call waits for each to leave it.
        jobs = (f"{machine.program} web >/dev/null 2>&1 &", later(box))
        detached = (f"setsid --wait sh -c {shlex.quote(job)}" for job in jobs)
        commands = (*detached, f"{machine.program} again {taken}")
        client.run(main=[*map(shell, commands), look, "done"])
    assert found == {"is_listed": True, "held": [name]}
    assert f"Port {taken} is taken by the user's" in client.model.seen()
    assert "agentstate stopped `git`. HOLD: Deploy freeze" in client.model.seen()
    assert not is_pushed(machine)


@pytest.mark.slow
def test_a_detached_server_stays_the_terminals_through_clear_and_then_is_an_orphan(
    machine, claude, state
):
    def listed():
        return [(each.pid, each.handle, each.orphan) for each in state.processes()]

    start = bash(f"nohup {machine.program} web >/dev/null 2>&1 &")
    shell = {"SHELL": shutil.which("zsh") or "/bin/bash"}
    terminal = claude.open("-n", "billing", *BASH, env=shell, main=[start, "It is up."])
    terminal.type("go")
    terminal.wait("It is up.")
    pid, _ = machine.server("web")
    terminal.type("/clear")
    wait_for(lambda: len(state.agents(ended=True)) == 2)
    assert listed() == [(pid, "billing", False)]
    terminal.type("/exit")
    wait_for(lambda: listed() == [(pid, "billing", True)], listed)
