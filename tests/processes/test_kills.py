"""The guard on kills. Every command here is only judged."""

import os
import shutil
import socket
from random import Random

import pytest

from tests.support import missing

BY_NAME = """
pkill {name}
pkill -9 -f '{name} web'
pkill -KILL -x {name} || true
pkill --signal INT -f "[s]{tail}.*web|nothing-else"
pkill -if '{upper}[[:space:]]+web'
pkill -o {name}
killall {name}
killall -s HUP -r '^{name}$'
sudo killall -9 {name}
kill $(pgrep -f {name})
kill -9 `pidof -x {name} {name}`
pgrep -f {name} | xargs -r kill
pgrep -af {name} | grep web | cut -d' ' -f1 | xargs -I@ kill -TERM @
ps aux | grep {name} | grep -v grep | awk '{{print $2}}' | xargs kill -9
ps -ef | awk '/{name}/ && !/awk/ {{print $2}}' | while read pid; do kill $pid; done
ps ax | grep 'nothing-else\\|{name}' | while read pid rest; do kill "$pid"; done
for each in $(pgrep {name}); do /bin/kill -s KILL $each; done
bash -c 'sleep 1; pkill -f {name}' &
"""
BY_PORT = """
lsof -ti:{port} | xargs kill -9
lsof -t -i :{port} -sTCP:LISTEN | xargs kill
kill -9 $(lsof -ti tcp:1,{port})
PID=$(lsof -nP -iTCP:{port} -sTCP:LISTEN -t | head -1); [ -n "$PID" ] && kill $PID
lsof -i -P -n | grep :{port} | awk '{{print $2}}' | xargs kill
lsof -i:{port} | grep LISTEN | tail -n 1 | awk '{{print $2}}' | sort -u | xargs kill
for port in 1 {port}; do fuser -k $port/tcp; done
fuser -k -9 -n tcp {port}
npx --yes kill-port 1 {port}
pnpm kill-port {port}
kill $(ss -ltnp 'sport = :{port}' | grep -oP 'pid=\\K[0-9]+')
netstat -tlnp | grep ':{port} ' | awk '{{print $7}}' | cut -d/ -f1 | xargs kill
"""
BY_NUMBER = """
kill {pid}
kill -9 {own} {pid}
kill -- -{group}
kill -TERM -$(ps -o pgid= -p {pid} | tr -d ' ')
pkill -g {group}
kill $(cat {pid_file})
kill "$(< {pid_file})"
xargs kill < {pid_file}
pkill -F {pid_file}
lsof -t +D {worktree} | xargs kill
fuser -k {worktree}
"""
HARMLESS = """
kill {own}
pkill -f '{name} mine'
pkill -n {name}
lsof -ti:{own_port} | xargs kill -9
pgrep -af {name} | grep -v web | awk '{{print $1}}' | xargs kill
kill -0 {pid}
pkill -0 {name}
kill -l {pid}
kill %1 $! $UNKNOWN
pkill -f {name}-nothing
pkill -f '{name}('
pkill web
pkill -u nobody-at-all {name}
pkill -P {own} {name}
fuser {port}/tcp
fuser -k {port}/udp
lsof -ti:{port} -a -c other | xargs kill
lsof -i:{port}; pgrep {name}; kill {own}
docker exec app pkill {name}
ssh host 'kill {pid}'
git commit -m 'pkill {name}'
kill 99999999999999999999
"""


@pytest.fixture
def pair(box, machine):
    """The agent that kills, and the facts about its server and @billing's."""
    billing, search = machine.agent("billing"), machine.agent("search")
    (pid, port), (own, own_port) = billing.serve("web"), search.serve("mine")
    name = machine.program
    return search, {
        "name": name,
        "tail": name[1:],
        "upper": name.upper(),
        "pid": pid,
        "port": port,
        "own": own,
        "own_port": own_port,
        "group": os.getpgid(pid),
        "pid_file": box.write("web.pid", f"{pid}\n"),
        "worktree": billing.cwd,
    }


def commands(templates, facts):
    return [line.format(**facts) for line in templates.splitlines() if line]


def test_a_kill_that_would_hit_another_agents_server_is_denied_however_it_is_spelled(pair):
    search, facts = pair
    answers = {each: search.judge(each) for each in commands(BY_NAME + BY_PORT + BY_NUMBER, facts)}
    named = f"@billing's `{facts['name']} …` (pid {facts['pid']})"
    wrong = {
        command: answer.reason
        for command, answer in answers.items()
        if answer.verdict != "deny" or named not in answer.reason
    }
    assert wrong == {}


def test_a_kill_of_its_own_or_of_nothing_passes(pair):
    search, facts = pair
    answers = {each: search.judge(each) for each in commands(HARMLESS, facts)}
    assert {command: answer.reason for command, answer in answers.items() if answer.verdict} == {}


def test_the_denial_gives_a_safe_way(pair):
    search, facts = pair
    assert f"run `kill -9 {facts['own']}`." in search.judge(f"pkill -9 {facts['name']}").reason
    reason = search.judge(f"fuser -k {facts['port']}/tcp").reason
    free = int(reason.partition("Port ")[2].split()[0])
    socket.create_server(("127.0.0.1", free)).close()


def test_the_operator_can_allow_it_or_switch_the_guard_off(pair, state):
    search, facts = pair
    command = f"kill {facts['pid']}"
    assert search.judge(command).verdict == "deny"
    state.allow()
    assert [search.judge(command).verdict for _ in range(2)] == [None, "deny"]
    search.hooks.env["AGENTSTATE_GUARD_KILLS"] = "0"
    assert search.judge(command).verdict is None


