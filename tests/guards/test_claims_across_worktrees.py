"""What a claim means across worktrees."""

import subprocess
import uuid

import pytest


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
    return agent.event("PostToolBatch", tool_calls=calls).context


@pytest.mark.parametrize("pattern", ["src/**", "**"])
def test_a_claim_is_mentioned_once_and_not_enforced_in_another_worktree(state, ann, ben, pattern):
    ann.run("claim", pattern, "--reason", "OAuth")
    told = edit(ben, "src/a.py")
    assert f"In another worktree (branch main), {pattern} is claimed by @" in told
    assert '("OAuth")' in told
    assert edit(ben, "src/a.py") == ""


def test_many_mentions_do_not_hide_a_claim_that_stops_the_call(box, state, ann, ben):
    names = [f"f{number}.py" for number in range(25)]
    ann.run("claim", *names[:-1])
    state.claim(f"{ben.base['cwd']}/{names[-1]}")
    assert ben.tool("Bash", command=f"touch {' '.join(names)}").verdict == "ask"


def test_a_claim_inside_a_worktree_stops_its_removal_from_outside(ann, ben):
    ben.run("claim", "src/**", cwd=ben.base["cwd"])
    found = ann.box.state.check("rm -r .claude/worktrees", agent=ann.key).findings
    assert "CLAIMED" in [finding.rule_id for finding in found]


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
