"""A lock that the hook holds for the real client, through each way that a call can end."""

import pytest

from tests.e2e.model import bash, spawn, tool
from tests.support import wait_for

MIGRATE = "sh migrate.sh"


@pytest.fixture(autouse=True)
def rule(box):
    box.write(box.state_home / "config.toml", f'[[locks]]\nname = "db"\ncommands = ["{MIGRATE}"]\n')
    box.write(
        "migrate.sh", "touch started; while ! test -e go; do sleep 0.1; done; echo ran >> log"
    )


def test_a_lock_follows_a_call_that_times_out_into_the_background(box, claude):
    def while_it_runs(seen):
        assert "moved to the background" in seen
        claude.run("RIVAL", "--allowedTools", "Bash", RIVAL=[bash(MIGRATE), "done"])
        box.write("go", "")
        return bash("sleep 0.2")

    def until_it_ends(seen):
        if "<status>completed" not in seen:
            return bash("sleep 0.2")
        held_afterwards.append(box.sql("SELECT * FROM locks"))
        return "done"

    held_afterwards = []
    script = [tool("Bash", command=MIGRATE, timeout=500), while_it_runs, *[until_it_ends] * 200]
    claude.run("go", "--allowedTools", "Bash", main=script)
    assert f"agentstate lock db --wait -- {MIGRATE}" in claude.model.seen("RIVAL")
    assert (box.project / "log").read_text() == "ran\n"
    assert held_afterwards == [[]]
    assert box.errors() == []


@pytest.mark.parametrize("allowed", ["Bash", "Read"], ids=["while it runs", "at the prompt"])
def test_esc_frees_the_lock(box, claude, state, allowed):
    terminal = claude.open("--allowedTools", allowed, main=[bash(MIGRATE)])
    terminal.type("go")
    if allowed == "Bash":
        wait_for((box.project / "started").exists)
    else:
        terminal.wait("Do you want to proceed")
    rival = box.session(inline=True)
    assert rival.tool("Bash", command=MIGRATE).verdict == "deny"
    terminal.press("Escape", until=lambda: "Interrupted" in terminal.screen())
    wait_for(lambda: "Lock db is free" in rival.batch())
    assert rival.tool("Bash", command=MIGRATE).verdict is None


def test_an_agent_reads_who_holds_a_claim_after_the_person_refuses(box, claude, state):
    state.claim("notes.md", reason="Rewriting")
    write = tool("Write", file_path=str(box.project / "notes.md"), content="x")
    terminal = claude.open("--allowedTools", "Write", main=[write, "understood"])
    terminal.type("go")
    terminal.dismiss("Do you want to")
    terminal.type("why")
    terminal.wait("understood")
    assert "notes.md is claimed by the operator" in claude.model.seen()


def test_a_denied_session_is_woken_when_the_lock_is_free(box, claude, state):
    with state.lock("db"):
        terminal = claude.open("--allowedTools", "Bash", main=[bash(MIGRATE), "resting", "awake"])
        terminal.type("go")
        terminal.wait("resting")
    terminal.wait("awake")
    assert claude.model.seen().count("Lock db is free") == 1


def test_a_subagents_locked_script_may_take_the_lock_again(box, claude):
    box.write("migrate.sh", "agentstate lock db -- touch entered")
    scripts = {"main": [spawn("HELPER"), "done"], "HELPER": [bash(MIGRATE), "finished"]}
    claude.run("go", "--allowedTools", "Bash", **scripts)
    assert (box.project / "entered").exists(), claude.model.seen("HELPER")
