"""The package as users get it: installed in an environment of its own, away from the checkout."""

import json
import shutil
import zipfile

import pytest

from agentstate.install import launcher
from tests.release.building import KEPT, RELEASES, install, run, wheel
from tests.support import REPOSITORY, missing

SHIMS = ("channel", "claude", "copilot", "opencode", "opencode-worker")


def test_the_wheel_has_one_top_level_name_and_the_shims_and_runs_the_demo(box):
    built = wheel(box.root)
    with zipfile.ZipFile(built) as archive:
        packed = {name for name in archive.namelist() if name.endswith(".js")}
        names = {name.partition("/")[0] for name in archive.namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"agentstate"}
    assert packed == {f"agentstate/clients/shims/{name}.js" for name in SHIMS}
    assert "Read by 3 of 3." in run(install(box.root / "a venv", built), "demo")


@pytest.mark.slow
def test_an_install_from_git_runs_the_demo(box):
    if not (REPOSITORY / ".git").exists() or not shutil.which("git"):
        missing("this is not a git checkout")
    assert "Read by 3 of 3." in run(install(box.root / "venv", f"git+file://{REPOSITORY}"), "demo")


def test_the_latest_releases_hooks_deliver_and_guard_until_install_is_run_again(box):
    venv = box.root / "venv"
    run(install(venv, wheel(box.root)), "broadcast", "--hold", "git push", "Still here")
    text = (KEPT / RELEASES[-1] / "settings.json").read_text().replace("{venv}", str(venv))

    def answer(event, **fields):
        (hook,) = json.loads(text)["hooks"][event][0]["hooks"]
        payload = json.dumps({"hook_event_name": event, "session_id": "s", **fields})
        return json.loads(run(*launcher.command_of(hook), input=payload))["hookSpecificOutput"]

    assert "Still here" in answer("SessionStart")["additionalContext"]
    push = answer("PreToolUse", tool_name="Bash", tool_input={"command": "git push"})
    assert push["permissionDecision"] == "deny"
