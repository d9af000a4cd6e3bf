"""What doctor learns from the clients themselves, and from an organisation's settings."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from agentstate.clients.claude import setup as claude_setup
from agentstate.doctor import evidence
from tests.install.support import fake_client
from tests.support import wait_for

MANAGED = "etc/claude-code/managed-settings.json"


@pytest.fixture
def system(box):
    return Path(box.env["AGENTSTATE_SYSTEM_ROOT"])


@pytest.fixture
def start(box):
    """Start a process that looks like a client, and runs no hook."""

    def run(name, *arguments, **env):
        command = [name, "-c", "read _", *arguments]
        options = {"executable": shutil.which("sh"), "stdin": subprocess.PIPE, "env": box.env | env}
        started.append(process := subprocess.Popen(command, **options))
        wait_for(lambda: psutil.Process(process.pid).cmdline()[:1] == [name])
        return process.pid

    started = []
    yield run
    for process in started:
        process.communicate()


def notes(doctor):
    report = doctor.examine()
    return "\n".join(note.problem for outcome in report.checks for note in outcome.notes)


def test_it_reports_each_clients_version_and_last_hook(box, doctor):
    env = fake_client(box, "claude", "2.1.300 (Claude Code)")
    fake_client(box, "codex", "codex-cli 0.177.3")
    assert box.json("doctor", env=env)["clients"][0]["last_hook_at"] is None
    box.session(inline=True)
    lines = [line.split() for line in box.cli("doctor", env=env).stdout.splitlines()]
    (claude,) = [words for words in lines if words[:2] == ["claude", "2.1.300"]]
    assert claude[-2:] == ["ago", str(box.config / "settings.json")]
    assert ["codex", "0.177.3", "never", "-"] in lines


def test_a_client_that_is_too_old_for_its_hooks(box, doctor):
    os.environ.update(fake_client(box, "claude", "2.1.87 (Claude Code)"))
    doctor.names("clients", "2.1.87, which ignores a whole settings file")


def test_a_running_client_is_named_until_it_calls(box, doctor, start, monkeypatch):
    monkeypatch.setattr(evidence, "GRACE", -60)
    pid = start("claude")
    start("claude", CLAUDE_CONFIG_DIR=str(box.root / "another"))
    doctor.names("clients", f"pid {pid}, in {box.project}) is running and has never called")
    box.session(inline=True, env={"CLAUDE_PID": str(pid)})
    assert doctor.problems() == {}
    box.sql("UPDATE conversations SET last_seen_at = ?", time.time() - 3600)
    assert "clients" in doctor.problems(), "that was an earlier process with the same pid"


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--bare"], {}, "started with --bare"),
        ([], {"CLAUDE_CODE_SAFE_MODE": "1"}, "started with CLAUDE_CODE_SAFE_MODE"),
        ([], {"AGENTSTATE_HOME": "/elsewhere"}, "its AGENTSTATE_HOME is /elsewhere"),
    ],
)
def test_why_a_running_client_never_calls(doctor, start, arguments, env, cause):
    start("claude", *arguments, **env)
    doctor.names("clients", cause)


def test_a_client_that_was_meant_to_run_without_us_is_only_noted(doctor, start):
    start("claude", AGENTSTATE_DISABLE="1")
    assert doctor.problems() == {} and "it has AGENTSTATE_DISABLE" in notes(doctor)


@pytest.mark.parametrize("name", ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"])
def test_safe_or_bare_mode_in_the_shell_or_the_settings(box, doctor, name):
    os.environ[name] = "1"
    doctor.names("switches", f"Your shell sets {name}")
    del os.environ[name]
    box.write(".claude/settings.json", {"env": {name: "true"}})
    doctor.names("switches", f"settings.json sets {name}")


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        (MANAGED, {"allowManagedHooksOnly": True}),
        (MANAGED, {"strictPluginOnlyCustomization": ["hooks"]}),
        ("etc/claude-code/managed-settings.d/10-hooks.json", {"disableAllHooks": True}),
    ],
)
def test_an_organisation_that_shuts_out_our_hooks(box, doctor, system, monkeypatch, name, keys):
    monkeypatch.setattr(claude_setup, "sys", SimpleNamespace(platform="linux"))
    box.write(system / name, keys)
    doctor.names("switches", f'{name} sets "{next(iter(keys))}"')


def test_hooks_that_an_organisation_manages_are_an_installation(
    box, uninstalled, system, monkeypatch
):
    monkeypatch.setattr(claude_setup, "sys", SimpleNamespace(platform="linux"))
    printed = json.loads(box.cli("install", "--print").stdout)
    box.write(system / MANAGED, {**printed, "allowManagedHooksOnly": True})
    assert uninstalled.problems() == {}
    del printed["hooks"]["Stop"]
    box.write(system / MANAGED, printed)
    uninstalled.names("hooks", "has no hook for Stop. Send your administrator")


def test_managed_settings_where_macos_keeps_them(box, doctor, system, monkeypatch):
    monkeypatch.setattr(claude_setup, "sys", SimpleNamespace(platform="darwin"))
    keys = {"allowManagedHooksOnly": True}
    file = box.write(system / "Library/Application Support/ClaudeCode/managed-settings.json", keys)
    doctor.names("switches", str(file))
    file.unlink()
    profile = system / "Library/Managed Preferences/me/com.anthropic.claudecode.plist"
    box.write(profile, plistlib.dumps(keys, fmt=plistlib.FMT_BINARY))
    doctor.names("switches", str(profile))


def test_one_home_under_two_names_is_one_home(box, doctor):
    """As /tmp and /private/tmp are on macOS."""
    (box.root / "link").symlink_to(box.home)
    box.write(".claude/settings.json", {"env": {"AGENTSTATE_HOME": f"{box.root}/link/.agentstate"}})
    assert doctor.problems() == {}


@pytest.mark.parametrize(
    "keys",
    [
        {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}},
        {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}},
        {"apiKeyHelper": "true"},
        {"hooks": {"Stop": [{"hooks": [{"command": "audit"}]}]}},
        "{broken",
    ],
    ids=str,
)
def test_live_starts_no_client_under_managed_endpoints_or_helpers(
    box, doctor, system, monkeypatch, keys
):
    monkeypatch.setattr(claude_setup, "sys", SimpleNamespace(platform="linux"))
    os.environ.update(fake_client(box, "claude", "2.1.300"))
    box.write(system / MANAGED, keys)
    report = doctor.examine(with_live=True)
    assert report.ok and f"{MANAGED} has " in report.checks[-1].skipped


def test_live_does_not_run_a_command_that_a_project_passes_off_as_ours(box, doctor):
    os.environ.update(fake_client(box, "claude", "2.1.300"))
    hook = {"type": "command", "command": "touch ran # agentstate_hook"}
    box.write(".claude/settings.json", {"hooks": {"Stop": [{"hooks": [hook]}]}})
    assert "did not write" in doctor.examine(with_live=True).checks[-1].skipped


def test_live_fails_when_the_client_takes_no_turn(box, doctor):
    os.environ.update(fake_client(box, "claude", "2.1.300"))
    assert "did not finish a test turn: it exited 0" in doctor.problems(with_live=True)["live"]


def test_codex_hooks_that_are_untrusted_or_switched_off(box, uninstalled):
    uninstalled.install("codex")
    uninstalled.names("switches", "are not trusted, so Codex skips them")
    box.write(box.home / ".codex/config.toml", "[features]\nhooks = false")
    uninstalled.names("switches", "turns hooks off under [features]")
    assert "debug-hook" not in uninstalled.problems(debug_hook=True)


def test_a_folder_that_gemini_does_not_trust(box, uninstalled):
    uninstalled.install("gemini")
    path = box.home / ".gemini/trustedFolders.json"
    box.write(path, {str(box.home): "TRUST_FOLDER", str(box.project): "DO_NOT_TRUST"})
    uninstalled.names("switches", f"does not trust {box.project}")
    box.write(path, {str(box.home / "sibling"): "TRUST_PARENT"})
    assert uninstalled.problems() == {}


def test_a_sandbox_is_noted_where_it_works_and_fails_where_it_cannot(box, doctor):
    box.write(".claude/settings.json", {"sandbox": {"enabled": True}})
    assert doctor.problems() == {} and "Claude Code's commands in a sandbox" in notes(doctor)
    with doctor.client_settings(doctor.install("gemini")) as data:
        data["tools"] = {"sandbox": "docker"}
    doctor.names("switches", "puts Gemini in its sandbox")


def test_an_opencode_plugin_that_is_incomplete_changed_or_switched_off(box, uninstalled):
    folder = Path(uninstalled.install("opencode")).parent
    shim = folder / "opencode.js"
    shim.write_bytes(b"\xef\xbb\xbf" + shim.read_bytes().replace(b"\n", b"\r\n"))
    assert uninstalled.problems(debug_hook=True) == {}
    shim.write_text("export const plugin = () => ({});")
    uninstalled.names("hooks", "opencode.js, part of our plugin, is not what this", fixes=True)
    folder.with_suffix(".js").unlink()
    uninstalled.names("hooks", "agentstate-worker.js, part of our plugin, is missing", fixes=True)
    os.environ["OPENCODE_PURE"] = "1"
    uninstalled.names("switches", "so OpenCode loads no plugin")


def test_opencode_that_skips_the_projects_plugin_or_is_too_new(box, uninstalled):
    uninstalled.install("opencode", "project")
    os.environ["OPENCODE_DISABLE_PROJECT_CONFIG"] = "true"
    uninstalled.names("switches", "does not load the project's plugin")
    uninstalled.install("opencode")
    os.environ.update(fake_client(box, "opencode", "2.0.1"))
    uninstalled.names("clients", "version 2.0.1, which cannot run our plugin")


def test_live_does_not_start_opencode_under_managed_settings(box, uninstalled, system):
    os.environ.update(fake_client(box, "opencode", "1.19.5"))
    uninstalled.install("opencode")
    managed = "Library/Application Support" if sys.platform == "darwin" else "etc"
    box.write(system / managed / "opencode" / "opencode.jsonc", "{}")
    (result,) = uninstalled.examine(with_live=True).live
    assert "opencode.jsonc overrides any settings" in result.skipped
