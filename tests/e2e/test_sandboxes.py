"""An agent's own commands inside the real clients' sandboxes, where the home is read-only."""

import re
import shutil
import sys

import pytest

from tests.e2e.model import bash, spawn, tool
from tests.e2e.others import Codex
from tests.support import missing, wait_for

pytestmark = pytest.mark.slow

INSIDE = "sh -c 'test -w $AGENTSTATE_HOME || touch inside; exit 7'"


@pytest.fixture(autouse=True)
def tools():
    if sys.platform == "linux" and not (shutil.which("bwrap") and shutil.which("socat")):
        missing("bubblewrap and socat are not installed")


def test_commands_cross_claude_codes_sandbox_as_the_agent_that_ran_them(box, claude, state):
    # The weaker form is the one that runs in a container. It confines files in the same way.
    claude.configure(sandbox={"enabled": True, "enableWeakerNestedSandbox": True})
    state.publish("Deploy freeze", severity="critical")

    def acknowledge(seen):
        token = re.findall(r"(?:ack|token) (\w{10})\b", seen)[-1]
        return bash(f"agentstate ack {token}; agentstate name billing")

    def note_claims(_):
        claims.extend(wait_for(lambda: box.sql("SELECT agent_id FROM claims")))
        return "finished"

    claims = []
    claude.run(
        *("go", "--allowedTools", "Bash"),
        main=[
            acknowledge,
            spawn("HELPER"),
            bash(f'agentstate lock db --wait -- {INSIDE}; echo "status $?"'),
            bash("agentstate agents"),
            "done",
        ],
        HELPER=[bash("agentstate claim 'src/**'"), note_claims],
    )
    seen = claude.model.seen()
    assert "Queued, as this is a sandbox" in seen
    assert "status 7" in seen
    assert (box.project / "inside").exists()
    assert re.search(r"@billing +working", seen)
    assert "Claimed src/** until" in claude.model.seen("HELPER")
    main, helper = state.agents(ended=True)
    assert (main.handle, claims) == ("billing", [(helper.key,)])
    (freeze,) = state.entries()
    assert {each.agent.key: each.state for each in state.receipts(freeze.id)}[main.key] == "acked"
    assert "readonly" not in seen
    assert state.locks() == box.errors() == []


def test_commands_cross_codexs_sandbox(box, state):
    def shell(arguments):
        command = f"{sys.executable} -m agentstate {arguments}"
        return tool("exec_command", cmd=command, yield_time_ms=30_000)

    with Codex(box) as codex:
        box.cli("install", "--client", "codex")
        confined = codex.config.read_text().replace("danger-full-access", "workspace-write")
        # This test's home is in /tmp, which Codex would otherwise let it write.
        codex.config.write_text(
            f"{confined}\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
        )
        codex.run(
            main=[shell("broadcast --to operator Ready"), shell(f"lock db -- {INSIDE}"), "ok"]
        )
        assert "Queued, as this is a sandbox" in codex.model.seen()
        assert "exited with code 7" in codex.model.seen()
    assert [(each.message, each.speaker) for each in state.inbox()] == [("Ready", "agent @project")]
    assert (box.project / "inside").exists()
    assert box.errors() == []
