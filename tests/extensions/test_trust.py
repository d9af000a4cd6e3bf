import json
import subprocess

import pytest


@pytest.fixture
def agent(box):
    return box.session(inline=True, start=False)


def git(*arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


def test_a_projects_commands_context_and_rewrites_wait_for_trust(box, project_file, agent):
    project_file.handler("observer", "SessionStart", "touch ran")
    project_file.add("context_files", path="NOTES.md")
    project_file.add("tool_defaults", tools="Read", input={"limit": 5})
    box.write("NOTES.md", "Be brief")
    start = agent.event("SessionStart")
    assert "agentstate trust" in start.output["systemMessage"]
    assert (start.context, agent.tool("Read").output) == ("", {})
    assert not (box.project / "ran").exists()

    assert "mine, at SessionStart: runs sh -c 'touch ran'" in box.cli("trust", "--yes").stdout
    assert "Be brief" in agent.start() and (box.project / "ran").exists()
    assert agent.tool("Read").specific["updatedInput"] == {"limit": 5}


def test_any_change_ends_trust_and_the_user_is_told(box, project_file, agent):
    project_file.handler("context", "UserPromptSubmit", "echo Hello")
    box.cli("trust", "--yes")
    box.write(project_file.path, project_file.text + "# only a comment\n")
    answer = agent.event("UserPromptSubmit")
    assert answer.context == "" and "has changed" in answer.output["systemMessage"]
    assert box.json("trust", "--list") == [{"path": str(project_file.path), "state": "changed"}]


def test_trust_is_for_one_place_and_can_be_revoked(box, project_file, agent):
    project_file.handler("context", "UserPromptSubmit", "echo Hello")
    box.cli("trust", "--yes")
    copy = box.write("../copy/.agentstate.toml", project_file.text).parent
    assert (agent.prompt(), box.session(inline=True, cwd=copy).prompt()) == ("Hello", "")
    box.cli("trust", "--revoke")
    assert agent.prompt() == ""


def test_a_project_tightens_without_trust_and_cannot_loosen(config, project_file, agent):
    config.add("tools", deny="WebFetch")
    project_file.add("tools", allow="*", deny="WebSearch")
    verdicts = [agent.tool(name).verdict for name in ("WebFetch", "WebSearch", "Read")]
    assert verdicts == ["deny", "deny", None]


def test_nothing_is_trusted_without_a_yes_or_with_a_fault(box, project_file):
    project_file.guard("true")
    assert "--yes" in box.cli("trust", stdin=b"y\n", check=False).stderr
    project_file.add("after_edit", run="a | b")
    assert "record 1 is refused" in box.cli("trust", "--yes", check=False).stderr
    assert not (box.state_home / "trusted.json").exists()


def test_commands_run_in_the_agents_worktree_but_never_in_another_repository(box, project_file):
    worktree, stranger = box.home / "worktree", box.home / "stranger"
    project_file.handler("context", "UserPromptSubmit", "pwd")
    git("init")
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", worktree)
    git("init", stranger)
    box.cli("trust", "--yes", cwd=worktree)
    agent = box.session(inline=True)
    assert agent.prompt(cwd=str(worktree)) == str(worktree)
    assert agent.prompt(cwd=str(stranger)) == str(box.project)


def test_installing_from_elsewhere_keeps_a_trusted_projects_hooks(box, project_file):
    project_file.add("after_edit", run="true")
    box.cli("install")
    assert "no hook for PostToolUse. Run `agentstate install`" in box.cli("trust", "-y").stdout
    box.cli("install", cwd=box.root)
    assert "PostToolUse" in json.loads((box.config / "settings.json").read_text())["hooks"]


def test_listing_does_not_swallow_a_revocation(box):
    refused = box.cli("trust", "--list", "--revoke", check=False)
    assert refused.returncode and "not both" in refused.stderr
