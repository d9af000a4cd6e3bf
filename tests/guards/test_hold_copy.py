"""Holds bind with a damaged database, and with the package gone."""

import json
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from freezegun import freeze_time

from agentstate import State, clients, events
from agentstate.base.files import shipped
from agentstate.broadcasts import hold_copy
from agentstate.doctor import salvage
from agentstate.install import installing, launcher
from tests.clients.recorded import Recorded
from tests.install.support import run_inline
from tests.support.worker import Shim


def damage(box, content=b"not a database" * 1000):
    box.close()
    for end in ("-wal", "-shm"):
        box.database.with_name(f"state.db{end}").unlink(missing_ok=True)
    box.database.write_bytes(content)


def stopped(agent, *commands):
    return [each for each in commands if agent.tool("Bash", command=each).verdict == "deny"]


def copied(box):
    if (copy := hold_copy.read(str(box.state_home))) is None:
        return set()
    with copy:
        return set(copy.column("SELECT id FROM broadcasts"))


def test_a_damaged_database_lifts_no_hold_in_a_script_or_a_worker(box, state):
    agent = box.session()
    state.publish("Deploy freeze", hold=["git push", "path:db/**"])
    state.retract(state.publish("Over", hold="make").id)
    damage(box)
    answer = agent.tool("Bash", command="git push")
    assert answer.verdict == "deny" and "Deploy freeze" in answer.reason
    assert agent.tool("Write", file_path="db/a.sql").verdict == "deny"
    answer = agent.tool("Bash", command="make")
    assert answer.verdict is None and "doctor --fix" in answer.output["systemMessage"]
    call = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
    with Shim(box) as shim:
        for name in ("PreToolUse", "BeforeToolRun"):
            payload = agent.payload(name, **call)
            assert (shim.ask(payload) or box.hook(payload)).verdict == "deny"


@pytest.mark.parametrize("fate", ["emptied", "cut to a byte", "deleted", "rebuilt"])
def test_a_database_that_starts_afresh_gets_its_holds_back(box, state, fate):
    agent = box.session(inline=True)
    freeze = state.publish("Freeze", hold="a", now=True)
    state.publish("Subscribers", hold="b", channel="ops")
    state.subscribe("ops", f"agent:{agent.key}")
    state.publish("Helpers", hold="c", to="type:Explore")
    state.retract(state.publish("Over", hold="d").id)
    damage(box, {"cut to a byte": b"S", "rebuilt": b"x" * 9000}.get(fate, b""))
    if fate == "deleted":
        box.database.unlink()
    if fate == "rebuilt":
        salvage.rebuild(str(box.database))
    assert stopped(agent, *"abcd") == ["a", "b"]
    box.state.retract(freeze.id)
    assert stopped(agent, *"abcd") == ["b"]


def test_the_copy_keeps_each_audience(box, state):
    one = box.session(inline=True)
    other = box.session(inline=True, cwd=box.write(box.home / "other" / "a", "").parent)
    helper = one.subagent()
    state.publish("Project", hold="a", to=f"project:{box.project}")
    state.publish("Helpers", hold="b", to="type:Explore")
    state.publish("All but one", hold="c", exclude=f"session:{one.session_id}")
    state.publish("Subscribers", hold="d", channel="ops")
    state.subscribe("ops", f"agent:{other.key}")
    state.publish("Whoever is running", hold="e", to="all", now=True)
    agents = (one, other, helper, box.session(inline=True))
    expected = [["a", "e"], ["c", "d", "e"], ["a", "b", "e"], ["a", "c"]]
    assert [stopped(agent, *"abcde") for agent in agents] == expected
    damage(box)
    assert [stopped(agent, *"abcde") for agent in agents] == expected


def test_the_copy_starts_and_ends_each_hold_on_time(box, state):
    with freeze_time() as clock:
        agent = box.session(inline=True)
        state.publish("Now", hold="a", ttl=60)
        state.publish("Later", hold="b", at=time.time() + 100, ttl=60)
        damage(box)
        for seconds, held in ((59, ["a"]), (2, []), (40, ["b"]), (60, [])):
            clock.tick(seconds)
            assert stopped(agent, "a", "b") == held


