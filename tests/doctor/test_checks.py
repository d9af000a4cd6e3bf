"""Each test breaks one thing and sees it named."""

import json
import os
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from agentstate.broadcasts import wake
from agentstate.doctor import storage
from agentstate.install import launcher
from agentstate.relay import status as relay_status

GUARD = '[[handlers]]\nname = "mine"\nkind = "guard"\nevents = "PreToolUse"\nrun = "{}"\n'


def as_on_windows(doctor):
    python, *arguments = launcher.argv("claude")
    doctor.change_hooks(lambda hook: hook.update(command=python, args=arguments))


def test_a_healthy_installation_in_use_has_no_finding(box, state):
    box.write(box.state_home / "config.toml", 'channels = ["ops"]\n' + GUARD.format("true"))
    box.cli("install", "--guards")
    state.publish("Deploy freeze", severity="critical")
    box.session().tool("Bash", command="ls")
    report = box.json("doctor", "--debug-hook")
    assert report["ok"] and len(report["probes"]) == 14
    assert [check for check in report["checks"] if check["findings"] or check["skipped"]] == []
    assert box.cli("doctor").stdout.endswith("No problems found.\n")


def test_with_nothing_installed_it_exits_1_and_creates_nothing(box):
    done = box.cli("doctor", check=False)
    assert done.returncode == 1
    assert "not installed" in done.stdout and "Run `agentstate install`." in done.stdout
    assert not box.state_home.exists()


@pytest.mark.parametrize(
    ("client", "scope"),
    [("claude", "project"), ("claude", "local"), ("gemini", "user")],
)
def test_any_one_installation_is_enough(uninstalled, client, scope):
    uninstalled.install(client, scope)
    report = uninstalled.examine(debug_hook=True)
    assert report.ok and {probe.client for probe in report.probes} == {client}


def test_the_plugin_is_an_installation_but_lacks_the_hooks_of_handlers(box, state, uninstalled):
    box.write(box.config / "settings.json", {"enabledPlugins": {"agentstate@agentstate": True}})
    box.cli("install", "--launcher-only")
    report = uninstalled.examine(debug_hook=True)
    assert report.ok and report.probes
    box.write(box.state_home / "config.toml", '[[after_edit]]\nrun = "true"')
    uninstalled.names("hooks", "plugin has no hook for PostToolUse")
    uninstalled.install()
    assert uninstalled.problems() == {}


def test_a_missing_event(doctor):
    with doctor.client_settings() as data:
        del data["hooks"]["PostToolBatch"]
    doctor.names("hooks", "has no hook for PostToolBatch", fixes=True)


def test_a_missing_event_in_another_client(doctor):
    with doctor.client_settings(doctor.install("gemini")) as data:
        del data["hooks"]["BeforeTool"]
    doctor.names("hooks", "BeforeTool. Run `agentstate install --client gemini`", fixes=True)


