"""Named locks: the `lock` command, and the rules that need no cooperation."""

import os
import random
import shlex
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from agentstate import InputError, State
from tests.support import wait_for

RULE = '[[locks]]\nname = "devdb"\ncommands = ["make migrate", "pytest tests/integration"]\n'


@pytest.fixture
def start(box):
    """Starts `agentstate lock` on a shell script, in a session of its own."""
    started = []

    def start(script, *options, name="db", env=None):
        argv = [sys.executable, "-m", "agentstate", "lock", name, *options, "--", "sh", "-c"]
        process = subprocess.Popen(
            [*argv, script], env={**box.env, **(env or {})}, start_new_session=True
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def pid_in(box, name):
    path = box.project / name
    return int(wait_for(lambda: path.exists() and path.read_text(), name))


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_the_commands_input_output_and_status_pass_through(box):
    done = box.cli("lock", "db", "--", "sh", "-c", "cat; exit 7", stdin=b"in", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "")
    done = box.cli("lock", "db", "--", "no-such-program", check=False)
    assert (done.returncode, done.stderr) == (
        127,
        "agentstate: no-such-program: command not found\n",
    )
    assert box.sql("SELECT * FROM locks") == list((box.state_home / "locks").iterdir()) == []


def test_a_taken_lock_is_status_1_and_names_its_holder(box, state):
    with state.lock("db", command="psql --password=hunter2hunter2"):
        done = box.cli("lock", "DB", "--", "touch", "ran", check=False)
        assert done.returncode == 1
        assert "lock db is held by the operator for `psql" in done.stderr
        assert "hunter2" not in done.stderr
        (listed,) = box.json("lock", "--list")
        assert (listed["name"], listed["state"], listed["pid"]) == ("db", "held", os.getpid())
        with pytest.raises(InputError, match="gave up after"), state.lock("db", timeout=0.1):
            pass
        with state.lock("another"):
            assert box.sql("SELECT name FROM locks") == [("another",), ("db",)]
    assert not (box.project / "ran").exists()


@pytest.mark.parametrize("name", ["", "-x", "a b", "é", "a" * 65, "a\n"])
def test_a_bad_name_is_refused(state, name):
    with pytest.raises(InputError, match="bad lock name"), state.lock(name):
        pass


def test_waiters_are_served_in_order(state):
    served = []

    def queue(number):
        with State() as own, own.lock("db", wait=True):
            served.append(number)

    with ThreadPoolExecutor(6) as pool, state.lock("db"):
        for number in range(6):
            pool.submit(queue, number)
            wait_for(lambda wanted=number + 2: len(state.locks()) == wanted)
    assert served == list(range(6))


def test_a_signal_reaches_the_command_and_the_lock_outlasts_its_cleanup(box, state, start):
    trap = "echo $$ > cleaning; while ! test -e go; do sleep 0.05; done; exit 3"
    holder = start(f"trap '{trap}' TERM; sleep 600 & echo $! > child; wait")
    child = pid_in(box, "child")
    holder.terminate()
    pid_in(box, "cleaning")
    assert len(state.locks()) == 1
    box.write("go", "")
    assert holder.wait(60) == 3
    assert is_gone(child)
    assert state.locks() == []


@pytest.mark.parametrize("victim", ["wrapper", "command"])
def test_a_killed_holder_frees_the_lock_only_when_nothing_of_it_runs(box, state, start, victim):
    holder = start("echo $$ > shell; (sleep 600 & echo $! > orphan); sleep 600")
    orphan, shell = pid_in(box, "orphan"), pid_in(box, "shell")
    os.kill(holder.pid if victim == "wrapper" else shell, signal.SIGKILL)
    with state.lock("db", timeout=60):
        assert is_gone(orphan) and is_gone(shell)
    assert holder.wait(60) == (-9 if victim == "wrapper" else 137)


def test_what_a_finished_command_left_running_keeps_no_lock(box, state, start):
    assert start("sleep 600 & echo $! > server").wait(60) == 0
    server = pid_in(box, "server")
    assert not is_gone(server)
    assert state.locks() == []


def test_a_holder_may_take_its_lock_again(box):
    inner = f"{sys.executable} -m agentstate lock db -- echo inside"
    assert box.cli("lock", "db", "--", "sh", "-c", inner).stdout == "inside\n"


# A second lock, the kernel's, fails if any part of an earlier holder is still running.
CRITICAL = """
import fcntl, os, sys, time
witness = open("witness", "a")
try:
    fcntl.flock(witness, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    open("overlapped", "w")
with open(f"in-{sys.argv[1]}", "w") as file:
    file.write(str(os.getpid()))
time.sleep(float(sys.argv[2]))
"""


def test_twenty_racing_processes_never_overlap_though_holders_are_killed(box, state, start):
    box.write("critical.py", CRITICAL)
    chance = random.Random(15)
    fates = [chance.choice(("finish", "wrapper", "group", "terminate")) for _ in range(20)]

    def race(number):
        fate = fates[number]
        stay = 0.05 if fate == "finish" else 600
        process = start(f"{sys.executable} -IS critical.py {number} {stay}; true", "--wait")
        wait_for((box.project / f"in-{number}").exists, timeout=600)
        if fate == "group":
            os.killpg(process.pid, signal.SIGKILL)
        elif fate != "finish":
            process.send_signal(signal.SIGKILL if fate == "wrapper" else signal.SIGTERM)
        return process.wait(60)

    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(race, range(20)))
    assert not (box.project / "overlapped").exists()
    assert statuses == [{"finish": 0, "terminate": 143}.get(fate, -9) for fate in fates]
    wait_for(lambda: not state.locks())


