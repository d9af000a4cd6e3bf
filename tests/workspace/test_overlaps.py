"""Telling agents that their edits meet, and what a claim means across worktrees."""

import subprocess
import time
import uuid
from contextlib import contextmanager

import pytest
from freezegun import freeze_time


def sh(box, command):
    subprocess.run(["sh", "-ec", command], cwd=box.project, check=True, capture_output=True)


@pytest.fixture
def ann(box):
    box.write(box.home / ".gitconfig", "[user]\nname = t\nemail = t@example.invalid\n")
    box.write("src/a.py", "")
    box.write(".gitignore", ".claude/\n")
    sh(box, "git init -qb main; git add -A; git commit -qm first")
    return box.session(inline=True)


@pytest.fixture
def ben(box, ann):
    """In another worktree."""
    sh(box, "git worktree add -qb billing .claude/worktrees/billing")
    return box.session(inline=True, cwd=box.project / ".claude/worktrees/billing")


def edit(agent, *names):
    """Write files in one batch. Returns what the agent is then told."""
    calls = []
    for name in names:
        path = f"{agent.base['cwd']}/{name}"
        call = {"tool_name": "Write", "tool_input": {"file_path": path, "content": "x"}}
        call["tool_use_id"] = uuid.uuid4().hex
        assert agent.event("PreToolUse", **call).verdict is None
        agent.box.write(path, uuid.uuid4().hex)
        calls.append({**call, "tool_response": f"File created successfully at: {path}"})
    told = agent.event("PostToolBatch", tool_calls=calls).context
    agent.box.state.changes()
    return "".join(
        each for each in (told, agent.batch()) if "removed" not in each or "Overlap" in each
    )


@contextmanager
def after(seconds):
    later = time.time() + seconds
    with freeze_time("2100-01-01") as clock:
        clock.tick(later - time.time())
        yield


def test_each_agent_is_told_once_who_which_branch_and_when(box, ann, ben):
    assert edit(ann, "src/a.py") == ""
    ann.inline = ben.inline = False
    assert "(branch main, another worktree) also edited src/a.py, " in edit(ben, "src/a.py")
    told = ann.batch()
    (pair,) = box.json("overlaps")
    other = pair["agents"][pair["keys"].index(ben.key)]
    assert f"@{other} (branch billing, another worktree) also edited src/a.py, " in told
    assert (pair["paths"], sorted(pair["branches"])) == (["src/a.py"], ["billing", "main"])
    assert box.sql("SELECT path FROM overlaps") == [("src/a.py",)]
    assert "src/a.py" in box.cli("overlaps").stdout
    ann.inline = ben.inline = True
    with after(3600):
        assert edit(ann, "src/a.py") == edit(ben, "src/a.py") == ""
    assert box.errors() == []


def test_many_files_make_one_line_and_the_next_waits_ten_minutes(box, ann):
    neighbour = box.session(inline=True)
    names = [f"f{number}.py" for number in range(30)]
    edit(ann, *names, "late.py")
    told = edit(neighbour, *names)
    assert told.count("Overlap") == 1
    assert "this checkout" in told
    assert "and 27 more files" in told
    assert edit(neighbour, "late.py") == ""
    with after(420):
        assert neighbour.batch() == ""
    with after(610):
        assert "also edited late.py, 1" in neighbour.batch()


def test_an_idle_agent_is_not_woken_and_hears_at_its_next_prompt(box, ann, ben):
    edit(ann, "src/a.py")
    assert ann.stop().output == {}
    edit(ben, "src/a.py")
    assert ann.event("FileChanged", file_path="x").returncode == 0
    assert "also edited src/a.py" in ann.prompt()


def test_a_parent_and_its_subagent_are_not_told_of_each_other_but_siblings_are(state, ann):
    one, two = ann.subagent(), ann.subagent()
    assert edit(ann, "src/a.py") == edit(one, "src/a.py") == ann.batch() == ""
    assert edit(two, "src/a.py").count("also edited") == 1
    assert len(state.overlaps()) == 3


def test_lock_files_changelogs_and_the_users_list_are_skipped(box, ann, ben):
    box.write(box.state_home / "config.toml", '[overlaps]\nskip = ["docs", "*.snap"]\n')
    names = ("uv.lock", "web/package-lock.json", "CHANGELOG.md", "Changes", "docs/a.md", "t/x.snap")
    edit(ann, *names, "changes.py")
    assert edit(ben, *names) == ""
    assert "also edited changes.py, " in edit(ben, "changes.py")


def test_nothing_is_said_of_an_ended_agent_or_another_repository_or_when_off(box, state, ann, ben):
    sh(box, "git clone -q . ../clone")
    edit(ann, "src/a.py")
    assert edit(box.session(inline=True, cwd=box.home / "clone"), "src/a.py") == ""
    ben.env["AGENTSTATE_OVERLAPS"] = "false"
    assert edit(ben, "src/a.py") == ""
    ben.end()
    assert ann.batch() == ""
    assert state.overlaps() == []


@pytest.mark.parametrize("pattern", ["src/**", "**"])
def test_a_claim_is_mentioned_once_and_not_enforced_in_another_worktree(state, ann, ben, pattern):
    ann.run("claim", pattern, "--reason", "OAuth")
    told = edit(ben, "src/a.py")
    assert f"In another worktree (branch main), {pattern} is claimed by @" in told
    assert '("OAuth")' in told
    assert edit(ben, "src/a.py") == ""


def test_a_claim_inside_a_worktree_stops_its_removal_from_outside(ann, ben):
    ben.run("claim", "src/**", cwd=ben.base["cwd"])
    assert "CLAIMED: " in ann.tool("Bash", command="rm -r .claude/worktrees").reason


def test_an_agent_learns_who_holds_a_claim_after_the_person_says_no(box, state, ann):
    state.claim("src/**", reason="OAuth")
    for _ in range(2):
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(box.project / "src/a.py")}}
        assert ann.event("PreToolUse", accepted=False, **call).verdict == "ask"
    assert ann.prompt().count("src/** is claimed by the operator") == 1


@pytest.mark.parametrize(
    "command", ["git stash", "git reset --hard", "git clean -fd", "git add -A", "git commit -am x"]
)
def test_git_that_names_no_path_respects_a_claim_by_what_would_change(box, state, ann, command):
    state.claim("src/**")
    box.write(".gitignore", ".claude/\nmore\n")
    box.write("new.txt", "")
    assert ann.tool("Bash", command=command).verdict is None
    box.write("src/a.py", "edited")
    box.write("src/new.py", "")
    assert "src/** is claimed" in ann.tool("Bash", command=command).reason