def test_an_orphan_may_be_killed_and_its_own_after_clear(machine):
    billing, search = machine.agent("billing"), machine.agent("search")
    billing.serve("web"), search.serve("mine")
    billing.clear(), search.clear()
    assert "@billing's" in search.judge(f"pkill {machine.program}").reason
    billing.leave()
    assert search.judge(f"pkill {machine.program}").verdict is None


def test_the_persons_process_is_asked_about_unless_it_is_named_by_number(machine):
    search, (pid, port) = machine.agent("search"), machine.persons_server("own")
    for command in (f"pkill {machine.program}", f"lsof -ti:{port} | xargs kill"):
        answer = search.judge(command)
        assert (answer.verdict, f"(pid {pid})" in answer.reason) == ("ask", True)
    assert search.judge(f"kill {pid}").verdict is None


def test_lsof_also_finds_whoever_is_connected_to_the_port(machine):
    search = machine.agent("search")
    _, port = search.serve("mine")
    machine.start(["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo; {machine.pause}"],
        stdout=-1).stdout.readline()  # fmt: skip
    assert search.judge(f"lsof -ti:{port} | xargs kill").verdict == "ask"
    assert search.judge(f"lsof -ti:{port} -sTCP:LISTEN | xargs kill").verdict is None


def test_no_client_may_be_killed_nor_anothers_helper(box, machine):
    billing, search = machine.agent("billing"), machine.agent("search")
    theirs, own = billing.helper("theirs")[0], search.helper("own")[0]
    program = box.root / "codex"
    program.symlink_to(shutil.which("cat"))
    unhooked = machine.start([program], stdin=-1)
    for target, words in (
        (billing.process.pid, "the client of @billing"),
        (search.process.pid, "your own client"),
        ("-9 $PPID", "your own client"),
        ("-9 -1", "@billing"),
        (unhooked.pid, "a client"),
        (theirs, "@billing's"),
    ):
        answer = search.judge(f"kill {target}")
        assert (answer.verdict, words in answer.reason) == ("deny", True), answer.reason
    assert search.judge(f"kill {own}").verdict is None


def test_subagents_are_kept_from_each_others_but_not_from_their_sessions(machine):
    billing = machine.agent("billing")
    first, second = billing.hooks.subagent("First"), billing.hooks.subagent("Second")
    shared, theirs = billing.serve("shared")[0], billing.serve("theirs", who=first)[0]
    assert "First" in billing.judge(f"kill {theirs}", second).reason
    assert billing.judge(f"kill {shared}", second).verdict is None
    assert billing.judge(f"kill {theirs}", first).verdict is None
    assert billing.judge(f"kill {theirs}").verdict is None


def test_a_kill_of_tmux_counts_for_its_panes(machine):
    billing, search, tmux = machine.agent("billing"), machine.agent("search"), machine.tmux()
    assert search.judge(f"{tmux} kill-server").verdict is None
    search.serve("mine", f"{tmux} new -d -s mine '{{}}'")
    assert search.judge(f"{tmux} kill-server").verdict is None
    machine.repository.sh(f"{tmux} new -d -s person '{machine.pause}'")
    assert search.judge(f"{tmux} kill-server").verdict == "ask"
    billing.serve("web", f"{tmux} new -d -s web '{{}}'")
    server = machine.repository.sh(f"{tmux} display -p '#{{pid}}'").strip()
    for command in (f"{tmux} kill-server", f"{tmux} kill-session -t web", f"kill {server}"):
        assert "@billing's" in search.judge(command).reason
    assert search.judge(f"{tmux} kill-session -t mine").verdict is None
    assert search.judge(f"{tmux} kill-session -a -t mine").verdict == "deny"


def test_no_arguments_make_the_guard_fail(machine):
    search, random = machine.agent("search"), Random(1)
    starts = (
        "kill",
        "pkill",
        "killall",
        "fuser -k",
        "npx kill-port",
        f"{machine.tmux()} kill-pane",
    )
    stages = ("lsof", "pgrep", "ps", "ss", "pidof", "cat", "grep", "awk", "head", "tail")
    words = r"-- - '' -i -s -p -P -n -F -t -o -a -u +D : :0-99999 ٣ ² / '(' '\' '[[:x:]]' $X"
    for _ in range(25):
        start, first, second = (
            " ".join((random.choice(each), *random.choices(words.split(), k=random.randrange(4))))
            for each in (starts, stages, stages)
        )
        command = f"{start} $({first} | {second})"
        assert "GUARD-" not in search.judge(command).reason, command


LISTINGS = """
pgrep {name}
pgrep -f '{name} (web|none)$'
pgrep -xf '.*{name} mine'
pgrep -n {name}
pgrep -g {group}
lsof -ti:{port}
lsof -t -i tcp:{port},{own_port} -a -c {name}
lsof -t -iUDP:{port}
fuser {own_port}/tcp
ps ax | grep -w {name} | grep -iv 'MINE\\|grep' | awk '{{print $1}}'
"""


def test_it_finds_what_the_real_listings_print(machine, pair):
    """Only the half of each command that lists is run."""
    if not all(map(shutil.which, ("pgrep", "lsof", "fuser"))):
        missing("pgrep, lsof or fuser is not installed")
    search, facts = pair
    for listing in commands(LISTINGS, facts):
        script = machine.box.write(machine.box.root / "listing.sh", f"{listing}\n:\n")
        printed = machine.repository.sh(f"sh {script}").split()
        answer = search.judge(f"kill $({listing})")
        assert (answer.verdict == "deny") == (str(facts["pid"]) in printed), listing
        if answer.verdict:
            assert (f"kill {facts['own']}" in answer.reason) == (str(facts["own"]) in printed)