def test_only_the_operator_can_release_a_lock(box, state, ann):
    with state.lock("db"):
        assert "only the operator" in ann.run("lock", "--release", "db", check=False).stderr
        assert box.cli("lock", "--release", "db").stdout.startswith("Released db from ")
        with state.lock("db"):
            pass
    with pytest.raises(InputError, match="nobody holds"):
        state.release_lock("db")


@pytest.fixture
def ann(box):
    box.write(box.state_home / "config.toml", RULE)
    return box.session(inline=True)


@pytest.fixture
def ben(box, ann):
    return box.session(inline=True)


def shell(agent, command="make migrate", **more):
    return agent.tool("Bash", command=command, **more)


def test_a_rule_denies_a_second_agent_and_tells_it_when_the_lock_is_free(box, ann):
    ann, ben = box.session(), box.session()
    assert shell(ann).verdict is None
    answer = shell(ben, "pytest tests/integration -x")
    (lock,) = box.state.locks()
    assert (answer.verdict, lock.agent) == ("deny", ann.key)
    assert f"lock devdb is held by {lock.holder} for `make migrate`" in answer.reason
    assert answer.reason.endswith(": agentstate lock devdb --wait -- pytest tests/integration -x")
    assert ben.batch() == ""
    ann.batch()
    assert "Lock devdb is free now" in ben.batch()
    assert ben.batch() == ""
    assert shell(ben).verdict is None
    assert box.errors() == []


@pytest.mark.parametrize(
    "command",
    ["make migrate", "cd db && make migrate | tail -3", "X='a b' make migrate"],
)
def test_the_command_that_a_denial_offers_is_not_denied(ann, ben, command):
    shell(ann)
    offered = shell(ben, command).reason.partition("queue for the lock: ")[2].splitlines()[0]
    assert offered.endswith(command) or shlex.split(offered)[-1] == command
    assert shell(ben, offered).verdict is None


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("make test", None),
        ("pytest tests/integration/", "deny"),
        ("pytest -x tests/unit ./tests/integration/test_a.py::test_b", "deny"),
        ("cd tests && pytest integration", "deny"),
        ("pytest tests/integration_notes tests/unit", None),
        ("echo make migrate", None),
        ("agentstate lock DevDB -- make migrate", None),
        ("agentstate lock other -- make migrate", "deny"),
        ("agentstate lock devdb -- true; make migrate", "deny"),
        ("timeout 60 sh -c 'make migrate'", "deny"),
    ],
)
def test_a_rule_matches_commands_that_are_not_under_its_lock(ann, ben, command, verdict):
    shell(ann)
    assert shell(ben, command).verdict == verdict