def test_a_hook_narrowed_to_some_tools(doctor):
    with doctor.client_settings() as data:
        data["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    doctor.names("hooks", 'changed "matcher" on the hook for PreToolUse', fixes=True)


def test_a_handler_added_since_install(box, doctor):
    box.write(box.state_home / "config.toml", GUARD.format("true") + "timeout = 60")
    doctor.names("hooks", "too little time for the handlers at PreToolUse", fixes=True)


def test_a_hook_listed_twice(doctor):
    with doctor.client_settings() as data:
        data["hooks"]["Stop"] *= 2
    doctor.names("hooks", "more than one of our hooks for Stop", fixes=True)


def test_user_and_project_hooks_together_are_fine(doctor):
    doctor.install(scope="project")
    assert doctor.problems() == {}


def test_project_hooks_that_a_subdirectory_does_not_load(box, uninstalled):
    box.write(".git/HEAD", "")
    uninstalled.install(scope="project")
    box.project = box.write("src/a", "").parent
    uninstalled.names("hooks", "when it starts in a subdirectory")
    uninstalled.install()
    assert uninstalled.problems() == {}


def test_the_main_checkouts_local_hooks_count_in_a_worktree(box, uninstalled):
    box.write(".git/worktrees/w/commondir", "../..")
    uninstalled.install(scope="local")
    box.project = box.write(box.home / "w/.git", f"gitdir: {box.project}/.git/worktrees/w").parent
    assert uninstalled.problems() == {}


def test_a_runner_hook_counts_and_is_not_doubled(box, doctor):
    box.write("my hook.py", "from agentstate import Runner\n\nRunner().main()\n")
    mine = [{"hooks": [{"command": 'python3 "$CLAUDE_PROJECT_DIR/my hook.py"'}]}]
    with doctor.client_settings() as data:
        data["hooks"]["PreToolUse"] = mine
    assert doctor.problems() == {}
    with doctor.client_settings() as data:
        data["hooks"] = dict.fromkeys(data["hooks"], mine)
    assert doctor.problems() == {}
    with doctor.client_settings() as data:
        del data["hooks"]["Stop"]
    doctor.names("hooks", "has no hook for Stop.", fixes=True)
    with doctor.client_settings() as data:
        assert data["hooks"]["PreToolUse"] == mine


def test_a_settings_file_that_is_not_json(box, doctor):
    box.write(".claude/settings.local.json", "{,}")
    doctor.names("hooks", "settings.local.json is not valid JSON")


def test_an_interpreter_that_dangles(box, doctor):
    (box.root / "python").symlink_to(box.root / "gone")
    as_on_windows(doctor)
    doctor.change_hooks(lambda hook: hook.update(command=str(box.root / "python")))
    doctor.names("interpreter", f"run {box.root}/python, which is gone", fixes=True)


def test_a_package_that_is_gone(doctor):
    as_on_windows(doctor)
    doctor.change_hooks(lambda hook: hook.update(args=[*hook["args"][:6], "/gone"]))
    doctor.names("interpreter", "package that is gone", fixes=True)


def test_a_dead_interpreter_behind_a_shared_file(box, uninstalled):
    uninstalled.install(scope="project")
    script = box.state_home / "agentstate_hook.sh"
    script.write_text(script.read_text().replace(sys.executable, "/gone/python"))
    uninstalled.names("interpreter", "/gone/python", fixes=True)


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("cd /app && /opt/venv/bin/python3 -m hooks", "agentihooks"),
        ("python3 ~/block/hooks/protect_directories.py", "block"),
        ("$SPELLBOOK_DIR/hooks/spellbook_hook.py", "spellbook"),
    ],
)
def test_the_hooks_of_a_tool_that_we_replace(doctor, command, tool):
    with doctor.client_settings() as data:
        data["hooks"]["Stop"].append({"hooks": [{"command": "python3 -m hooks.mine --block"}]})
    assert doctor.problems() == {}
    with doctor.client_settings() as data:
        data["hooks"]["Stop"].append({"hooks": [{"command": command}]})
    doctor.names("replaced-tools", f"the hooks of {tool}")


@pytest.mark.parametrize(
    ("keys", "check", "text"),
    [
        ({"enabledPlugins": {"PACT@pact-plugin": True}}, "replaced-tools", "disable PACT@"),
        ({"disableAllHooks": True}, "switches", "disableAllHooks"),
        ({"env": {"AGENTSTATE_DISABLE": "1"}}, "switches", "sets AGENTSTATE_DISABLE"),
        ({"env": {"AGENTSTATE_HOME": "/elsewhere"}}, "switches", "the home /elsewhere"),
    ],
)
def test_a_key_in_the_clients_settings(box, doctor, keys, check, text):
    box.write(".claude/settings.local.json", keys)
    doctor.names(check, text)


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("../.copilot/settings.json", "disableAllHooks"),
        (".claude/settings.local.json", "disableAllHooks"),
        ("../../system/etc/github-copilot/managed-settings.json", "allowManagedHooksOnly"),
    ],
)
def test_hooks_turned_off_in_copilot(box, uninstalled, path, key):
    uninstalled.install("copilot")
    box.write("../.copilot/config.json", f'// Managed\n{{"trustedFolders": ["{box.home}"]}}')
    box.write(path, {key: True})
    uninstalled.names("switches", f'{path.rpartition("/")[2]} sets "{key}"')


