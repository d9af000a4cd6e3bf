"""Real earlier releases are installed and used, and then upgraded as the README says."""

import json
import subprocess
import threading

import pytest

from agentstate.install import launcher
from tests.changes.scene import Repository
from tests.e2e.conftest import bare_claude  # noqa: F401
from tests.e2e.model import bash
from tests.release import building
from tests.release.building import run
from tests.support import wait_for
from tests.support.sandbox import Answer, Sandbox

pytestmark = pytest.mark.slow


def hooks_in(path):
    """Stands in for `Sandbox.hook`, and runs what this settings file says."""
    groups = json.loads(path.read_bytes())["hooks"]

    def hook(payload, env):
        command = launcher.command_of(groups[payload["hook_event_name"]][0]["hooks"][0])
        done = subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True)
        return Answer(done.returncode, done.stdout, done.stderr)

    return hook


def install_release(box, version):
    tree = building.check_out(building.COMMITS[version], box.root / "old")
    agentstate = building.install(box.root / "venv", building.wheel(tree, tree))
    assert run(agentstate, "--version").split()[-1] == version
    return agentstate


def upgrade(box, *options, env=None):
    """The README's three steps, with a second environment for the one that `pipx run` makes."""
    wheel = building.wheel(box.root)
    run(building.install(box.root / "passing", wheel), "install", "--launcher-only", env=env)
    run(building.upgrade(box.root / "venv", wheel), "install", *options, env=env)


def test_the_first_releases_home_and_export_open_whole(box):
    agentstate = install_release(box, "0.1.0")
    run(agentstate, "install", "--guards")
    box.hook = hooks_in(box.config / "settings.json")
    box.write(box.state_home / "brain-feed/note.md", "Staging is rebuilt nightly.")
    owner, other = box.session(), box.session()
    helper = other.subagent()
    run(agentstate, "broadcast", "-s", "critical", "--hold", "make deploy", "Freeze")
    assert "Freeze" in owner.batch() and "rebuilt nightly" in owner.everything
    run(agentstate, "claim", "src/**", env={**box.env, "CLAUDE_CODE_SESSION_ID": owner.session_id})
    run(agentstate, "export", box.root / "export")
    columns = building.columns(box)
    before = building.rows(box, columns)

    upgrade(box, "--no-worker")
    assert building.rows(box, columns) == before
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
    elsewhere.cli("import", box.root / "export")
    assert "Freeze" in elsewhere.session().everything


def test_owned_files_rescue_copies_questions_and_running_calls_survive(box):
    def call(agent, tool, does, **tool_input):
        made = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": does}
        assert agent.event("PreToolUse", **made).verdict is None
        repo.sh(does)
        agent.event("PostToolBatch", tool_calls=[{**made, "tool_response": "ok"}])

    agentstate, repo = install_release(box, "0.2.0"), Repository(box)
    run(agentstate, "install")
    box.hook = hooks_in(box.config / "settings.json")
    ann, ben = (box.session(session_title=name) for name in ("ann", "ben"))
    call(ben, "Write", "echo draft > draft.txt", file_path=str(repo.top / "draft.txt"))
    call(ben, "Bash", "git clean -fd", command="git clean -fd")
    call(ann, "Write", "echo mine > a.py", file_path=str(repo.top / "a.py"))
    ann.tool("Bash", command="git push")
    run(agentstate, "broadcast", "--hold", "git push", "Freeze")
    run(agentstate, "ask", "Where are you up to?")
    (copy,) = json.loads(run(agentstate, "rescue", "--json"))
    columns = building.columns(box)
    before = building.rows(box, columns)

    upgrade(box, "--no-worker")
    after = building.rows(box, columns)
    assert {name: rows - after[name] for name, rows in before.items() if rows - after[name]} == {}
    freeze, question = sorted(box.state.entries(), key=lambda each: each.question)
    assert [held.agent.handle for held in box.state.held_calls(freeze.id)] == ["ann"]
    assert "@ann" in ben.tool("Bash", command="git reset --hard").reason
    assert "Where are you up to?" in ben.batch()
    run(
        agentstate, "reply", question.id, "Done", env={**box.env, "CLAUDE_CODE_SESSION_ID": ben.key}
    )
    assert [answer.text for answer in box.state.answers(question.id).answers] == ["Done"]
    run(agentstate, "rescue", copy["id"])
    assert (repo.top / "draft.txt").read_text() == "draft\n" and box.errors() == []


@pytest.mark.parametrize("mode", ["--no-worker", "--worker"])
def test_no_held_call_runs_while_a_real_session_is_upgraded(box, bare_claude, mode):  # noqa: F811
    def keep_trying(_):
        if is_upgraded.is_set():
            return bash("touch free")
        bare_claude.model.scripts["main"].append(keep_trying)
        return bash("touch held")

    agentstate, is_upgraded = install_release(box, "0.2.0"), threading.Event()
    (box.root / "bin").mkdir()
    (box.root / "bin" / "claude").symlink_to(bare_claude.binary)
    env = {**box.env, "PATH": f"{box.root}/bin:{agentstate.parent}:/usr/bin:/bin"}
    run(agentstate, "install", mode, env=env)
    run(agentstate, "broadcast", "--hold", "touch held", "Freeze")
    terminal = bare_claude.open("--allowedTools", "Bash", env=env, main=[keep_trying])
    terminal.type("go")
    wait_for(lambda: len(bare_claude.model.to()) > 2)

    upgrade(box, env=env)
    tries = len(bare_claude.model.to())
    wait_for(lambda: len(bare_claude.model.to()) > tries + 3, terminal.screen)
    is_upgraded.set()
    wait_for((box.project / "free").exists, terminal.screen)
    assert not (box.project / "held").exists()
    assert [agent.unguarded for agent in box.state.agents()] == [False]
