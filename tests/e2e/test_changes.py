"""Two real sessions in one checkout."""

import json
import re

import pytest

from tests.changes.scene import Repository
from tests.e2e.model import bash, tool

PERMISSIVE = ("--allowedTools", "Bash", "Write")


@pytest.mark.parametrize("hooks", ["today's", "without PostToolUse"])
def test_a_stash_is_denied_until_the_other_session_has_committed(box, claude, hooks):
    box.write("generate.sh", "echo generated >> src/x.py\n")
    repo = Repository(box)
    if hooks != "today's":
        path = box.config / "settings.json"
        settings = json.loads(path.read_text())
        for event in ("PostToolUse", "PostToolUseFailure"):
            settings["hooks"].pop(event, None)
        box.write(path, settings)

    def suggested(_):
        seen = claude.model.seen("SECOND")
        assert "would stash uncommitted work of @ann (a.py, src/x.py [inferred])" in seen
        return bash(re.search(r"run: `(.*?)`", seen)[1])

    def while_it_is_uncommitted(_):
        script = [bash("echo mine >> b.py"), bash("git stash"), suggested, "done"]
        claude.run("SECOND", "-n", "bob", *PERMISSIVE, SECOND=script)
        assert repo.sh("git stash show --name-only").split() == ["b.py"]
        assert repo.owners() == {"a.py": ["ann"], "src/x.py": ["ann?"]}
        return bash("git commit -qam done")

    def once_it_is_committed(_):
        script = [bash("echo mine >> c.py"), bash("git stash"), "done"]
        claude.run("THIRD", "-n", "bob", *PERMISSIVE, THIRD=script)
        return "done"

    claude.run(
        "go",
        *("-n", "ann", *PERMISSIVE, "Read"),
        main=[
            tool("Read", file_path=str(repo.top / "a.py")),
            tool("Write", file_path=str(repo.top / "a.py"), content="edited\n"),
            bash("sh generate.sh"),
            while_it_is_uncommitted,
            once_it_is_committed,
        ],
    )
    assert "OTHERS-WORK" not in claude.model.seen("THIRD")
    assert repo.sh("git stash show --name-only").split() == ["c.py"]
    assert repo.sh("git status --short") == ""
    assert box.errors() == []


def test_exit_worktree_waits_for_the_agent_that_is_still_there(box, claude):
    repo, worktree = Repository(box), box.project / ".claude/worktrees/side"
    leave = tool("ExitWorktree", action="remove", discard_changes=True)
    guests = []

    def with_a_guest(_):
        guests.append(repo.agent("guest", worktree))
        (worktree / "notes.md").write_text("by the person\n")
        return leave

    def once_it_has_gone(_):
        assert "which @guest is in" in claude.model.seen("GO") and worktree.exists()
        guests[0].fake.end()
        return leave

    script = [tool("EnterWorktree", name="side"), with_a_guest, once_it_has_gone, "done"]
    claude.run("GO", "--allowedTools", "EnterWorktree", "ExitWorktree", GO=script)
    assert not worktree.exists()
    assert [copy.paths for copy in box.state.rescue_copies()] == [(str(worktree / "notes.md"),)]