def test_a_projects_hooks_in_a_folder_that_copilot_does_not_trust(box, uninstalled):
    uninstalled.install("copilot", "project")
    uninstalled.names("switches", "Copilot does not trust")
    uninstalled.install("copilot")
    assert uninstalled.examine().ok


def test_hooks_turned_off_in_gemini(doctor):
    with doctor.client_settings(doctor.install("gemini")) as data:
        data["hooksConfig"] = {"disabled": ["agentstate"]}
    doctor.names("switches", "hooksConfig")


@pytest.mark.parametrize(
    ("name", "content", "check", "text"),
    [
        (".env", "AGENTSTATE_DISABLE=1", "switches", "AGENTSTATE_DISABLE is on"),
        (".env", "BROADCAST_MAX_BYTES_PROMPT=lots", "settings", "'lots' is ignored"),
        ("config.toml", "channels = [", "settings", "may not apply"),
        ("config.toml", "[[handler]]", "settings", "'handler': did you mean handlers?"),
        ("tiers.toml", '[[tiers]]\ntool = "Read"\ntier = "T9"', "rules", "T9"),
        ("../project/src/.block", "{oops", "rules", ".block"),
        ("config.toml", '[[after_edit]]\nrun = "a | b"', "extensions", "not given to a shell"),
        ("config.toml", GUARD.format("no-such"), "extensions", "runs no-such, which is not there"),
        ("config.toml", '[[context_files]]\npath = "/gone.md"', "extensions", "/gone.md"),
        ("../project/.agentstate.toml", GUARD.format("true"), "extensions", "agentstate trust"),
    ],
)
def test_a_fault_in_a_users_file(box, doctor, name, content, check, text):
    box.write(box.state_home / name, content)
    doctor.install()
    doctor.names(check, text)


def test_a_home_that_others_can_read(box, doctor):
    box.state_home.chmod(0o755)
    doctor.names("permissions", "open to other users (mode 755)", fixes=True)


def test_a_database_that_its_owner_cannot_write(box, doctor):
    box.database.chmod(0o400)
    assert "closed to its owner" in doctor.problems()["permissions"]
    assert doctor.examine(fix=True).ok


def test_a_home_of_another_user(doctor, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    doctor.names("permissions", "belongs to another user")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files for another user")
def test_files_that_root_left_in_a_users_home_are_given_back(box, doctor):
    left = (box.config / "settings.json", box.state_home / "install.lock")
    for path in {box.home, *box.home.rglob("*")} - set(left):
        os.chown(path, 4321, 4321)
    doctor.names("permissions", "install.lock belongs to another user (and 1 more", fixes=True)
    assert [path.stat().st_uid for path in left] == [4321, 4321]


def test_events_that_have_long_waited_to_be_recorded_are_noted(box, doctor):
    os.utime(box.write(box.state_home / "deferred" / "1", ""), (0, time.time() - 7200))
    (outcome,) = [each for each in doctor.examine().checks if each.name == "deferred"]
    assert outcome.notes[0].problem == "1 hook event could not be recorded for 2h"


def test_a_network_filesystem(box, doctor, monkeypatch):
    def mount(point, kind):
        mounts.append(SimpleNamespace(mountpoint=str(point), fstype=kind, opts="rw"))

    mounts = []
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    mount("/", "ext4")
    mount(box.home, "nfs4")
    doctor.names("filesystem", "(nfs4)")
    mount(box.state_home, "ext4")
    assert doctor.problems() == {}


def test_a_share_that_macos_mounts_under_another_letter_case(box, doctor, monkeypatch):
    share = SimpleNamespace(mountpoint=str(box.home).upper(), fstype="smbfs", opts="rw,nosuid")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [share])
    monkeypatch.setattr(storage, "sys", SimpleNamespace(platform="linux"))
    assert doctor.problems() == {}
    monkeypatch.setattr(storage, "sys", SimpleNamespace(platform="darwin"))
    doctor.names("filesystem", "(smbfs)")


