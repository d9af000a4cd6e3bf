"""Questions and answers between real sessions."""

import re

from tests.e2e.model import bash
from tests.support import wait_for


def replying(text):
    """A turn that does what the injection says."""

    def turn(conversation):
        command = re.findall(r"to answer, run: (agentstate reply \w+ 'YOUR ANSWER')", conversation)
        return bash(command[-1].replace("YOUR ANSWER", text))

    return turn


def resting(claude, name, *turns):
    marker = name.upper()
    terminal = claude.open("-n", name, "--allowedTools", "Bash", **{marker: ["at rest", *turns]})
    terminal.type(marker)
    terminal.wait("at rest")
    return terminal


def test_agents_answer_each_other_and_the_operator(box, claude, state):
    alpha = resting(
        claude,
        "alpha",
        bash("agentstate ask --to @bravo 'Is the schema final?'"),
        "asked it",
        "got my answer",
        replying("alpha-status"),
    )
    resting(claude, "bravo", replying("schema-is-final"), "answered", replying("bravo-status"))
    resting(claude, "charlie", "charlie-status, in so many words")

    alpha.type("go on")
    wait_for(lambda: "schema-is-final" in claude.model.seen("ALPHA"))
    assert 'reply from agent @bravo to "Is the schema final?"' in claude.model.seen("ALPHA")
    wait_for(lambda: {agent.status for agent in state.agents()} == {"idle"})
    # The answer may have come before alpha's turn was over, which then took one request fewer.
    claude.model.scripts["ALPHA"] = [replying("alpha-status")]

    report = box.json("ask", "--wait", "100", "Your status?")
    assert {(each["handle"], each["text"], each["implicit"]) for each in report["answers"]} == {
        ("alpha", "alpha-status", False),
        ("bravo", "bravo-status", False),
        ("charlie", "charlie-status, in so many words", True),
    }
    wait_for(lambda: {agent.status for agent in state.agents()} == {"idle"})
    for name in ("alpha", "bravo", "charlie"):
        assert set(re.findall(r"(\w+)-status", claude.model.seen(name.upper()))) <= {name}
    assert state.unread() == {}
    assert "schema-is-final" not in claude.model.seen("CHARLIE")
    assert box.errors() == []
