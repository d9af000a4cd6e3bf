"""The installed command, given the worst that a client or a machine can do."""

import json
import pkgutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import agentstate
from agentstate.base import log
from agentstate.install import launcher

BATCH = {"hook_event_name": "PostToolBatch", "session_id": "s"}
BAD_INPUT = {
    "empty": b"",
    "malformed": b'{"hook_event_name": ',
    "not UTF-8": b"\xff\xfe\x80",
    "not an object": b"[1]",
    "no fields": b"{}",
    "deeply nested": b"[" * 500_000,
    "unknown event": {**BATCH, "hook_event_name": "Sneeze"},
    "wrong types": {**BATCH, "cwd": 7, "agent_id": [], "transcript_path": {}, "tool_name": 1.5},
    "unusable text": {**BATCH, "session_id": "\ud800\0", "cwd": "\0", "transcript_path": "\0"},
    "bad tool input": {
        **BATCH,
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": 1,
    },
    "20 MB": {**BATCH, "tool_calls": [{"tool_response": "x" * 20_000_000}]},
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_status_0_and_valid_output_or_none(box, state, name):
    state.publish("Pending")
    answer = box.hook(BAD_INPUT[name])
    assert (answer.returncode, answer.stderr, answer.verdict) == (0, b"", None)
    assert ("Pending" in answer.context) == (name in ("wrong types", "unusable text", "20 MB"))


@pytest.mark.parametrize("locale", ["C", "POSIX", "ja_JP.SJIS", "en_US.CP1252"])
def test_no_locale_damages_the_text(box, state, locale):
    state.publish("Gelé 凍結 🚫", to="project:凍結")
    payload = json.dumps({**BATCH, "cwd": str(box.project / "凍結")}, ensure_ascii=False)
    answer = box.hook(payload.encode(), env={"LC_ALL": locale, "PYTHONIOENCODING": "cp1252"})
    assert "Gelé 凍結 🚫" in answer.context


def test_a_projects_own_modules_are_never_imported(box, state):
    for name in ("json", "os", "agentstate", "agentstate_hook", "sitecustomize", "__future__"):
        box.write(f"{name}.py", "print('hijacked'); raise SystemExit(2)")
    state.publish("Safe")
    assert "Safe" in box.hook(BATCH, env={"PYTHONPATH": str(box.project)}).context


def test_once_the_package_is_gone_the_command_does_nothing():
    command = launcher.argv("claude")
    without_paths = [*command[: command.index("claude") + 1], "/nowhere"]
    done = subprocess.run(without_paths, input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_stray_print_cannot_reach_the_reply(box, state):
    state.publish("Intact")
    command = list(launcher.argv("claude"))
    noisy = "sys.addaudithook(lambda e, _: e == 'import' and print('noise', flush=True))\n"
    place = command.index("-c") + 1
    command[place] = command[place].replace("agentstate_hook.main", noisy + "agentstate_hook.main")
    done = subprocess.run(command, input=json.dumps(BATCH).encode(), capture_output=True)
    assert b"noise" in done.stderr
    assert "Intact" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_no_module_prints_on_import():
    names = [module.name for module in pkgutil.walk_packages(agentstate.__path__, "agentstate.")]
    done = subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_with_the_database_locked_a_hook_gives_up_and_loses_nothing(box, state):
    agent = box.session()
    state.publish("Patient")
    with closing(sqlite3.connect(box.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        answer = agent.event("PostToolBatch")
    assert (answer.returncode, answer.stdout) == (0, b"")
    assert "locked" in box.errors()[0]
    assert "Patient" in agent.batch()


def test_a_hook_with_nothing_due_takes_no_write_lock(box, state):
    agent = box.session()
    state.publish("Read already", severity="alert")
    agent.prompt(), agent.batch()
    with closing(sqlite3.connect(box.database)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        agent.tool("Bash", command="ls"), agent.batch(), agent.prompt()
    assert box.errors() == []


def test_a_corrupt_database_is_reported_and_left_as_it_is(box):
    box.write(box.database, b"not a database" * 1000)
    answer = box.hook(BATCH)
    assert (answer.returncode, answer.stdout) == (0, b"")
    assert "doctor --fix" in box.errors()[0]
    assert box.database.read_bytes() == b"not a database" * 1000


def test_a_home_that_cannot_be_made_blocks_nothing(box):
    answer = box.hook(BATCH, env={"AGENTSTATE_HOME": str(box.write("a-file", "") / "home")})
    assert (answer.returncode, answer.stdout) == (0, b"")


def test_the_log_is_bounded(box):
    for number in range(2000):
        log.record(str(box.state_home), "here", f"{number} " + "x" * 5000)
    assert sum(path.stat().st_size for path in box.state_home.iterdir()) < 2.1 * log.MAX_BYTES
    assert log.recent(str(box.state_home), 0)[-1]["error"].startswith("1999 ")