def test_an_imported_hold_is_copied_and_install_mends_a_lost_copy(box, state):
    with State(box.root / "elsewhere") as elsewhere:
        hold = elsewhere.publish("Freeze", hold="git push")
        export = box.write("all.jsonl", "".join(f"{line.strip()}\n" for line in elsewhere.export()))
    run_inline(box, "import", export)
    assert copied(box) == {hold.id}
    (box.state_home / hold_copy.DATABASE).unlink()
    installing.prepare_home(box.settings)
    assert copied(box) == {hold.id}


def test_the_copy_is_right_after_writers_race(box, state):
    def write(seed):
        chance = random.Random(seed)
        with State() as own:
            for number in range(4):
                hold = own.publish(f"{seed} {number}", hold="make", key=f"k{seed}")
                if chance.random() < 0.6:
                    own.retract(hold.id)

    for first in range(0, 12, 4):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(first, first + 4)))
        live = box.sql("SELECT id FROM broadcasts WHERE holds NOT NULL AND withdrawn_at IS NULL")
        assert copied(box) == {id for (id,) in live}
    assert box.errors() == []


def lose(box, part):
    """Point the home's script at a Python or a package that is not there."""
    script = box.state_home / launcher.SCRIPT_NAME
    text = script.read_text()
    if part == "python":
        text = text.replace(sys.executable, "/gone/python")
    elif part == "package":
        text = text.replace(shipped("hooks"), "/gone")
    else:  # It goes after the script has seen it, while Python starts.
        text = "/gone".join(text.rsplit(shipped("hooks"), 1))
    script.write_text(text)


def run_hook(box, client, payload, env=None):
    done = subprocess.run(
        ["/bin/sh", "-c", launcher.Launcher(client).shell(events.PRE_TOOL)],
        input=json.dumps(payload),
        env={**box.env, "PATH": "/usr/bin:/bin", **(env or {})},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


@pytest.mark.parametrize("client", clients.NAMES)
@pytest.mark.parametrize("part", ["python", "package", "package, at the last moment"])
def test_with_the_package_gone_a_call_is_stopped_only_while_a_hold_is_live(
    box, state, client, part
):
    installing.prepare_home(box.settings)
    lose(box, part)
    recorded, before = Recorded(box, client), clients.load(client).BEFORE_TOOL
    name = next(name for name in recorded.payloads if name.startswith(before))
    call = recorded.payload(name)
    state.publish("Later", hold="git push", at=time.time() + 3600)
    with freeze_time("2020-01-01"):
        state.publish("Long over", hold="git push", ttl=60)
    assert run_hook(box, client, call) == {}

    hold = state.publish("Freeze", hold="git push")
    reply = run_hook(box, client, call)
    fields = reply.get("hookSpecificOutput", reply)
    reason = fields.get("reason") or fields["permissionDecisionReason"]
    assert str(box.state_home / hold_copy.TIMES) in reason and "agentstate install" in reason
    ours = events.Reply(verdict="ask" if client == "claude" else "deny", reason=reason)
    assert reply == clients.load(client).render(recorded.parse(name), ours)
    assert "package is missing" in json.loads(box.errors()[0])["error"]
    assert run_hook(box, client, recorded.payload("SessionStart")) == {}
    assert run_hook(box, client, call, {"AGENTSTATE_DISABLE": "1"}) == {}
    state.retract(hold.id)
    assert run_hook(box, client, call) == {}


def test_deleting_the_file_that_the_question_names_ends_it_in_a_home_of_any_name(box, state):
    state.publish("Freeze", hold="git push")
    installing.prepare_home(box.settings)
    lose(box, "python")
    home = shutil.copytree(box.state_home, box.home / 'a "b" \\c')
    call, env = {"hook_event_name": "PreToolUse"}, {"AGENTSTATE_HOME": f"~/{home.name}"}
    reason = run_hook(box, "claude", call, env)["hookSpecificOutput"]["permissionDecisionReason"]
    assert reason.endswith(f"delete {home / hold_copy.TIMES}.")
    (home / hold_copy.TIMES).unlink()
    assert run_hook(box, "claude", call, env) == {}
