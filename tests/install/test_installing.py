import json
import stat
import subprocess
import sys

import pytest

from agentstate.install.settings_file import is_ours

FOREIGN = {
    "model": "opus",
    "env": {"GREETING": "héllo"},
    "permissions": {"allow": ["Bash(ls *)"]},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}],
        "Notification": [],
    },
}


@pytest.fixture
def path(box):
    return box.config / "settings.json"


def read(path):
    return json.loads(path.read_text("utf-8-sig"))


def run_installed(box, path, env=None):
    """Start a session the way the client would, and return what it is told."""
    (hook,) = [h for g in read(path)["hooks"]["SessionStart"] for h in g["hooks"] if is_ours(h)]
    command = (
        [hook["command"], *hook["args"]] if "args" in hook else ["/bin/sh", "-c", hook["command"]]
    )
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
    assert commands == ["theirs", sys.executable]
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
    assert "default tiers" not in box.json("install")["guards"]
    box.cli("install", "--guards")
    assert env_file.read_text() == "# mine\nagentstate_guard_defaults=true\nA=1"
    assert "default tiers" in box.json("install")["guards"]


def test_project_scope_holds_no_personal_path_and_works_for_a_colleague(box):
    box.cli("install", "--scope", "project")
    shared = box.project / ".claude" / "settings.json"
    assert str(box.root) not in shared.read_text()
    assert sys.prefix not in shared.read_text()
    colleague = {"AGENTSTATE_HOME": str(box.root / "their home")}
    assert run_installed(box, shared, {**colleague, "PATH": "/nowhere"}) == ""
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
