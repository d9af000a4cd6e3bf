"""Older versions of Claude Code. They are 600 MB, so `make test` does not fetch them."""

import json
from pathlib import Path

import pytest

from agentstate.clients import setup
from tests.e2e.acts import then
from tests.e2e.claude import Claude
from tests.e2e.model import bash, spawn
from tests.e2e.test_doctor import live, on_path

pytestmark = pytest.mark.slow

MODULES = Path(__file__).with_name("older") / "node_modules"
OLDEST = ".".join(map(str, setup.load("claude").oldest))
TOO_OLD = ("2.0.77", "2.1.87", "2.1.126")
THEIR_RULES = {"permissions": {"deny": ["Bash(touch denied:*)"]}}


def program_of(version):
    """The script of a version that ran on Node, or else the binary for this platform."""
    for manifest in MODULES.glob("**/*claude*/package.json"):
        if json.loads(manifest.read_text())["version"] == version:
            for program in (manifest.with_name("cli.js"), manifest.with_name("claude")):
                if program.exists():
                    return program
    return pytest.skip(
        "run npm install --prefix tests/e2e/older --no-package-lock --ignore-scripts"
    )


@pytest.fixture
def old(box, version):
    on_path(box, "claude", program := program_of(version))
    client = Claude(box)
    client.binary = str(program)
    yield client
    client.close()


def touch_both(client):
    turns = [bash("touch denied"), bash("touch made"), "done"]
    client.run("go", "--allowedTools", "Bash", main=turns, Warmup=[])  # 2.0.77 warms up its agents.
    return {path.name for path in client.box.project.glob("[a-z]*")}


@pytest.mark.parametrize("version", TOO_OLD)
def test_install_refuses_it_and_its_deny_rules_still_hold(box, old, version):
    old.configure(**THEIR_RULES)
    done = box.cli("install", check=False)
    assert done.returncode == 1 and f"is version {version}" in done.stderr
    assert touch_both(old) == {"made"}


@pytest.mark.parametrize("version", TOO_OLD)
def test_a_committed_file_is_harmless_to_it_and_still_guards(box, old, state, version):
    box.write(".claude/settings.json", THEIR_RULES)
    box.cli("install", "--scope", "project")
    assert touch_both(old) == {"made"}
    (box.project / "made").unlink()
    state.publish("Deploy freeze", hold="touch")
    assert touch_both(old) == set()
    assert box.errors() == []


@pytest.mark.parametrize("version", [OLDEST])
@pytest.mark.parametrize("scope", ["user", "project"])
def test_the_oldest_supported_version_is_served_in_full(box, old, state, version, scope):
    box.cli("install", "--scope", scope)
    assert live(box) == (True, "")
    old.run("go", "--allowedTools", "Bash", main=[then(bash("ls"), "Schema v7"), "done"])
    assert [request.text.count("Schema v7") for request in old.model.to()] == [0, 1]
    assert box.errors() == []


@pytest.mark.parametrize("version", [OLDEST])
def test_the_oldest_supported_version_says_which_agent_makes_each_call(box, old, state, version):
    box.cli("install")
    state.publish("Hands off", to="type:general-purpose", hold="touch")
    main = [spawn("CHILD"), bash("touch mains"), "done"]
    old.run("go", "--allowedTools", "Bash", main=main, CHILD=[bash("touch childs"), "finished"])
    assert {path.name for path in box.project.glob("[a-z]*")} == {"mains"}
    assert [each.agent_type for each in state.decisions()] == ["general-purpose"]