def test_a_command_that_no_hook_can_follow_is_denied_even_when_the_lock_is_free(state, ann):
    answer = shell(ann, "nohup make migrate >log &")
    assert answer.verdict == "deny" and "the tool's own option" in answer.reason
    assert (
        shell(ann, "agentstate lock devdb -- make migrate", run_in_background=True).verdict is None
    )
    assert state.locks() == []


def test_a_denied_call_and_a_check_take_no_lock(box, state, ann, ben):
    box.write("vault/.block", "")
    assert shell(ann, "make migrate > vault/log").verdict == "deny"
    assert state.check("make migrate").verdict == "allow"
    assert shell(ben).verdict is None
    assert state.check("make migrate").verdict == "deny"


def test_a_call_takes_all_of_its_locks_or_none(box, state, ann):
    box.write(".agentstate.toml", '[[locks]]\nname = "a-port"\ncommands = ["npm start"]\n')
    with state.lock("devdb"):
        reason = shell(ann, "npm start; make migrate").reason
        assert "agentstate lock a-port --wait -- agentstate lock devdb --wait -- bash" in reason
        assert [lock.name for lock in state.locks()] == ["devdb"]
    assert "Lock devdb is free" in ann.batch()


def test_events_that_do_not_end_the_call_leave_its_lock(ann, ben):
    holder, sibling = ann.subagent(), ann.subagent()
    shell(holder)
    assert shell(holder).verdict is None
    sibling.batch()
    ann.prompt()
    ann.stop(background_tasks=[{"id": holder.key}, {"id": sibling.key}])
    assert [shell(each).verdict for each in (sibling, ann, ben)] == ["deny"] * 3
    holder.stop()
    assert shell(ben).verdict is None


@pytest.mark.parametrize("ending", ["batch", "stop", "end"])
def test_a_calls_lock_ends_with_its_batch_its_turn_or_its_session(box, ann, ending):
    shell(ann)
    getattr(ann, ending)()
    assert box.sql("SELECT * FROM locks") == []


def test_a_calls_lock_ends_when_its_client_is_killed(box, ben):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
        shell(box.session(inline=True, env={"CLAUDE_PID": str(client.pid)}))
        assert shell(ben).verdict == "deny"
        client.kill()
    assert "Lock devdb is free" in ben.batch()


@pytest.mark.parametrize("ending", ["notification", "stop", "session"])
def test_a_call_that_is_moved_to_the_background_keeps_its_lock(ann, ben, ending):
    call = {"tool_name": "Bash", "tool_input": {"command": "make migrate"}, "tool_use_id": "t1"}
    said = (
        "Command did not complete within its 1s timeout and was moved to the background (ID: b7)."
    )
    ann.event("PreToolUse", **call)
    ann.event("PostToolBatch", tool_calls=[{**call, "tool_response": said}])
    ann.stop(background_tasks=[{"id": "b7"}])
    ben.stop(background_tasks=[])
    assert shell(ben).verdict == "deny"
    if ending == "notification":
        ann.event("UserPromptSubmit", prompt="<task-notification>\n<task-id>b7</task-id>\n")
    elif ending == "stop":
        ann.stop(background_tasks=[])
    else:
        ann.end()
    assert shell(ben).verdict is None


def test_of_agents_racing_for_a_lock_exactly_one_is_let_through(box, ann):
    agents = [box.session(inline=True) for _ in range(4)]
    line = threading.Barrier(len(agents))

    def attempt(agent):
        line.wait(60)
        return shell(agent).verdict

    with ThreadPoolExecutor(len(agents)) as pool:
        for _ in range(5):
            assert list(pool.map(attempt, agents)).count(None) == 1
            for agent in agents:
                agent.batch()


