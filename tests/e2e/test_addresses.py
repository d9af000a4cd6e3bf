"""Handles and the gate, with the real interactive client."""

import pytest

from tests.e2e.model import bash
from tests.support import wait_for


def test_a_handle_reaches_its_terminal_alone_across_clear_and_rename(box, claude, state):
    billing = claude.open(
        *("-n", "billing", "--allowedTools", "Bash"),
        FIRST=["first done"],
        SECOND=[bash("touch deployed"), "second done", "third done"],
    )
    other = claude.open("-n", "search", OTHER=["other done"])
    billing.type("FIRST")
    billing.wait("first done")
    wait_for(lambda: len(state.agents()) == 2)
    before = {agent.key for agent in state.agents()}
    sent = state.publish("Hold the invoices", to="@billing", hold="touch deployed")

    billing.type("/clear")
    wait_for(lambda: {agent.key for agent in state.agents()} - before)
    billing.type("SECOND")
    billing.wait("second done")
    assert claude.model.to("SECOND")[0].text.count("Hold the invoices") == 1
    assert not (box.project / "deployed").exists()
    proof = [("billing", "seen")]
    wait_for(lambda: [(r.agent.handle, r.state) for r in state.receipts(sent.id)] == proof)

    state.publish("Sent before the rename", to="@billing")
    billing.type("/rename payments")
    wait_for(lambda: "payments" in {agent.handle for agent in state.agents()})
    state.publish("Sent after the rename", to="@payments")
    billing.type("go on")
    billing.wait("third done")
    other.type("OTHER")
    other.wait("other done")
    for text in ("Hold the invoices", "Sent before the rename", "Sent after the rename"):
        assert text in claude.model.seen("SECOND") and text not in claude.model.seen("OTHER")
    assert box.errors() == []


@pytest.mark.scripts_only
def test_a_call_at_its_prompt_keeps_the_gate_shut_and_is_logged_if_it_runs(box, claude, state):
    session = claude.open(main=[bash("/usr/bin/touch deployed"), "all done"])  # No stand-in.
    session.type("go")
    wait_for(lambda: [prompt.agent.needs for prompt in state.prompts()] == ["permission"])
    arguments = ("broadcast", "--hold", "touch deployed", "--wait", "--timeout", "0.1", "Freeze")
    shut = box.cli(*arguments, check=False)
    assert shut.returncode == 3
    assert "`Bash: /usr/bin/touch deployed` of @project (at a permission prompt)" in shut.stderr

    session.wait("Do you want")
    session.press("Enter", until=(box.project / "deployed").exists)
    session.wait("all done")
    box.cli("receipts", "--wait")
    assert "touch deployed ran under the hold" in box.cli("log").stdout
