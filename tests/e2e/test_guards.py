"""What the real client does with our verdicts."""

import subprocess

import pytest

from agentstate import State
from tests.e2e.model import bash, spawn, tool


def git(box, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(
        command, cwd=box.project, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def pushed(box):
    """Gives the project a commit and a remote on disk. Returns what lists the remote's branches."""
    git(box, "init", "--bare", box.root / "remote.git")
    git(box, "init", "-b", "main")
    git(box, "commit", "--allow-empty", "-m", "First")
    git(box, "remote", "add", "origin", box.root / "remote.git")
    return lambda: git(box, "ls-remote", "--heads", "origin").split()[1::2]


@pytest.mark.both_modes
def test_a_listed_subagent_is_denied_while_the_main_agent_writes(box, claude):
    box.write("docs/.block", {"agents": ["general-purpose"], "guide": "The lead writes the docs"})

    def write(name):
        return tool("Write", file_path=str(box.project / "docs" / name), content="text")

    claude.run(
        "go",
        *("--allowedTools", "Write,Bash"),
        main=[spawn("HELPER"), write("main.md"), "done"],
        HELPER=[write("sub.md"), bash("cd docs && touch sub.txt"), "finished"],
    )
    assert sorted(path.name for path in (box.project / "docs").iterdir()) == [".block", "main.md"]
    assert claude.model.seen("HELPER").count("The lead writes the docs") == 2
    assert box.sql("SELECT verdict, agent_type FROM decisions") == [("deny", "general-purpose")] * 2


def test_an_ask_shows_the_native_prompt_and_approval_lets_the_call_run(box, claude, pushed):
    box.cli("install", "--guards")
    terminal = claude.open("--allowedTools", "Bash", main=[bash("git push origin main"), "pushed"])
    terminal.type("go")
    terminal.wait("Do you want to proceed?")
    terminal.wait("The branch is protected")
    assert pushed() == []
    assert terminal.press("Enter", until=pushed) == ["refs/heads/main"]


def test_a_hold_stops_git_push_until_it_is_retracted(box, claude, pushed):
    entry = box.json("broadcast", "-s", "critical", "--hold", "git push", "Deploy freeze")
    push = bash("git push origin main")

    def retract(conversation):
        assert "HOLD: Deploy freeze" in conversation
        assert pushed() == []
        with State() as state:
            state.retract(entry["id"])
        return push

    claude.run("go", "--allowedTools", "Bash", main=[push, retract, "done"])
    assert pushed() == ["refs/heads/main"]


def test_a_call_that_we_do_not_object_to_still_needs_the_users_permission(box, claude):
    box.cli("install", "--guards")
    box.write(".block", {"allowed": ["*.txt"]})
    write = tool("Write", file_path=str(box.project / "a.txt"), content="text")
    result = claude.run("go", "--permission-mode", "manual", main=[write, bash("touch b.txt"), "."])
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Write", "Bash"]
    assert list(box.project.glob("*.txt")) == []
    assert box.sql("SELECT * FROM decisions") == []


def test_the_model_is_told_of_a_protected_file_that_its_script_changed(box, claude):
    box.write(".block", {"blocked": ["*.lock"]})
    box.write("update.sh", "echo new > uv.lock")
    claude.run("go", "--allowedTools", "Bash", main=[bash("sh update.sh"), "done"])
    assert (box.project / "uv.lock").read_text() == "new\n"
    assert claude.model.seen("main").count("uv.lock (protected by .block)") == 1
