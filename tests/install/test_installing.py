import json
import os
import shutil
import stat
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from agentstate import clients
from agentstate.clients import setup
from agentstate.install import installing, launcher
from agentstate.install.discovery import Place
from agentstate.install.settings_file import is_ours
from tests.install.support import fake_client, run_inline
from tests.support import OUTER_ENVIRONMENT

FOREIGN = {
    "model": "opus",
    "env": {"GREETING": "héllo"},
    "permissions": {"allow": ["Bash(ls *)"]},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}],
        "Notification": [],
    },
}
NOT_ON_PATH = {"PATH": "/usr/bin:/bin"}
RULES = [f"Bash(agentstate {name} *)" for name in ("ack", "show", "reply")]


@pytest.fixture(autouse=True)
def inline(box):
    box.cli = partial(run_inline, box)


@pytest.fixture
def path(box):
    return box.config / "settings.json"


def read(path):
    return json.loads(path.read_text("utf-8-sig"))


def run_installed(box, path, env=None):
    """Start a session the way the client would, and return what it is told."""
    (hook,) = [h for g in read(path)["hooks"]["SessionStart"] for h in g["hooks"] if is_ours(h)]
    command = launcher.command_of(hook)
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"})
    env = {**box.env, **(env or {})}
    done = subprocess.run(command, input=payload, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_install_creates_what_is_missing_under_a_path_with_spaces(box):
    home = box.root / "it's a $HOME"
    env = {"HOME": str(home), "CLAUDE_CONFIG_DIR": "", "AGENTSTATE_HOME": ""}
    box.cli("install", env=env)
    assert (home / ".agentstate" / "state.db").exists()
    box.cli("broadcast", "Hello", env=env)
    assert "Hello" in run_installed(box, home / ".claude" / "settings.json", env)


def test_install_is_idempotent_and_uninstall_restores_the_file(box, path):
    original = b"\xef\xbb\xbf" + json.dumps(FOREIGN, indent=4, ensure_ascii=False).encode() + b"\n"
    original = original.replace(b"\n", b"\r\n")
    box.write(path, original).chmod(0o640)
    assert box.json("install", "--permissions")["changed"]
    installed = path.read_bytes()
    assert read(path)["hooks"]["PreToolUse"][0] == FOREIGN["hooks"]["PreToolUse"][0]
    assert "Bash(agentstate ack *)" in read(path)["permissions"]["allow"]
    assert not box.json("install", "--permissions")["changed"]
    assert path.read_bytes() == installed
    box.cli("uninstall")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (original, 0o640)


def test_stale_and_doubled_hooks_of_ours_are_replaced_by_one(box, path):
    old, theirs = {"command": "/old/python", "args": ["agentstate_hook"]}, {"command": "theirs"}
    groups = [{"hooks": [old, theirs]}, {"hooks": [old]}, {"hooks": [old]}]
    box.write(path, {"hooks": {"Stop": groups, "PreCompact": [{"hooks": [old]}]}})
    box.cli("install")
    commands = [hook["command"] for group in read(path)["hooks"]["Stop"] for hook in group["hooks"]]
    assert commands[0] == "theirs" and len(commands) == 2 and launcher.SCRIPT_NAME in commands[1]
    assert "PreCompact" not in read(path)["hooks"]


def test_a_symlink_is_written_through(box, path):
    target = box.write(box.home / "dotfiles" / "claude.json", FOREIGN)
    path.symlink_to(target)
    box.cli("install")
    assert path.is_symlink()
    assert "SessionStart" in read(target)["hooks"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"a": 1,}', "line 1"), ("[]", "JSON object"), ('{"hooks": []}', '"hooks"'),
     ('{"hooks": {"Stop": {}}}', "hooks.Stop"), (b'{"a": "\xe9"}', "UTF-8"),
     ("[" * 100_000, "nested too deeply")],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
