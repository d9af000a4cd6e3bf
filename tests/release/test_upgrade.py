"""The real first release is installed and used, and then its package is replaced under it."""

import json
import subprocess

from agentstate.install import launcher
from tests.release import building
from tests.release.building import run
from tests.support.sandbox import Answer, Sandbox


def hooks_in(path):
    """Stands in for `Sandbox.hook`, and runs what this settings file says."""
    groups = json.loads(path.read_bytes())["hooks"]

    def hook(payload, env):
        command = launcher.command_of(groups[payload["hook_event_name"]][0]["hooks"][0])
        done = subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True)
        return Answer(done.returncode, done.stdout, done.stderr)

    return hook


def test_a_home_in_use_carries_on_when_the_package_is_upgraded(box):
    venv, old_tree = box.root / "venv", box.root / "old"
    old = building.wheel(old_tree, building.check_out(building.FIRST_RELEASE, old_tree))
    agentstate = building.install(venv, old)
    assert run(agentstate, "--version").split()[-1] == "0.1.0"
    run(agentstate, "install", "--guards")
    box.hook = hooks_in(box.config / "settings.json")

    box.write(box.state_home / "brain-feed/note.md", "Staging is rebuilt nightly.")
    owner, other = box.session(), box.session()
    helper = other.subagent()
    run(agentstate, "broadcast", "-s", "critical", "--hold", "make deploy", "Freeze")
    assert "Freeze" in owner.batch() and "rebuilt nightly" in owner.everything
    as_owner = {**box.env, "CLAUDE_CODE_SESSION_ID": owner.session_id}
    run(agentstate, "claim", "src/**", env=as_owner)
    assert other.tool("Bash", command="make deploy").verdict == "deny"
    export = box.root / "export"
    run(agentstate, "export", export)
    columns = building.columns(box)
    before = building.rows(box, columns)

    building.upgrade(venv, building.wheel(box.root))
    run(agentstate, "list")
    assert building.rows(box, columns) == before
    assert box.sql("PRAGMA user_version") > [(7,)]

    run(agentstate, "install", "--no-worker")
    box.hook = hooks_in(box.config / "settings.json")
    assert owner.batch() == ""
    assert [agent.batch().count("Freeze") for agent in (other, helper, other)] == [1, 1, 0]
    assert helper.tool("Bash", command="make deploy").verdict == "deny"
    assert other.tool("Edit", file_path="src/a.py").verdict == "ask"
    assert owner.tool("Edit", file_path="src/a.py").verdict is None
    assert other.tool("Bash", command="git push -f origin main").verdict == "deny"
    agents = json.loads(run(agentstate, "agents", "--json"))
    assert len(agents) == 3 and len({agent["handle"] for agent in agents}) == 3
    assert box.errors() == []

    run(agentstate, "doctor")

    elsewhere = Sandbox(box.root / "elsewhere")
    elsewhere.cli("import", export)
    assert "Freeze" in elsewhere.session().everything
