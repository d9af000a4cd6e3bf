"""The repository as a Claude Code plugin and marketplace."""

import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from agentstate import __version__
from agentstate.clients import setup
from agentstate.install import launcher
from tests.e2e.model import bash, tool
from tests.support import REPOSITORY
from tests.support.sandbox import Answer

pytestmark = pytest.mark.slow

PARTS = (".claude-plugin", "hooks", "skills")
HOOKS = json.loads((REPOSITORY / "hooks/hooks.json").read_text())["hooks"]
NO_PACKAGE = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def plugin(box):
    """A copy, as the client makes one, with no package beside it."""
    root = box.root / "the plugin"
    for part in PARTS:
        shutil.copytree(REPOSITORY / part, root / part)
    return root


def fire(box, event, root=REPOSITORY, env=None, **fields):
    """Run the plugin's command for an event as the client would."""
    done = subprocess.run(
        ["/bin/sh", "-c", HOOKS[event][0]["hooks"][0]["command"]],
        input=json.dumps(box.session(start=False).payload(event, **fields)).encode(),
        env={
            **box.env,
            "CLAUDE_PLUGIN_ROOT": str(root),
            "CLAUDE_PROJECT_DIR": str(box.project),
            **(env or {}),
        },
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return Answer(done.returncode, done.stdout)


def manage(claude, *arguments):
    command = [claude.binary, "plugin", *map(str, arguments)]
    done = subprocess.run(command, env=claude.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def test_its_hooks_are_those_that_install_adds():
    shell = 'set -- {}; s="${{CLAUDE_PLUGIN_ROOT}}/hooks/plugin.sh"; [ -r "$s" ] && . "$s"; exit 0'
    launch = SimpleNamespace(
        is_shared=False, worker="", argv=None, shell=lambda name, _: shell.format(name)
    )
    assert setup.load("claude").hook_groups(launch, {}) == HOOKS


def test_its_version_is_the_packages():
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__


def test_the_skills_commands_exist(box):
    skill = (REPOSITORY / "skills/coordinate/SKILL.md").read_text()
    for command in set(re.findall(r"^agentstate (\w+)", skill, re.MULTILINE)):
        usage = box.cli(command, "--help").stdout
        lines = " ".join(re.findall(rf"^agentstate {command} .*", skill, re.MULTILINE))
        assert all(option in usage for option in re.findall(r"--\w+", lines))


@pytest.mark.parametrize("path", ["", ".claude-plugin/plugin.json"], ids=["marketplace", "plugin"])
def test_it_passes_strict_validation(bare_claude, path):
    manage(bare_claude, "validate", "--strict", REPOSITORY / path)


def test_installed_from_its_marketplace_it_delivers_and_guards(box, bare_claude, plugin, state):
    manage(bare_claude, "marketplace", "add", plugin)
    manage(bare_claude, "install", "agentstate@agentstate")
    entry = state.publish("Deploy freeze", severity="critical", hold="touch")
    bare_claude.run("go", "--allowedTools", "Bash", main=[bash("touch made"), "done"])
    first = bare_claude.model.to()[0].text
    assert first.count("Deploy freeze") == 1
    assert "agentstate:coordinate" in first
    assert not (box.project / "made").exists()
    manage(bare_claude, "uninstall", "agentstate@agentstate")
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["seen"]
    assert box.errors() == []


def test_without_the_package_it_says_how_to_get_it_and_blocks_nothing(box, bare_claude, plugin):
    options = ("--plugin-dir", str(plugin), "--allowedTools", "Bash")
    terminal = bare_claude.open(*options, env=NO_PACKAGE, main=[bash("touch made"), "all done"])
    terminal.wait("pipx install .")
    terminal.type("go")
    terminal.wait("all done")
    assert (box.project / "made").exists()
    assert terminal.screen().count("pipx install .") == 1


def test_beside_install_the_client_sees_no_repeat_and_no_error(box, claude, plugin, state):
    state.publish("Deploy freeze")
    # More than a pipe holds, since a hook that stands aside never reads it.
    write = tool("Write", file_path=str(box.project / "big"), content="x" * 500_000)
    claude.run("go", "--plugin-dir", str(plugin), "--allowedTools", "Write", main=[write, "done"])
    (transcript,) = box.config.glob("projects/*/*.jsonl")
    assert "hook_non_blocking_error" not in transcript.read_text()
    assert claude.model.seen().count("Deploy freeze") == 1
    assert (box.project / "big").exists()


def test_it_wakes_an_idle_session(bare_claude, plugin, state):
    terminal = bare_claude.open("--plugin-dir", str(plugin), main=["now resting", "now awake"])
    terminal.type("one")
    terminal.wait("now resting")
    state.publish("Rise and shine", wake=True)
    terminal.wait("now awake")
    assert bare_claude.model.seen().count("Rise and shine") == 1


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_it_stands_aside_from_install_to_uninstall_and_starts_no_python(box, state, scope):
    state.publish("Deploy freeze")
    box.cli("install", "--scope", scope)
    script = box.state_home / launcher.SCRIPT_NAME
    script.write_text(f"touch {box.root}/started\n{script.read_text()}")
    assert fire(box, "SessionStart").stdout == b""
    assert not (box.root / "started").exists()
    box.cli("uninstall", "--scope", scope)
    assert "Deploy freeze" in fire(box, "SessionStart").context
    assert (box.root / "started").exists()


def test_a_setting_that_only_mentions_the_hook_does_not_turn_it_off(box, state):
    state.publish("Deploy freeze")
    rules = {"permissions": {"allow": ["Read(hooks/agentstate_hook.py)"]}}
    box.write(box.config / "settings.json", rules)
    assert (
        "Deploy freeze"
        in fire(box, "SessionStart", env={"AGENTSTATE_HOME": "~/.agentstate"}).context
    )


def test_a_launcher_whose_interpreter_is_gone_is_written_anew(box, state):
    state.publish("Deploy freeze")
    box.write(box.state_home / launcher.SCRIPT_NAME, "[ -x /gone/python ] && exec /gone/python\n")
    assert "pipx install ." in fire(box, "SessionStart", env=NO_PACKAGE).output["systemMessage"]
    assert fire(box, "PreToolUse", env=NO_PACKAGE).stdout == b""
    assert "Deploy freeze" in fire(box, "SessionStart").context


def test_a_package_removed_from_under_its_interpreter_is_missed(box, state, monkeypatch):
    hooks = box.root / "my lib" / "python{}.{}".format(*sys.version_info) / "hooks"
    shutil.copytree(REPOSITORY / "hooks", hooks)
    monkeypatch.setattr("agentstate.install.launcher.shipped", lambda _: str(hooks))
    launcher.write_script(str(box.state_home))
    state.publish("Deploy freeze")
    assert "Deploy freeze" in fire(box, "SessionStart", env=NO_PACKAGE).context
    shutil.rmtree(hooks)
    assert "pipx install ." in fire(box, "SessionStart", env=NO_PACKAGE).output["systemMessage"]


def test_a_plugin_that_was_removed_mid_session_blocks_nothing(box):
    assert fire(box, "PreToolUse", root=box.root / "gone").stdout == b""