def test_a_file_that_cannot_be_understood_is_refused_and_left_alone(box, path, content, cause):
    before = box.write(path, content).read_bytes()
    done = box.cli("install", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr
    assert str(path) in done.stderr
    assert path.read_bytes() == before


def test_a_dry_run_and_a_needless_uninstall_make_nothing(box, path):
    assert "Would install" in box.cli("install", "--guards", "--dry-run").stdout
    box.cli("uninstall")
    assert not path.exists()
    assert not box.state_home.exists()


def test_guards_are_switched_on_in_the_env_file_beside_its_other_lines(box):
    env_file = box.write(
        box.state_home / ".env", "# mine\nexport agentstate_guard_defaults=no\nA=1"
    )
    assert "rule packs" not in box.json("install")["guards"]
    box.cli("install", "--guards")
    assert env_file.read_text() == "# mine\nagentstate_guard_defaults=true\nA=1"
    assert "rule packs" in box.json("install")["guards"]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_install_and_import_write_the_env_file_in_its_own_encoding(box, encoding):
    env_file = box.write(box.state_home / ".env", "# caf\xe9\nA=1\n".encode(encoding))
    box.cli("install", "--guards")
    box.cli("import", box.write("theirs.env", "BRAIN_CHANNEL=ops\n"))
    added = "AGENTSTATE_GUARD_DEFAULTS=true\nAGENTSTATE_BRAIN_CHANNEL=ops\n"
    assert env_file.read_bytes() == f"# caf\xe9\nA=1\n{added}".encode(encoding)


def test_project_scope_holds_no_personal_path_and_works_for_a_colleague(box):
    box.cli("install", "--scope", "project")
    shared = box.project / ".claude" / "settings.json"
    assert str(box.root) not in shared.read_text()
    assert sys.prefix not in shared.read_text()
    colleague = {"AGENTSTATE_HOME": str(box.root / "their home")}
    told = json.loads(run_installed(box, shared, {**colleague, **NOT_ON_PATH}))
    assert "guards and broadcasts are off" in told["systemMessage"]
    assert run_installed(box, shared, {**colleague, **NOT_ON_PATH}) == "", "only once"
    box.cli("broadcast", "Hello", env=colleague)
    assert "Hello" in run_installed(box, shared, colleague)


def test_local_scope_goes_to_the_top_of_the_checkout(box):
    (box.project / ".git").mkdir()
    (box.project / "src").mkdir()
    box.cli("install", "--scope", "local", cwd=box.project / "src")
    assert "PostToolBatch" in read(box.project / ".claude" / "settings.local.json")["hooks"]


def test_concurrent_installs_leave_one_hook_for_each_event(box, path):
    command = [sys.executable, "-m", "agentstate", "install"]
    installs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [install.wait() for install in installs] == [0] * 4
    assert {len(groups) for groups in read(path)["hooks"].values()} == {1}


def test_settings_synced_to_a_machine_where_agentstate_lives_elsewhere_work(box, path):
    box.cli("install")
    assert sys.prefix not in path.read_text()
    there = {"HOME": str(box.root / "there"), "AGENTSTATE_HOME": ""}
    copy = box.config / launcher.SCRIPT_NAME  # Synced too, and of no use there.
    copy.write_text(copy.read_text().replace(sys.executable, "/elsewhere/python"))
    box.cli("broadcast", "Hello", env=there)
    assert "Hello" in run_installed(box, path, there)


def test_the_hooks_outlive_a_deleted_home_without_the_command_on_path(box, path):
    box.cli("install")
    shutil.rmtree(box.state_home)
    box.cli("broadcast", "Hello")
    assert "Hello" in run_installed(box, path, NOT_ON_PATH)


def test_a_leftover_hook_blocks_nothing(box, path):
    box.cli("install")
    for script in (box.config / launcher.SCRIPT_NAME, box.state_home / launcher.SCRIPT_NAME):
        script.write_text(script.read_text().replace(sys.executable, "/gone/python"))
    for (group,) in read(path)["hooks"].values():
        command = launcher.command_of(group["hooks"][0])
        done = subprocess.run(command, input=b"{}", env=box.env | NOT_ON_PATH, capture_output=True)
        assert done.returncode == 0 and b"permissionDecision" not in done.stdout


@pytest.mark.parametrize("shell", ["bash", "zsh", "pwsh"])
def test_a_projects_command_is_harmless_in_every_shell(box, shell):
    if not (program := shutil.which(shell, path=OUTER_ENVIRONMENT["PATH"])):
        pytest.skip(f"{shell} is not installed")
    box.cli("install", "--scope", "project")
    hooks = read(box.project / ".claude" / "settings.json")["hooks"]
    assert {group["hooks"][0]["onFailure"] for (group,) in hooks.values()} == {"continue"}
    env = {**box.env, **NOT_ON_PATH, "AGENTSTATE_HOME": str(box.root / "none")}
    env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    for event in ("SessionStart", "PreToolUse"):
        command = [program, "-c", hooks[event][0]["hooks"][0]["command"]]
        done = subprocess.run(command, input=b"{}", env=env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert json.loads(done.stdout or "{}").keys() <= {"systemMessage"}


def test_on_windows_personal_hooks_need_no_shell(box, monkeypatch):
    monkeypatch.setattr(launcher, "sys", SimpleNamespace(**{**vars(sys), "platform": "win32"}))
    for scope, has_args in (("user", True), ("project", False)):
        hooks = installing.to_paste(box.settings, Place(scope=scope), permissions=False)["hooks"]
        assert ("args" in hooks["Stop"][0]["hooks"][0]) == has_args


@pytest.mark.parametrize(
    ("version", "cause"), [("2.1.87", "deny rules and all"), ("2.1.126", "lacks parts")]
)
def test_an_old_client_is_refused_personal_hooks_and_left_as_it_was(box, path, version, cause):
    env = fake_client(box, "claude", f"{version} (Claude Code)")
    before = box.write(path, FOREIGN).read_bytes()
    for scope in ("user", "local"):
        done = box.cli("install", "--scope", scope, env=env, check=False)
        assert done.returncode == 1 and cause in done.stderr and "2.1.139 or later" in done.stderr
    assert path.read_bytes() == before and not (box.project / ".claude").exists()
    assert "do it no harm" in box.cli("install", "--scope", "project", env=env).stdout


def test_a_version_that_could_not_be_checked_is_mentioned(box):
    assert "not checked" in box.cli("install", "--dry-run").stdout
    assert "not checked" not in box.cli("install", env=fake_client(box, "claude", "2.10.0")).stdout


def test_personal_scopes_allow_what_agents_are_told_to_run_and_say_so(box, path):
    assert "--no-permissions" in box.cli("install").stdout
    assert read(path)["permissions"] == {"allow": RULES}
    box.cli("install", "--no-permissions")
    assert "permissions" not in read(path)
    for scope, name, options, rules in [
        ("local", "settings.local.json", (), RULES),
        ("project", "settings.json", (), None),
        ("project", "settings.json", ("--permissions",), RULES),
    ]:
        box.cli("install", "--scope", scope, *options)
        assert read(box.project / ".claude" / name).get("permissions", {}).get("allow") == rules


def test_a_rule_that_the_user_wrote_is_never_removed(box, path):
    box.cli("install")
    theirs = box.write(path, {"permissions": {"allow": RULES[:1]}}).read_bytes()
    box.cli("install")
    assert f"Left {RULES[0]}" in box.cli("uninstall").stdout
    assert path.read_bytes() == theirs


def test_uninstall_removes_the_files_and_directories_that_install_made(box):
    before = set(box.home.rglob("*"))
    box.cli("install", "--scope", "project", "--mcp")
    box.cli("install", "--client", "gemini")
    box.cli("uninstall", "--all")
    shutil.rmtree(box.state_home)
    assert set(box.home.rglob("*")) == before


def test_uninstall_names_what_is_left_elsewhere_and_all_removes_it(box, path):
    other = box.write(box.home / "other" / ".claude" / "settings.local.json", "{ }")
    box.cli("install")
    box.cli("install", "--client", "codex")
    box.cli("install", "--scope", "local", cwd=box.home / "other")
    said = box.cli("uninstall").stdout
    assert "`agentstate uninstall --client codex`" in said and f"still in {other}" in said
    assert len(box.json("uninstall", "--all", "--dry-run")["removed"]) == 2
    assert len(box.json("uninstall", "--all")["removed"]) == 2
    assert other.read_text() == "{ }" and box.json("uninstall")["remaining"] == []


@pytest.mark.parametrize("client", clients.NAMES)
@pytest.mark.parametrize("is_recorded_by_name", [True, False], ids=["now", "by 0.2.0"])
def test_uninstall_all_finds_every_directory_of_a_client(box, client, is_recorded_by_name):
    before, variable = set(box.home.rglob("*")), setup.load(client).directory_variable
    extras = ["--mcp"] if client == "claude" else []
    for directory in ("", box.home / "work", box.home / "play"):
        box.cli("install", "--client", client, *extras, env={variable: str(directory)})
    ledger = read(box.state_home / "installed.json")
    for record in () if is_recorded_by_name else ledger.values():
        del record["names"]
    box.write(box.state_home / "installed.json", ledger)
    in_play = {variable: str(box.home / "play")}
    said = box.cli("uninstall", "--client", client, "--dry-run", env=in_play).stdout
    assert said.count(f"with the {variable} that") == 2
    assert len(box.json("uninstall", "--all", env=in_play)["removed"]) == 3
    shutil.rmtree(box.state_home)
    assert [each for each in set(box.home.rglob("*")) - before if each.is_file()] == []


def test_uninstall_all_clears_two_directories_that_share_one_settings_file(box, path):
    box.write(path, FOREIGN)
    (second := box.home / "second").mkdir()
    (second / "settings.json").symlink_to(path)
    box.cli("install")
    box.cli("install", env={"CLAUDE_CONFIG_DIR": str(second)})
    box.cli("uninstall", "--all")
    assert read(path) == FOREIGN and os.listdir(second) == os.listdir(box.config) == [path.name]


def test_a_home_that_was_there_before_becomes_private_with_what_is_in_it(box):
    box.ready_database()
    feed = box.write(box.state_home / "brain-feed" / "note.md", "A note")
    handler, outside = box.write(box.state_home / "check.sh", ""), box.write("shared.toml", "")
    (box.state_home / "config.toml").symlink_to(outside)
    modes = {box.state_home: 0o700, box.database: 0o600, feed.parent: 0o700, feed: 0o600}
    modes |= {handler: 0o700}
    for each, mode in {**modes, outside: 0o600}.items():
        each.chmod(mode | 0o044)
    box.cli("install")
    assert {each: stat.S_IMODE(each.stat().st_mode) for each in modes} == modes
    assert stat.S_IMODE(outside.stat().st_mode) == 0o644


def test_a_home_that_is_the_users_own_has_only_its_database_closed(box):
    theirs = [box.write(box.home / "public.html", ""), box.write(box.home / "state.db", "")]
    for each in theirs:
        each.chmod(0o644)
    box.cli("install", env={"AGENTSTATE_HOME": "~"})
    assert [stat.S_IMODE(each.stat().st_mode) for each in theirs] == [0o644, 0o600]


def test_one_broken_file_does_not_stop_uninstall_all(box, path):
    box.cli("install")
    box.cli("install", "--client", "codex")
    path.write_text(path.read_text() + ",")
    done = box.cli("uninstall", "--all", check=False)
    assert done.returncode == 1 and "is not valid JSON" in done.stdout
    assert not (box.home / ".codex" / "hooks.json").exists()


def test_other_clients_are_mentioned_unless_one_was_named(box):
    env = fake_client(box, "codex", "codex-cli 0.177.3")
    said = box.cli("install", env=env).stdout
    assert "`agentstate install --client codex`" in said and "gemini" not in said
    assert "codex" not in box.cli("install", "--client", "claude", env=env).stdout


def test_all_sets_up_each_client_that_is_found_although_one_fails(box):
    box.write(box.home / ".codex/hooks.json", "{not JSON")
    (box.home / ".gemini").mkdir()
    done = box.cli("install", "--all", "--guards", "--no-worker", "--json", check=False)
    report = json.loads(done.stdout)
    assert done.returncode == 1 and "Codex CLI was not set up" in done.stderr
    assert (list(report["clients"]), list(report["failures"])) == (["claude", "gemini"], ["codex"])
    assert "agentstate" in (box.home / ".gemini/settings.json").read_text()
    assert box.json("check", "git push -f origin main")["verdict"] == "deny"
    assert not (box.home / ".copilot").exists()

    (box.home / ".codex/hooks.json").unlink()
    said = box.cli("install", "--all").stdout
    assert (said.count("Installed the hooks in"), said.count("already in")) == (1, 2)


def test_all_says_so_when_it_finds_no_client(box):
    box.config.rmdir()
    done = box.cli("install", "--all", check=False)
    assert done.returncode == 1 and "no client" in done.stderr and not box.state_home.exists()


def test_a_read_only_file_is_refused_and_what_print_gives_works_in_it(box, path):
    stored = box.write(box.root / "store" / "settings.json", "{}")
    stored.chmod(0o444)
    path.symlink_to(stored)
    done = box.cli("install", check=False)
    assert (done.returncode, done.stderr.count("\n"), stored.read_text()) == (1, 1, "{}")
    assert "is read-only" in done.stderr and "`agentstate install --print`" in done.stderr
    printed = box.cli("install", "--print").stdout
    assert stored.read_text() == "{}"
    stored.unlink()
    stored.write_text(printed)
    box.cli("broadcast", "Hello")
    assert "Hello" in run_installed(box, path, NOT_ON_PATH)
    assert not box.json("install", "--dry-run")["changed"]


def test_a_bind_mounted_file_is_written_where_it_is(box, path):
    source = box.write(box.root / "host.json", '{"model":"opus"}')
    path.touch()
    mounted = ["bwrap", "--dev-bind", "/", "/", "--bind", source, path]
    if not shutil.which("bwrap") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("bwrap cannot make a bind mount here")
    subprocess.run([*mounted, "agentstate", "install"], check=True, capture_output=True)
    assert "PreToolUse" in read(source)["hooks"]
    subprocess.run([*mounted, "agentstate", "uninstall"], check=True, capture_output=True)
    assert source.read_text() == '{"model":"opus"}'


def test_a_hard_link_stays_one_file(box, path):
    os.link(box.write(box.root / "dotfile.json", FOREIGN), path)
    box.cli("install")
    assert path.samefile(box.root / "dotfile.json")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files for another user")
def test_root_with_a_users_home_leaves_every_file_theirs(box):
    for each in (box.home, *box.home.rglob("*")):
        os.chown(each, 4321, 4321)
    box.cli("install", "--guards", "--mcp")
    box.cli("install", "--scope", "project")
    box.cli("install", "--client", "gemini")
    box.sql("DROP VIEW teammates")
    assert box.json("doctor", "--fix")["repairs"]
    assert [each for each in box.home.rglob("*") if each.stat().st_uid != 4321] == []
