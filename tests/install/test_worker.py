"""Switching between script hooks and the worker. The real client's part is in `tests/e2e`."""

import json
import os
import re
from functools import partial

import pytest

from agentstate.clients.claude import sessions
from agentstate.doctor import live
from tests.e2e.claude import install_worker
from tests.install.support import fake_client, run_inline

MINE = '{\n  "env": {"EDITOR": "vi"},\n  "model": "opus"\n}\n'


@pytest.fixture(autouse=True)
def inline(box):
    box.cli = partial(run_inline, box)


@pytest.fixture
def settings(box):
    return box.write(box.config / "settings.json", MINE)


def events(settings):
    return set(json.loads(settings.read_text())["hooks"])


def served_by_mod(box):
    text = (box.config / "skills/agentstate-worker/hooks/config.js").read_text()
    return json.loads(text.removeprefix("export default").rstrip(";\n"))["timeouts"]


def test_the_mod_takes_the_place_of_the_hooks_for_each_call_until_it_is_switched_back(
    box, settings
):
    box.cli("install")
    with_scripts, all_events = json.loads(settings.read_text()), events(settings)
    install_worker(box)
    assert all_events - events(settings) == {"PreToolUse", "PostToolBatch"}
    with_worker, written = settings.read_text(), _times(box)
    assert "A worker serves tool calls" in box.cli("install").stdout
    assert (settings.read_text(), _times(box)) == (with_worker, written)
    box.cli("install", "--no-worker")
    assert json.loads(settings.read_text()) == with_scripts
    assert not (box.config / "skills").exists()


def _times(box):
    watched = (*(box.config / "skills").rglob("*.js*"), box.state_home / "agentstate_hook.sh")
    return {path: path.stat().st_ctime_ns for path in watched}


def test_uninstall_leaves_what_was_there_before(box, settings):
    skill = box.write(box.config / "skills" / "mine" / "SKILL.md", "Mine")
    install_worker(box)
    box.cli("install", "--scope", "project")
    box.cli("uninstall", "--scope", "project")
    box.cli("uninstall", "--dry-run")
    assert served_by_mod(box)
    box.cli("uninstall")
    assert settings.read_text() == MINE
    assert sorted(box.config.rglob("*")) == [settings, skill.parent.parent, skill.parent, skill]


def test_the_mod_follows_the_users_handlers_and_doctor_says_when_it_is_behind(box, settings):
    install_worker(box)
    box.write(box.state_home / "config.toml", '[[after_edit]]\nrun = ["true"]\ntimeout = 90')
    assert "config.js, part of our plugin, is not" in box.cli("doctor", check=False).stdout
    box.cli("doctor", "--fix", check=False)
    assert served_by_mod(box)["PostToolUse"] == 120 and "PostToolUse" not in events(settings)

    program = box.write("hook.py", "from agentstate import Runner\nRunner().main()")
    data = json.loads(settings.read_text())
    data["hooks"]["PreToolUse"] = [{"hooks": [{"type": "command", "command": f"python {program}"}]}]
    box.write(settings, data)
    box.cli("install")
    assert set(served_by_mod(box)) == {"PostToolBatch", "PostToolUse", "FileChanged"}


def test_doctor_names_the_file_that_disables_the_mod(box, settings):
    install_worker(box)
    box.write(".claude/settings.json", {"enabledPlugins": {"agentstate-worker@skills-dir": False}})
    assert "disables agentstate-worker@skills-dir" in box.cli("doctor", check=False).stdout


@pytest.mark.parametrize(
    ("version", "options", "cause"),
    [
        ("2.1.358", ["--scope", "project"], "leave out --client and --scope"),
        ("2.1.358", ["--scope", "local"], "leave out --client and --scope"),
        ("2.1.358", ["--client", "codex"], "leave out --client and --scope"),
        ("2.1.358", ["--print"], "leave out --worker"),
        ("2.1.358", [], "did not finish"),
        ("2.1.281", [], "which has no mods"),
        (None, [], "is not on PATH"),
    ],
)
def test_a_worker_that_could_not_work_is_refused(box, settings, version, options, cause):
    env = fake_client(box, "claude", version) if version else {"PATH": str(box.root)}
    done = box.cli("install", "--worker", *options, env=env, check=False)
    assert done.returncode and cause in done.stderr
    assert settings.read_text() == MINE and not (box.config / "skills").exists()


@pytest.mark.parametrize(
    ("version", "cause"),
    [("2.1.358", "did not finish"), ("2.1.281", "which has no mods"), (None, "is not on PATH")],
)
def test_a_plain_install_falls_back_on_scripts_and_says_why(box, settings, version, cause):
    env = fake_client(box, "claude", version) if version else {"PATH": str(box.root)}
    said = box.cli("install", env=env).stdout
    assert re.search(f"Script hooks serve tool calls.*{cause}", said)
    assert "PreToolUse" in events(settings) and not (box.config / "skills").exists()


def test_a_client_that_no_longer_loads_the_mod_gets_scripts_back(box, settings):
    install_worker(box)
    box.cli("install", env=fake_client(box, "claude", "2.1.358"))
    assert "PreToolUse" in events(settings) and not (box.config / "skills").exists()


def test_the_worker_is_the_default_until_it_is_declined(box, settings, monkeypatch):
    monkeypatch.setattr(live, "try_mod", lambda _: (True, ""))
    env = fake_client(box, "claude", "2.1.358")
    steps = [([], True), (["--no-worker"], False), ([], False), (["--worker"], True), ([], True)]
    for options, has_worker in steps:
        box.cli("install", *options, env=env)
        assert ("PreToolUse" not in events(settings)) == has_worker, options
    box.cli("install", "--scope", "local", env=env)
    assert "PreToolUse" in events(box.project / ".claude" / "settings.local.json")


def test_read_only_settings_keep_the_scripts_that_were_pasted_into_them(box, settings):
    settings.write_text(box.cli("install", "--print").stdout)
    settings.chmod(0o444)
    said = box.cli("install", env=fake_client(box, "claude", "2.1.358")).stdout
    assert "The hooks are already in" in said and "settings.json is read-only" in said


def session_without_the_mod(box):
    env = {"CLAUDE_PID": str(os.getpid()), "AGENTSTATE_WORKER": "1"}
    return box.session(start=False, inline=True, env=env)


def test_a_session_that_cannot_get_its_scripts_back_is_marked_and_holds_up_the_gate(
    box, settings, state, monkeypatch
):
    monkeypatch.setattr(sessions, "RELOAD_SECONDS", 0)
    install_worker(box)
    settings.chmod(0o444)
    agent = session_without_the_mod(box)
    warning = agent.event("SessionStart", source="startup").output["systemMessage"]
    assert "not guarded" in warning and "read-only" in warning
    assert "unguarded" in box.cli("agents").stdout and box.json("agents")[0]["unguarded"]
    agent.stop()
    gate = ("broadcast", "--hold", "git push", "--wait", "--timeout", "0.1", "Freeze")
    waited = box.cli(*gate, check=False)
    assert waited.returncode and "unguarded" in waited.stdout + waited.stderr

    settings.chmod(0o644)
    assert "not guarded" not in agent.event("UserPromptSubmit", prompt="go").stdout.decode()
    assert {"PreToolUse", "PostToolBatch"} <= events(settings) and served_by_mod(box)
    assert "unguarded" not in box.cli("agents").stdout
    agent.stop()
    box.cli(*gate)
    box.cli("uninstall")
    assert settings.read_text() == MINE
