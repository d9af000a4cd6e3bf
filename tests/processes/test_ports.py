"""What an agent is told about ports."""

import socket

import pytest

from tests.processes.machine import Agent

ERRORS = (
    "Error: listen EADDRINUSE: address already in use :::{port}",
    "listen tcp 127.0.0.1:{port}: bind: address already in use",
    "error when starting dev server:\nError: Port {port} is already in use",
    "Bind for 0.0.0.0:{port} failed: port is already allocated",
    "Web server failed to start. Port {port} was already in use.",
    "ERROR:    [Errno 98] error while attempting to bind on address ('::1', {port}, 0, 0):"
    " address already in use",
    "python3 -m http.server {port}\nOSError: [Errno 48] Address already in use",
    'File "/usr/lib/socketserver.py", line 472\nOSError: [Errno 98] Address already in use',
    "Error: That port is already in use.",
    "2031-05-06 12:30:45 [4242] ERROR Address already in use",
)


def failing(box, text):
    return f"cat {box.write(box.root / 'error.txt', text)}; false"


def test_a_server_that_cannot_bind_is_told_whose_the_port_is_and_a_free_one(machine):
    (pid, port), search = machine.agent("billing").serve("web"), machine.agent("search")
    assert "Address already in use" in search.run(f"{machine.program} second {port}")
    (line,) = search.told.splitlines()
    assert f"Port {port} is taken by @billing's `{machine.program} …` (pid {pid})" in line
    free = int(line.partition("take port ")[2].partition(",")[0])
    socket.create_server(("127.0.0.1", free)).close()


def test_each_servers_way_of_saying_so_is_understood(box, machine):
    (_, port), search = machine.agent("billing").serve("web"), machine.agent("search")
    for error in ERRORS:
        search.run(failing(box, error.format(port=port)))
        assert f"Port {port} is taken by @billing's" in search.told, error


def test_the_advice_fits_the_owner(box, machine):
    gone, search = machine.agent("gone"), machine.agent("search")
    orphan, own, persons = gone.serve("left"), search.serve("mine"), machine.persons_server("own")
    gone.leave()
    for (pid, port), words in (
        (orphan, "@gone left behind when it ended. End it with `kill {pid}`"),
        (own, "your own"),
        (persons, "the user's"),
    ):
        search.run(failing(box, ERRORS[0].format(port=port)))
        assert words.format(pid=pid) in search.told


def test_a_port_whose_holder_cannot_be_seen_is_still_taken(box, machine):
    search = machine.agent("search")
    with socket.socket() as unlisted:
        unlisted.bind(("127.0.0.1", 0))
        search.run(failing(box, ERRORS[3].format(port=unlisted.getsockname()[1])))
    assert "is taken, and not by an agent. Take port" in search.told


def test_nothing_is_said_of_a_port_that_is_free_and_a_log_is_remarked_on_once(box, machine):
    (_, port), search = machine.agent("billing").serve("web"), machine.agent("search")
    search.run(failing(box, ERRORS[0].format(port=81)))
    search.run("echo 'except EADDRINUSE:'")
    assert "Port" not in search.hooks.everything
    for _ in range(2):
        search.run(f"cat {box.write('dev.log', ERRORS[0].format(port=port))}")
    assert search.hooks.everything.count(f"Port {port} is taken") == 1


@pytest.mark.parametrize("is_persons", [False, True])
def test_a_request_to_another_worktrees_server_is_remarked_on_once(box, machine, is_persons):
    billing, search = machine.agent("billing"), machine.agent("search")
    _, port = machine.persons_server("own") if is_persons else billing.serve("web")
    box.write(box.root / "bin" / "curl", "#!/bin/sh\n").chmod(0o755)
    search.run(f"echo localhost:{port} > notes.txt; grep -c localhost:{port} notes.txt")
    assert "Port" not in search.told
    search.run(f"URL=http://127.0.0.1:{port}; curl -s $URL/health")
    place = box.project if is_persons else billing.cwd
    assert f"Port {port} is served from another worktree, {place}," in search.told
    search.run(f"curl localhost:{port}")
    assert "Port" not in search.told


def test_a_browser_tool_counts_but_its_own_server_and_another_projects_do_not(box, machine):
    billing, search = machine.agent("billing"), machine.agent("search")
    box.write(box.home / "api" / ".git" / "HEAD", "ref: refs/heads/main\n")
    elsewhere = Agent(machine, box.home / "api", "claude")
    for agent, is_told in ((search, False), (elsewhere, False), (billing, True)):
        url = f"http://localhost:{agent.serve(agent.cwd.name)[1]}/"
        call = {"tool_name": "mcp__browser__open", "tool_input": {"url": url}, "tool_use_id": url}
        search.hooks.event("PreToolUse", **call)
        told = search.hooks.event("PostToolBatch", tool_calls=[call]).context
        assert ("another worktree" in told) == is_told