def test_a_lock_command_inside_a_locked_call_enters_and_a_siblings_does_not(box, ann):
    holder, sibling = ann.subagent(), ann.subagent()
    box.write("bin/make", f"#!/bin/sh\n{sys.executable} -m agentstate lock devdb -- true\n").chmod(
        0o755
    )
    env = {"CLAUDE_CODE_SESSION_ID": ann.key, "PATH": f"{box.project}/bin:{box.env['PATH']}"}

    def status(command):
        return subprocess.run(["sh", "-c", f"{command}; exit $?"], env=box.env | env).returncode

    shell(holder)
    shell(sibling, "sleep 100")
    assert status("make migrate") == 0
    # As a background command, whose call has ended.
    assert status(f"{sys.executable} -m agentstate lock devdb -- true make migrate") == 1


def test_a_call_whose_lock_cannot_be_recorded_is_put_to_the_person(box, ann):
    with closing(sqlite3.connect(box.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = shell(ann)
    assert (answer.verdict, answer.reason[:12]) == ("ask", "LOCK-UNKNOWN")


def test_a_projects_rule_binds_a_session_that_started_above_it(box, ann):
    box.write("api/.git/HEAD", "ref: refs/heads/main\n")
    box.write("api/.agentstate.toml", '[[locks]]\nname = "port"\ncommands = ["npm start"]\n')
    with box.state.lock("port"):
        assert shell(ann, "npm start").verdict is None
        assert shell(ann, "cd api && npm start").verdict == "deny"


@pytest.mark.parametrize("activity", ["true", "false"])
def test_a_prompt_typed_during_the_call_leaves_its_lock(ann, ben, activity):
    ann.env["AGENTSTATE_ACTIVITY"] = activity
    shell(ann)
    ann.prompt()
    assert shell(ben).verdict == "deny"


def test_the_person_is_told_of_a_rule_that_cannot_be_used(box, ann):
    box.write(box.state_home / "config.toml", RULE.replace("devdb", "dev db"))
    assert "config.toml" in shell(ann).output["systemMessage"]


def test_lock_rules_can_be_turned_off(ann, ben):
    shell(ann)
    ben.env["AGENTSTATE_GUARD_LOCKS"] = "false"
    assert shell(ben).verdict is None


def test_an_interrupt_arrives_once_whether_it_was_for_the_group_or_for_us(box, start):
    counter = (
        "import os, signal\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, awaited := {signal.SIGINT, signal.SIGUSR1})\n"
        "print(os.getpid(), file=open('pid', 'w'), flush=True)\n"
        "while True: print(signal.sigwait(awaited).name, file=open('got', 'a'), flush=True)"
    )
    holder = start(f'exec {sys.executable} -c "$CODE"', env={"CODE": counter})
    pid_in(box, "pid")
    wait_for(lambda: len(psutil.Process(holder.pid).children()) == 3, "the witness")
    got = box.write(box.project / "got", "")
    for send in (os.killpg, os.kill):
        got.write_text("")
        holder.send_signal(signal.SIGSTOP)  # Two signals that were pending together would be one.
        send(holder.pid, signal.SIGINT)
        if send is os.killpg:
            wait_for(got.read_text, "the group's signal")
        holder.send_signal(signal.SIGCONT)
        wait_for(got.read_text, "the interrupt")
        holder.send_signal(signal.SIGUSR1)
        wait_for(lambda: "SIGUSR1" in got.read_text(), "the last signal")
        assert got.read_text().split() == ["SIGINT", "SIGUSR1"]


def test_a_stopped_waiter_does_not_block_a_free_lock_and_keeps_its_request(box, state, start):
    with state.lock("db"):
        waiter = start("touch ran", "--wait")
        wait_for(lambda: len(state.locks()) == 2, "the waiter")
        with box.store() as store, store.write():  # Or it could stop with the write lock in hand.
            waiter.send_signal(signal.SIGSTOP)
            wait_for(lambda: psutil.Process(waiter.pid).status() == psutil.STATUS_STOPPED)
        os.utime(box.state_home / "locks" / state.locks()[1].id, (1, 1))
    with state.lock("db"):
        waiter.send_signal(signal.SIGCONT)
        assert [lock.state for lock in state.locks()] == ["held", "waiting"]
    assert waiter.wait(30) == 0 and (box.project / "ran").exists()