def test_a_recent_hook_error(box, doctor):
    old = {"at": time.time() - 2 * 86400, "where": "hook", "error": "long ago"}
    box.write(box.state_home / "errors.log", json.dumps(old) + "\n")
    assert doctor.problems() == {}
    box.hook(b"{broken")
    doctor.names("errors", "hook failed 1 time", fixes=True)
    assert "long ago" in (box.state_home / "errors.log.seen").read_text()


def test_a_lost_delivery(box, doctor, state):
    agent = box.session(inline=True)
    entry = state.publish("Deploy freeze")
    for _ in range(4):
        agent.batch(accepted=False)
        agent.log("assistant")
    doctor.names("deliveries", f"{entry.id} did not reach 1 agent")


def test_an_open_breaker(box, doctor):
    box.write(box.state_home / "config.toml", GUARD.format("false"))
    doctor.install()
    agent = box.session(inline=True)
    for _ in range(3):
        agent.tool("Read")
    (box.state_home / "errors.log").unlink()
    doctor.names("breakers", "after 3 failures in a row", fixes=True)


def test_the_brains_last_error(box, doctor):
    box.write(box.state_home / ".env", f"BRAIN_SOURCE_PATH={box.root}/gone")
    box.cli("brain", "sync", check=False)
    assert f"{box.root}/gone" in doctor.problems()["brain"]
    assert "the last sync had a fault" in box.cli("status").stdout


def test_a_feed_file_that_was_cut_is_named(box, doctor):
    box.write(box.state_home / ".env", "AGENTSTATE_BRAIN_PAYLOAD_MAX_BYTES=1536")
    box.write(box.state_home / "brain-feed" / "conventions.md", "A rule to follow.\n" * 200)
    box.cli("brain", "sync")
    (outcome,) = [each for each in doctor.examine().checks if each.name == "brain"]
    assert not outcome.findings and "conventions.md" in outcome.notes[0].problem


def test_a_relay_that_is_stopped_or_cut_off_or_behind(box, doctor):
    now = time.time()
    box.sql("INSERT INTO relay (machine, host, server) VALUES ('m', 'here', 'nats://127.0.0.1')")
    box.sql("INSERT INTO relay_outbox VALUES ('agent', '', 'a', ?, 1)", now - 7200)
    doctor.names("relay", "not running (1 change to send, 2h behind)")
    assert "not running: 1 in the outbox, lag 2h" in box.cli("status").stdout
    with relay_status.lock(str(box.state_home)):
        box.sql("UPDATE relay SET error = 'refused'")
        doctor.names("relay", "not connected to nats://127.0.0.1: refused")
        box.sql("UPDATE relay SET error = NULL, contact_at = ?", now + 600)
        doctor.names("relay", "is lagging")
        box.sql("DELETE FROM relay_outbox")
        box.sql("UPDATE relay SET skipped = 2, last_skipped = 'too large'")
        doctor.names("relay", "skipped 2 bad records: too large", fixes=True)
        box.sql("UPDATE relay SET warning = 'The stream has one replica'")
        doctor.names("relay", "one replica. Bring up three servers")


def test_fix_clears_only_stale_markers_and_wake_files(box, doctor):
    home, running = str(box.state_home), box.session(inline=True)
    stale = [box.write(box.state_home / "old.sent", ""), wake.create_file(home, "ended")]
    kept = [wake.create_file(home, running.session_id)]
    for path in (*stale, *kept):
        os.utime(path, (0, 0))
    kept.append(box.write(box.state_home / "new.sent", ""))
    assert doctor.examine(fix=True).repairs == ["Removed 2 leftover files"]
    assert all(map(os.path.exists, kept)) and not any(map(os.path.exists, stale))


def test_a_script_that_an_interpreter_would_not_find(box, doctor):
    box.write(box.state_home / "config.toml", GUARD.format("python3 ~/bin/guard.py ~/guard.log"))
    doctor.install()
    doctor.names("extensions", f"runs {box.home}/bin/guard.py, which is not there")
    box.write(box.home / "bin/guard.py", "")
    assert doctor.problems() == {}
