"""`install` and `doctor`, held to what the real clients do."""

import re
import shutil
from functools import partial

import pytest

from agentstate.install import launcher
from tests.e2e.acts import then
from tests.e2e.model import bash, tool
from tests.e2e.others import Codex, Copilot, Gemini, OpenCode
from tests.install.support import run_inline
from tests.support import OUTER_ENVIRONMENT, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def inline(box):
    box.cli = partial(run_inline, box)


def on_path(box, name, program):
    directory = box.root / "bin"
    directory.mkdir(exist_ok=True)
    (directory / name).symlink_to(program)
    if node := shutil.which("node", path=OUTER_ENVIRONMENT["PATH"]):
        (directory / "node").symlink_to(node)
    box.env["PATH"] = f"{directory}:{box.env['PATH']}"


def live(box, **options):
    """What doctor saw in the one client, and all that it found wrong."""
    report = box.json("doctor", "--live", check=False, **options)
    (session,) = report["live"]
    assert (session["skipped"], session["error"]) == (None, None)
    assert session["delivered"] == session["denied"] == report["checks"][-1]["ok"]
    problems = [each["problem"] for check in report["checks"] for each in check["findings"]]
    return session["denied"], "\n".join(problems)


def files_of(box):
    paths = (path for path in box.root.rglob("*") if "cache" not in path.parts)
    return {path for path in paths if not path.name.startswith("state.db-")}


def count_hooks(box):
    """From now on, note each time that a hook gets as far as Python."""
    script = box.state_home / launcher.SCRIPT_NAME
    script.write_text(
        script.read_text().replace("for module", f"echo >> {box.root}/runs\nfor module")
    )
    return lambda: len((box.root / "runs").read_text())


def test_live_passes_spends_nothing_runs_nothing_foreign_and_leaves_nothing(box, claude, state):
    on_path(box, "claude", claude.binary)
    foreign = f"touch {box.root}/ran"
    claude.configure(
        hooks={"SessionStart": foreign},
        apiKeyHelper=foreign,
        env={"ANTHROPIC_BASE_URL": claude.model.url},
    )
    box.write(".claude/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": foreign}]}]}})
    before = files_of(box)
    assert live(box, env=claude.env | {"PATH": box.env["PATH"]}) == (True, "")
    assert files_of(box) == before and claude.model.requests == []
    assert state.entries() == state.agents(ended=True) == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"disableAllHooks": True}, "disableAllHooks"),
        ({"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}, "CLAUDE_CODE_SAFE_MODE"),
    ],
)
def test_live_fails_where_hooks_are_off_and_doctor_says_why(box, claude, keys, cause):
    on_path(box, "claude", claude.binary)
    claude.configure(**keys)
    works, problems = live(box)
    assert not works and cause in problems


def test_live_tries_the_plugin_too(box, bare_claude):
    on_path(box, "claude", bare_claude.binary)
    bare_claude.configure(enabledPlugins={"agentstate@agentstate": True})
    assert live(box) == (True, "")


def test_a_real_session_in_bare_mode_is_named_and_one_with_hooks_is_not(box, claude, state):
    on_path(box, "claude", claude.binary)
    claude.binary = str(box.root / "bin" / "claude")
    claude.open()
    wait_for(state.agents)
    claude.open("--bare")
    report = box.json("doctor", check=False)
    (finding,) = report["checks"][-1]["findings"]
    assert "started with --bare" in finding["problem"]
    assert report["clients"][0]["version"] and report["clients"][0]["last_hook_at"]


@pytest.mark.scripts_only
def test_with_user_and_project_hooks_one_runs_and_a_denial_is_logged_once(box, claude, state):
    def turn():
        claude.run("go", "--allowedTools", "Bash", main=[bash("ls"), bash("touch made"), "done"])
        return runs()

    state.publish("Freeze", hold="touch")
    runs = count_hooks(box)
    alone = turn()
    box.cli("install", "--scope", "project")
    count_hooks(box)
    assert turn() == 2 * alone
    assert len(state.decisions()) == 2 and box.json("doctor")["ok"]


@pytest.mark.parametrize("options", [(), ("--setting-sources", "project")], ids=["alone", "chosen"])
def test_project_hooks_deliver_mid_turn(box, bare_claude, state, options):
    if options:
        box.cli("install")
    box.cli("install", "--scope", "project")
    bare_claude.run(
        "go",
        *options,
        "--allowedTools",
        "Bash",
        main=[then(bash("false"), "Schema v7"), bash("ls"), "done"],
    )
    assert [each.text.count("Schema v7") for each in bare_claude.model.to()] == [0, 1, 1]
    assert box.errors() == []


def test_project_hooks_alone_wake_an_idle_session(box, bare_claude, state):
    box.cli("install", "--scope", "project")
    terminal = bare_claude.open(main=["now resting", "now awake"])
    terminal.type("one")
    terminal.wait("now resting")
    state.publish("Rise and shine", wake=True)
    terminal.wait("now awake")


def test_a_default_install_lets_an_agent_ack_with_no_prompt(box, claude, state):
    id = state.publish("Freeze", severity="critical").id
    script = [lambda text: bash(re.search(r"agentstate ack \w+", text)[0]), "done"]
    claude.run("go", "--permission-mode", "manual", main=script)
    assert [receipt.state for receipt in state.receipts(id)] == ["acked"]


def test_doctor_agrees_with_codex_on_which_hooks_are_trusted(box, state):
    with Codex(box) as codex:
        on_path(box, "codex", codex.command[1])
        box.cli("install", "--client", "codex")
        box.cli("install", "--client", "codex", "--scope", "project")
        works, problems = live(box)
        assert not works and "are not trusted" in problems
        codex.open_and_trust()
        assert live(box) == (True, "")

        state.publish("Freeze", hold="touch")
        codex.run(trusted=False, main=[tool("exec_command", cmd="touch made"), "done"])
        assert len(state.decisions()) == 1, "with user and project hooks, one runs"

        box.cli("uninstall", "--client", "codex", "--scope", "project")
        path = box.home / ".codex" / "hooks.json"
        path.write_text(path.read_text().replace('"timeout": 30', '"timeout": 31'))
        works, problems = live(box)
        assert not works and "have changed since you trusted them" in problems


def test_live_passes_in_gemini_with_comments_in_its_settings(box, state):
    with Gemini(box) as gemini:
        on_path(box, "gemini", gemini.command[1])
        gemini.config.write_text(f"// Mine\n{gemini.config.read_text()}")
        box.cli("install", "--client", "gemini")
        assert live(box) == (True, "")


def test_live_passes_in_copilot(box, state):
    with Copilot(box) as copilot:
        on_path(box, "copilot", copilot.command[1])
        box.cli("install", "--client", "copilot", "--scope", "project")
        assert live(box) == (True, "")


def test_live_passes_in_opencode_with_the_projects_plugin_alone(box, state):
    with OpenCode(box) as opencode:
        on_path(box, "opencode", opencode.command[0])
        box.cli("install", "--client", "opencode", "--scope", "project")
        assert live(box) == (True, "")
