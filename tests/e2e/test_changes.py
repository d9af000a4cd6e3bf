"""Two real sessions in one checkout."""

import json
import re
import threading
from contextlib import suppress

import pytest

from tests.changes.scene import Repository
from tests.e2e.model import bash, spawn, tool
from tests.support import wait_for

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


@pytest.mark.both_modes
def test_work_that_is_written_while_a_discard_waits_at_its_prompt_is_not_lost(
    box, claude, state, mode_of_hooks
):
    def once_the_prompt_is_up(_):
        wait_for(is_up.is_set)
        return tool("Write", file_path=str(repo.top / "helpers.txt"), content="by the subagent\n")

    def is_queued():
        files = (box.state_home / "journal/queue").glob("*/*")
        with suppress(FileNotFoundError):  # A request is renamed into place, and removed once met.
            return any(b"by the person" in file.read_bytes() for file in files)

    repo, is_up = Repository(box), threading.Event()
    discard = bash("git checkout -- . && git clean -fd")
    terminal = claude.open(
        *("--allowedTools", "Write"),
        main=[spawn("HELPER", run_in_background=True), discard, "discarded", "noted"],
        HELPER=[once_the_prompt_is_up, "written"],
    )
    terminal.type("go")
    terminal.wait("Do you want to proceed?")
    is_up.set()
    wait_for(lambda: len(claude.model.to("HELPER")) == 2)
    wait_for(lambda: [each.status for each in state.agents() if each.agent_id] != ["working"])
    repo.sh("echo by the person >> a.py")
    if mode_of_hooks == "scripts":
        wait_for(lambda: is_queued() or box.sql("SELECT 1 FROM versions WHERE path LIKE '%a.py'"))
    terminal.dismiss("Do you want to proceed?", "Enter")
    terminal.wait("discarded")
    assert repo.sh("git status --short") == ""

    for copy in state.rescue_copies():
        state.rescue(copy.id)
    assert (repo.top / "a.py").read_text() == "a.py\nby the person\n"
    assert (repo.top / "helpers.txt").read_text() == "by the subagent\n"
    assert box.errors() == []
