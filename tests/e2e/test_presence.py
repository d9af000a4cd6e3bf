"""What `agents` shows of the real, interactive Claude Code. Run with -s to see how soon."""

import threading
import time

import pytest

from tests.e2e.acts import receipts
from tests.e2e.model import api_error, bash, tool
from tests.support import wait_for

OPTIONS = [{"label": name, "description": name} for name in ("Stripe", "Adyen")]
QUESTION = {
    "question": "Stripe or Adyen?",
    "header": "Pay",
    "options": OPTIONS,
    "multiSelect": False,
}


def until(gate):
    """A shell command that runs until the test makes a file."""
    return f"until [ -e {gate} ]; do sleep 0.1; done"


def test_each_state_is_shown_and_clears_again(box, claude, state):
    def shows(what, *expected):
        def found():
            return [(agent.status, agent.needs, agent.doing) for agent in state.agents()]

        started = time.monotonic()
        wait_for(lambda: found() == [expected], lambda: f"{found()}\n{terminal.screen()}")
        print(f"{what}: shown {time.monotonic() - started:.2f} s after the screen")

    def prompt(line, *turns, screen):
        claude.model.scripts["main"] = list(turns)
        terminal.type(line)
        terminal.wait(screen)

    terminal = claude.open("-n", "billing")
    shows("idle", "idle", None, None)
    command = f"touch made; {until('gate')}"
    prompt("one", bash(command), screen="Do you want")
    shows("at a permission prompt", "working", "permission", f"Bash: {command}")
    terminal.dismiss("Do you want", "Enter")
    shows("approved", "working", None, f"Bash: {command}")
    terminal.press("Escape", until=lambda: "Interrupted" in terminal.screen())
    shows("interrupted", "idle", None, None)

    prompt("two", bash("touch refused"), screen="Do you want")
    shows("at a permission prompt", "working", "permission", "Bash: touch refused")
    terminal.dismiss("Do you want")
    shows("Esc at the prompt", "idle", None, None)

    errors = [api_error()] * 9  # The client first tries again with fewer features.
    prompt("three", tool("AskUserQuestion", questions=[QUESTION]), *errors, screen="Adyen")
    shows("at a question", "working", "question", "Stripe or Adyen?")
    terminal.press("Enter", until=lambda: "API Error" in terminal.screen())
    shows("stopped by an API error", "idle", "error", None)

    thinking = threading.Event()
    prompt("Add invoices", lambda _: thinking.wait(120) and "all well", screen="esc to interrupt")
    shows("working", "working", None, None)
    thinking.set()
    terminal.wait("all well")
    shows("idle", "idle", None, None)
    (agent,) = state.agents()
    assert (agent.handle, agent.task, agent.pane) == ("billing", "Add invoices", "%0")
    assert agent.model == claude.model.to()[-1].body["model"]
    assert state.jump("@billing").startswith("Selected @billing")
    assert box.errors() == []


@pytest.mark.both_modes
def test_a_handle_reaches_its_terminal_alone_through_rename_and_clear(box, claude, state):
    def handles():
        return [agent.handle for agent in state.agents()]

    terminal = claude.open(main=["heard"])
    (first,) = wait_for(state.agents)
    neighbour = claude.open(NEIGHBOUR=["also heard"])
    wait_for(lambda: handles() == ["project", "project-2"], handles)
    terminal.type("/rename billing")
    wait_for(lambda: "billing" in handles(), terminal.screen)
    state.publish("Before the rename", to="@billing")
    terminal.type("/rename invoices")
    wait_for(lambda: "invoices" in handles(), terminal.screen)
    terminal.type("/clear")
    wait_for(
        lambda: any(a.terminal == first.terminal != a.key for a in state.agents()),
        lambda: f"{state.agents(ended=True)} {box.errors()}\n{terminal.screen()}",
    )
    state.publish("After the clear", to="@invoices")
    terminal.type("one")
    neighbour.type("NEIGHBOUR")
    terminal.wait("heard")
    neighbour.wait("also heard")
    for route, count in (("main", 1), ("NEIGHBOUR", 0)):
        seen = claude.model.seen(route)
        assert [seen.count("Before the rename"), seen.count("After the clear")] == [count, count]
    assert box.errors() == []


def test_a_workflows_agent_keeps_working_and_reaches_seen(box, claude, state):
    script = (
        "export const meta = {name: 'w', description: 'd'};\n"
        "await agent('WORKER', {label: 'Reindex'});"
    )
    terminal = claude.open(
        *("--allowedTools", "Bash,Workflow"),
        main=[tool("Workflow", script=script), "launched", "all done"],
        WORKER=[bash(until("gate")), "finished"],
    )
    terminal.type("one")
    terminal.wait("launched")

    def waiting():
        return [(agent.status, agent.task, bool(agent.doing)) for agent in state.agents()]

    expected = [("idle", "one", False), ("working", "Reindex", True)]
    wait_for(lambda: waiting() == expected, lambda: f"{waiting()}\n{terminal.screen()}")
    state.publish("Schema v7", to="subagents", now=True)
    box.write("gate", "")
    terminal.wait("all done")
    assert claude.model.seen("WORKER").count("Schema v7") == 1
    wait_for(lambda: receipts(state, "Schema v7") == ["seen"])
    assert box.errors() == []
