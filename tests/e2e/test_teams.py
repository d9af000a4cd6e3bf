"""Real teams, in both of the client's modes."""

import threading

import pytest

from tests.e2e.model import bash, tool
from tests.support import wait_for

pytestmark = pytest.mark.slow

TEAMS = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}


def teammate(name, **more):
    return tool("Agent", description="d", prompt=f"MATE-{name}", name=name, **more)


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
@pytest.mark.both_modes
def test_a_message_to_alice_reaches_alice_alone(box, claude, state, mode):
    reviewer = "---\nname: reviewer\ndescription: Reviews\n---\nReview."
    box.write(".claude/agents/reviewer.md", reviewer)
    published = threading.Event()

    def held(name):
        wait = lambda _: [published.wait(90), bash("echo 1")][1]  # noqa: E731
        return [wait, bash("echo 2"), bash("echo 3"), f"{name} finished"]

    scripts = {"MATE-alice": held("alice"), "MATE-bob": held("bob")}
    spawn = [teammate("alice", subagent_type="reviewer"), teammate("bob")]
    terminal = claude.open(
        "--teammate-mode", mode, env=TEAMS, main=[spawn, *held("lead")], **scripts
    )
    terminal.type("go")
    wait_for(lambda: all(map(claude.model.to, scripts)), terminal.screen)

    agents = {agent.name: agent for agent in state.agents()}
    team = agents["alice"].team
    assert {name: (a.kind, a.agent_type, a.team) for name, a in agents.items()} == {
        "team-lead": ("main", None, team),
        "alice": ("teammate", "reviewer", team),
        "bob": ("teammate", agents["bob"].agent_type, team),
    }
    assert agents["bob"].agent_type in (None, "general-purpose")
    assert (agents["alice"].agent_id is None) == (mode == "tmux")
    assert box.json("broadcast", "--to", f"alice@{team}", "Only for her")["recipients"] == 1
    published.set()
    wait_for(lambda: not any(claude.model.scripts.values()), terminal.screen)

    assert claude.model.seen("MATE-alice").count("Only for her") == 1
    assert "Only for her" not in claude.model.seen("MATE-bob") + claude.model.seen()
    assert claude.model.seen("MATE-bob").count(f"You are bob in team {team}. Live peers:") == 1
    assert box.errors() == []
