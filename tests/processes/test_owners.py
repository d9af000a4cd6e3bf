"""Whose a process is, as `processes` lists it."""

import os
import sys

import psutil
import pytest

from agentstate import InputError, clients
from agentstate.processes import marks, table
from tests.support import wait_for

_ASK = (
    "from agentstate.processes.owners import is_run_by_agent;"
    "from agentstate.store.connection import Store;import sys;"
    "print(is_run_by_agent(Store(sys.argv[1])))"
)


def servers(state):
    return {each.pid: (each.handle, each.orphan) for each in state.processes(listening=True)}


def test_a_server_is_listed_with_its_port_until_and_after_its_session_ends(box, machine):
    billing = machine.agent("billing")
    pid, port = billing.serve("web", "nohup {} --password=hunter22 >/dev/null 2>&1 &")
    machine.persons_server("own")
    (row,) = box.json("processes")
    assert (row["pid"], row["handle"], row["ports"]) == (pid, "billing", [port])
    assert (row["worktree"], row["orphan"]) == (str(billing.cwd), False)
    assert row["memory"] > 1e6
    assert f"{machine.program} web" in row["command"]
    assert "hunter22" not in row["command"]
    billing.leave()
    assert f"{pid}  @billing (orphan)  {port}" in box.cli("processes").stdout


@pytest.mark.parametrize("client", marks.VARIABLES)
def test_it_stays_the_agents_however_it_is_detached(machine, state, client):
    first, second = machine.agent("first", client), machine.agent("second", client)
    templates = (
        "({} &) >/dev/null 2>&1",
        "nohup sh -c 'cd /; {}; :' >/dev/null 2>&1 &",
        'env -i PATH="$PATH" {} >/dev/null 2>&1 &',
    )
    expected = {}
    for number, template in enumerate(templates):
        for agent, name in ((first, "first"), (second, "second")):
            expected[agent.serve(f"{name}{number}", template)[0]] = (name, False)
    assert servers(state) == expected


def test_it_follows_its_terminal_through_clear(box, machine, state):
    billing = machine.agent("billing")
    before, (pid, _) = billing.key, billing.serve("web")
    billing.clear()
    assert [(each.pid, each.agent) for each in state.processes()] == [(pid, billing.key)]
    box.sql("DELETE FROM conversations WHERE key = ?", before)
    assert servers(state) == {pid: ("billing", False)}


def test_a_killed_clients_processes_are_orphans(machine, state):
    billing = machine.agent("billing")
    pid, _ = billing.serve("web")
    billing.process.stdin.close()
    billing.process.stdin = None
    billing.process.wait()
    assert servers(state) == {pid: ("billing", True)}


def test_a_running_call_is_shown_as_it_was_typed(machine, state):
    command = f"{machine.program} web; true"
    shell = machine.agent("billing").begin_call(command)
    pid, _ = machine.server("web")
    listed = {each.pid: each.command for each in state.processes()}
    assert (listed.keys(), listed[shell]) == ({shell, pid}, command)


def test_the_clients_own_helpers_are_left_out(machine, state):
    claude, gemini = machine.agent("claude"), machine.agent("gemini", "gemini")
    project = {"CLAUDE_PROJECT_DIR": str(claude.cwd)}
    claude.helper("mcp", CLAUDE_CODE_SESSION_ID=claude.key, **project)
    claude.helper("hook", leads=True, **claude.variables, **project)
    gemini.helper("other-mcp", GEMINI_CLI="1")
    assert state.processes() == []
    exported = "CLAUDE_PROJECT_DIR=. AI_AGENT=claude-code_2_agent {} >/dev/null 2>&1 &"
    pid, _ = claude.serve("web", exported)
    assert servers(state) == {pid: ("claude", False)}


def test_in_a_tmux_that_an_agent_started_only_the_panes_that_calls_open_are_agents(machine, state):
    first, second, tmux = machine.agent("first"), machine.agent("second"), machine.tmux()
    own, _ = first.serve("own", f"{tmux} new -d '{{}}'")
    other, _ = second.serve("other", f"{tmux} new -d '{{}}'")
    for name, template in (("pane", "{}"), ("adopted", "({} &)"), ("daemon", "(setsid {} &)")):
        command = template.format(f"{machine.program} {name}")
        machine.repository.sh(f"{tmux} new -d '{command}; {machine.pause}'")
        machine.server(name)
    assert {each.pid for each in state.processes()} == {own, other}
    assert servers(state) == {own: ("first", False), other: ("second", False)}


def test_an_editor_that_an_agent_opened_is_the_persons_with_all_that_it_runs(box, machine, state):
    editor = box.write(box.root / "bin" / "code", f"#!/bin/sh\n{machine.program} task\n:\n")
    editor.chmod(0o755)
    machine.agent("billing").run("nohup code >/dev/null 2>&1 &")
    machine.server("task")
    assert state.processes() == []


def test_a_subagents_server_is_its_own_while_it_runs(machine, state):
    billing = machine.agent("billing")
    helper = billing.hooks.subagent()
    billing.serve("web", who=helper)
    assert [(each.handle, each.agent) for each in state.processes()] == [("billing", helper.key)]
    helper.stop()
    assert [each.agent for each in state.processes()] == [billing.key]


def test_another_agent_sees_no_values_and_cannot_stop_anything(box, machine, state):
    pid, _ = machine.agent("billing").serve("private-name")
    other = machine.agent("other")
    listing = other.run("agentstate processes")
    assert (str(pid) in listing, "private-name" in listing) == (True, False)
    hidden = f"env -i PATH=$PATH AGENTSTATE_HOME={box.state_home} agentstate"
    for command in ("agentstate", hidden):
        assert "only the user" in other.run(f"{command} processes --stop-orphans --yes; true")
    with pytest.raises(InputError, match="not pids"):
        state.stop_processes([pid])


def test_a_command_can_tell_whether_an_agent_started_it(box, machine):
    billing, answer = machine.agent("billing"), box.root / "answer"
    ask = f"{sys.executable} -c '{_ASK}' {box.state_home}"
    assert machine.repository.sh(ask).strip() == "False"
    assert billing.run(f"env -i {ask}; true").strip() == "True"
    billing.run(f"nohup {ask} >{answer} 2>&1 &")
    assert wait_for(lambda: answer.exists() and answer.read_text()).strip() == "True"


def test_it_works_with_only_what_macos_tells_a_user(machine, state, monkeypatch):
    def refuse():
        raise psutil.AccessDenied

    pid, port = machine.agent("billing").serve("web")
    monkeypatch.setattr(table, "_HAS_PROC", False)
    monkeypatch.setattr(psutil, "net_connections", refuse)
    monkeypatch.setattr(psutil, "pids", lambda: [os.getpid(), pid])
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
    assert [(each.pid, each.ports) for each in state.processes()] == [(pid, (port,))]


def test_every_client_has_its_variables_here():
    named = {name: clients.load(name).SESSION_VARIABLES[:1] for name in clients.NAMES}
    ours = {name: (each.session,) for name, each in marks.VARIABLES.items()}
    assert ours == {name: variables for name, variables in named.items() if variables}
