"""What agents are told once a script has run. The tests change the files in its place."""

import time
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from agentstate.guards import changed_files
from tests.changes.scene import Repository
from tests.guards.conftest import VAULT


@pytest.fixture
def agent(box):
    for path, content in {**VAULT, ".git/HEAD": "ref: refs/heads/main\n"}.items():
        box.write(path, content)
    return box.session(inline=True)


@contextmanager
def running(agent, command, tool="Bash", ends="PostToolUse", **tool_input):
    """A call, from its start to its end. What the agent was then told is left in `told`."""
    call = {"tool_name": tool, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}
    call["tool_input"] = tool_input or {"command": command}
    result = SimpleNamespace(verdict=agent.event("PreToolUse", **call).verdict)
    time.sleep(0.02)  # The clock that stamps files lags by a tick.
    yield result
    result.told = agent.event(ends, **call).context
    assert agent.box.errors() == []


@pytest.mark.parametrize("ends", ["PostToolUse", "PostToolUseFailure"])
def test_a_protected_file_that_a_script_changed_is_reported_once_and_left_so(box, agent, ends):
    with running(agent, "make format", ends=ends) as call:
        box.write("vault/sub/b.txt", "formatted"), box.write("src/m.py", "formatted")
    assert "vault/sub/b.txt (protected by vault/.block)" in call.told
    assert "m.py" not in call.told and "a.txt" not in call.told
    assert (box.project / "vault/sub/b.txt").read_text() == "formatted"
    with running(agent, "make format") as call:
        pass
    assert call.told == ""


def test_a_batch_is_checked_even_if_commands_are_not_recorded(box, agent):
    agent.env["AGENTSTATE_ACTIVITY"] = "false"
    call = {"tool_name": "Bash", "tool_use_id": "t1", "tool_input": {"command": "make format"}}
    agent.event("PreToolUse", **call)
    time.sleep(0.02)
    box.write("vault/sub/b.txt", "formatted")
    assert "vault/sub/b.txt" in agent.event("PostToolBatch", tool_calls=[call]).context


def test_lists_scopes_and_holds_decide_what_is_reported(box, state, agent):
    box.write(".block", {"blocked": ["**/*.lock"]})
    box.write("docs/.block", {"agents": ["Explore"]})
    state.publish("Hands off", hold=["path:infra"])
    with running(agent, "./scripts/update.sh") as call:
        for path in ("src/uv.lock", "src/n.py", "docs/a", "infra/a.tf", "vault/__pycache__/a.pyc"):
            box.write(path, "")
    assert "src/uv.lock (protected" in call.told and "infra/a.tf (held by" in call.told
    assert not any(name in call.told for name in ("n.py", "docs/", "vault"))


def test_a_deletion_is_reported_by_its_directory(box, agent):
    with running(agent, "npm run clean") as call:
        (box.project / "vault/sub/b.txt").unlink()
    assert "vault/sub/, which may have lost a file" in call.told


@pytest.mark.parametrize("command", ["ls vault | head", "git commit -m 'a; b'"])
def test_a_command_that_runs_no_script_is_not_blamed(box, agent, command):
    with running(agent, command) as call:
        box.write("vault/a.txt", "saved by the person")
    assert call.told == ""


def test_a_write_that_the_user_approved_is_not_reported(box, agent):
    box.write("vault/.block", {"verdict": "ask"})
    with running(agent, "make report > vault/a.txt") as call:
        box.write("vault/a.txt", "report")
    assert (call.verdict, call.told) == ("ask", "")


def test_another_worktree_is_searched_only_if_the_command_went_there(box, agent):
    for top in ("trees/fix", "../beside"):
        box.write(f"{top}/.git", "gitdir: /nowhere"), box.write(f"{top}/.block", "")
    with running(agent, "make; cd ../beside && make") as call:
        box.write("trees/fix/a", ""), box.write("../beside/b", "")
    assert "beside/b" in call.told and "trees" not in call.told


def test_the_holder_of_a_claim_is_told_too(box, agent):
    holder = box.session(inline=True)
    holder.run("claim", "src/**")
    holder.batch()
    with running(agent, "ruff format") as call:
        box.write("src/m.py", "formatted")
    assert "src/m.py (claimed by" in call.told
    assert "src/m.py (your claim)" in holder.batch()


@pytest.mark.parametrize("tool", ["Edit", "Bash"])
def test_what_the_holder_itself_changed_meanwhile_is_not_reported(box, agent, tool):
    holder = box.session(inline=True)
    holder.run("claim", "src/**")
    holder.batch()
    fields = {"file_path": str(box.project / "src/m.py")} if tool == "Edit" else {}
    with running(agent, "pytest") as call, running(holder, "make", tool, **fields) as own:
        box.write("src/m.py", "the holder's")
    assert (call.told, own.told) == ("", "") and "claim" not in holder.batch()


def test_past_its_bound_the_search_asks_git(box, monkeypatch):
    monkeypatch.setattr(changed_files, "MAX_ENTRIES", 2)
    repo = Repository(box, ("vault/.block.local", "vault/a/b/kept.txt", "vault/c/d/gone.txt"))
    box.write("vault/.block.local", "")
    with running(repo.agent("ann").fake, "make") as call:
        repo.sh("echo x >> vault/a/b/kept.txt; rm vault/c/d/gone.txt; touch free.txt")
    assert "kept.txt" in call.told and "vault/c/d/" in call.told and "free" not in call.told


def test_past_its_bound_the_survey_of_markers_asks_git(box, monkeypatch):
    monkeypatch.setattr(changed_files, "MAX_SURVEYED", 3)
    repo = Repository(box, ("a/b/c/vault/one.txt", "d/e/f/vault/two.txt", "d/e/f/vault/.block"))
    box.write("d/e/f/vault/.block", ""), box.write("a/b/c/vault/.block.local", "")
    box.write(".gitignore", ".block.local")
    with running(repo.agent("ann").fake, "make") as call:
        repo.sh("echo x >> a/b/c/vault/one.txt; echo x >> d/e/f/vault/two.txt")
    assert "one.txt" in call.told and "two.txt" in call.told


def test_the_search_is_bounded_and_can_be_switched_off(box, agent, monkeypatch):
    monkeypatch.setattr(changed_files, "MAX_ENTRIES", 4)
    with running(agent, "make") as call:
        box.write("vault/a.txt", "near"), box.write("vault/sub/b.txt", "past the bound")
    assert "a.txt" in call.told and "b.txt" not in call.told
    agent.env["AGENTSTATE_GUARD_AFTER_CALL"] = "false"
    with running(agent, "make") as call:
        box.write("vault/a.txt", "again")
    assert call.told == ""
