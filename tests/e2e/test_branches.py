"""Two real clients, each in a worktree of its own."""

import pytest

from tests.branches.scene import Scene, line
from tests.e2e.model import bash, tool
from tests.e2e.others import Codex
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.mark.both_modes
def test_each_reads_of_the_conflict_within_two_steps_of_the_write(box, claude):
    scene = Scene(box)
    scene.sh("main", "git checkout -qb auth")
    box.cli("install", "--client", "codex")
    billing = box.home / "billing"
    scene.sh("main", f"git worktree add -qb billing {billing} main")

    def shell(command):
        return tool("exec_command", cmd=command)

    def after_thinking(_):
        wait_for(lambda: box.sql("SELECT 1 FROM conflicts"))
        return shell("ls")

    def while_codex_writes(_):
        codex.run("-C", str(billing), main=[shell(line(5, "y")), after_thinking, "done"])
        return bash("ls")

    with Codex(box) as codex:
        script = [bash(line(5, "x")), while_codex_writes, "done"]
        claude.run("go", "-n", "ann", "--allowedTools", "Bash", main=script)
        assert "conflicts with @ann (branch auth) in a.txt (line 5)" in codex.model.seen()
    assert "branch billing in a.txt (line 5)" in claude.model.seen()
    assert box.errors() == []
