"""The resident worker, as a real process."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from agentstate import Runner
from agentstate.base.files import PACKAGE, is_settled
from agentstate.install import launcher
from tests.support import REPOSITORY, wait_for
from tests.support.worker import Shim

TIER = '[[tiers]]\nid = "no-deploys"\npattern = "deploy"\ntier = "T3"\ndescription = "Not by hand"'


@pytest.fixture
def agent(box):
    return box.session(inline=True)


@pytest.fixture
def shim(box, agent):
    """A worker that has its database open."""
    with Shim(box) as shim:
        assert shim.ask(call(agent, "ls")).output == {}
        yield shim


@pytest.fixture
def slow(box, agent):
    """A subagent whose calls wait until the file `go` holds their answer."""
    wait = ["sh", "-c", "touch waiting; until [ -e go ]; do sleep 0.05; done; cat go"]
    handler = 'name = "slow"\nkind = "guard"\nevents = ["PreToolUse"]\nagents = ["subagents"]'
    config = box.state_home / "config.toml"
    box.write(config, f"[[handlers]]\n{handler}\ntimeout = 20\nrun = {json.dumps(wait)}")
    wait_for(lambda: is_settled(config.stat().st_ctime_ns))
    return agent.subagent("Explore")


def call(agent, command, event="PreToolUse"):
    return agent.payload(event, tool_name="Bash", tool_input={"command": command}, tool_use_id="t")


def receipt(box):
    return box.sql("SELECT state FROM deliveries")[0][0]


def test_a_broadcast_counts_as_sent_only_once_the_shim_says_so(box, state):
    agent = box.session(inline=True)
    state.publish("Freeze")
    with Shim(box) as shim:
        shim.send(agent.payload("PostToolBatch", tool_calls=[]))
        answer = shim.read()
        assert "Freeze" in answer["reply"]["hookSpecificOutput"]["additionalContext"]
        assert shim.ask(agent.payload("Stop")).output == {}
        assert receipt(box) == "claimed"
        shim.write({"received": answer["token"]})
        assert shim.leave() == 0
    assert (receipt(box), box.errors()) == ("sent", [])


def test_what_a_killed_worker_had_reserved_is_delivered_by_the_next(box, state, agent, shim):
    state.publish("Freeze")
    shim.send(batch := agent.payload("PostToolBatch", tool_calls=[]))
    assert shim.read()["token"]
    shim.process.kill()
    box.sql("UPDATE injections SET claimed_tick = claimed_tick - 60")
    with Shim(box) as successor:
        assert "Freeze" in successor.ask(batch).context


def test_changed_settings_rules_and_holds_apply_at_the_next_event(box, state, agent, shim):
    def verdict(command):
        return shim.ask(call(agent, command)).verdict

    assert [verdict("rm a.lock"), verdict("make"), verdict("./deploy")] == [None] * 3
    box.write(".block", {"blocked": ["*.lock"]})
    assert verdict("rm a.lock") == "deny"
    for value, expected in (("0", None), ("1", "deny"), ("0", None)):
        box.write(box.state_home / ".env", f"AGENTSTATE_GUARD_BLOCK={value}")
        wait_for(lambda: is_settled(os.stat(box.state_home / ".env").st_ctime_ns))
        assert [verdict("rm a.lock") for _ in range(3)] == [expected] * 3  # Read, cached, kept.
    state.publish("Freeze", hold="make")
    assert verdict("make") == "deny"
    assert shim.ask(call(agent, "make"), env={"AGENTSTATE_DISABLE": "1"}).verdict is None
    box.write(".agentstate.toml", TIER)
    assert verdict("./deploy") == "deny"


def test_a_worker_that_has_had_to_validate_a_file_makes_way_for_a_small_one(box, agent, shim):
    path = box.write(".agentstate.toml", TIER)
    wait_for(lambda: is_settled(path.stat().st_ctime_ns))
    assert shim.ask(call(agent, "./deploy")).verdict == "deny"
    assert shim.ask(call(agent, "./deploy")) is None
    assert shim.process.wait(60) == 0
    with Shim(box) as successor:
        assert [successor.ask(call(agent, "./deploy")).verdict for _ in range(3)] == ["deny"] * 3


def test_a_changed_feed_arrives_and_its_sync_leaves_no_zombie(box, agent, shim):
    note = box.write(box.state_home / "brain-feed" / "a.md", "First thing")
    assert "First thing" in shim.ask(agent.payload("UserPromptSubmit", prompt="go")).context
    note.write_text("Second thing")
    box.sql("UPDATE feed_sources SET attempted_at = 0")
    batch = agent.payload("PostToolBatch", tool_calls=[])
    wait_for(lambda: "Second thing" in shim.ask(batch).context)
    wait_for(lambda: not psutil.Process(shim.process.pid).children())


def _replace_database(box):
    for path in box.state_home.glob("state.db*"):
        path.unlink()


def _upgrade_database(box):
    box.sql(f"PRAGMA user_version = {box.sql('PRAGMA user_version')[0][0] + 1}")


def _install_another_copy(box):
    launcher.write_script(str(box.state_home))


@pytest.mark.parametrize("change", [_replace_database, _upgrade_database, _install_another_copy])
def test_a_worker_that_is_out_of_date_declines_and_exits(box, agent, shim, change):
    change(box)
    number = shim.send(call(agent, "make"))
    assert (shim.read(), shim.read(), shim.process.wait(60)) == ({"id": number}, None, 0)
    assert box.errors() == []


@pytest.mark.parametrize("change", [_replace_database, _upgrade_database, _install_another_copy])
def test_it_also_declines_while_another_event_has_its_connection(box, agent, slow, change):
    with Shim(box) as shim:
        shim.send(call(slow, "ls"))
        wait_for((box.project / "waiting").exists)
        change(box)
        number = shim.send(call(agent, "make"))
        answer = shim.read()
        box.write("answer", {}).rename("go")
        assert answer == {"id": number}
        assert shim.process.wait(60) == 0


def test_a_worker_whose_package_is_upgraded_declines_and_exits(box, agent, monkeypatch):
    copy = box.root / "site" / "agentstate"
    shutil.copytree(PACKAGE, copy)
    shutil.copytree(REPOSITORY / "migrations", copy / "migrations")
    monkeypatch.setattr(launcher, "PACKAGE", str(copy))
    with Shim(box) as shim:
        assert shim.ask(call(agent, "ls")).output == {}
        os.replace(shutil.copy(Path(PACKAGE, "__init__.py"), box.root), copy / "__init__.py")
        assert shim.ask(call(agent, "ls")) is None
        assert shim.process.wait(60) == 0


def test_it_holds_no_transaction_between_events(box, state, agent, shim):
    state.publish("Freeze", hold="make")
    for payload in (call(agent, "make"), agent.payload("PostToolBatch", tool_calls=[])):
        assert shim.ask(payload).output
    wait_for(lambda: receipt(box) == "sent")
    with closing(sqlite3.connect(box.database, timeout=30)) as database:
        # This waits for every reader and writer, and says so if one stays.
        assert database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


def test_a_slow_event_holds_up_no_sibling_and_the_worker_shows_it_lives(box, state, agent, slow):
    state.publish("Freeze", hold="make")
    with Shim(box) as shim:
        number = shim.send(call(slow, "ls"))
        assert shim.process.stdout.readline() == b"\n"
        assert shim.ask(call(agent, "make")).verdict == "deny"
        shim.process.stdin.close()  # What is in hand is still answered.
        box.write("answer", {"deny": "Too slow"}).rename("go")
        answer = shim.read()
        assert answer["id"] == number and "Too slow" in json.dumps(answer["reply"])
        assert shim.process.wait(60) == 0


def test_a_bad_line_is_logged_and_costs_no_other_event(box, state, agent, shim):
    state.publish("Freeze", hold="make")
    lines = [b"{", b"\xff\0", b"[]", b"7", b"{}", b'{"received": 1}', b"[" * 100_000]
    shim.process.stdin.write(b"\n".join((*lines, b"", b" \r", b'{"received": "unknown"}\n')))
    for fields in ({}, {"payload": "text"}, {"payload": {}, "env": {"A": 1}}):
        shim.write({"id": 0, **fields})
        assert shim.read() == {"id": 0}
    assert shim.ask({"hook_event_name": ["?"]}).output == {}
    assert shim.ask(call(agent, "make \ud800 é")).verdict == "deny"
    assert shim.leave() == 0
    assert ["was skipped" in line for line in box.errors()] == [True] * (len(lines) + 3)


def test_script_hooks_leave_to_the_mod_only_what_their_own_session_s_mod_serves(box, state):
    def verdict(mark):
        env = {"CLAUDE_PID": str(os.getpid()), "AGENTSTATE_MOD": mark}
        return box.session(start=False, env=env).tool("Bash", command="make").verdict

    state.publish("Freeze", hold="make")
    with Shim(box) as shim:
        mark = f"{os.getpid()} {shim.process.pid}"
        assert verdict(f"{mark} PreToolUse") is None
        assert verdict(f"{mark} PostToolBatch") == verdict(f"1{mark} PreToolUse") == "deny"
    assert verdict(f"{mark} PreToolUse") == "deny"


def test_a_program_that_inherits_the_mod_s_mark_does_not_stand_aside(state, agent, monkeypatch):
    monkeypatch.setenv("CLAUDE_PID", "7")
    monkeypatch.setenv("AGENTSTATE_MOD", f"7 {os.getpid()} PreToolUse")
    state.publish("Freeze", hold="make")
    assert "HOLD: Freeze" in json.dumps(Runner().dispatch(call(agent, "make")))
