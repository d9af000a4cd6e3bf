from contextlib import contextmanager

import pytest
from freezegun import freeze_time


@pytest.fixture
def clock():
    with freeze_time("2030-01-01 12:00:00", tick=True) as frozen:
        yield frozen


@pytest.fixture
def agent(box, clock):
    return box.session(inline=True)


@pytest.fixture
def states(state):
    return lambda entry: [receipt.state for receipt in state.receipts(entry.id)]


@pytest.fixture
def acting(monkeypatch):
    """`with acting(agent):` makes this process one that the agent's shell has started."""

    @contextmanager
    def as_agent(agent):
        with monkeypatch.context() as patch:
            patch.setenv("CLAUDE_CODE_SESSION_ID", agent.session_id)
            yield

    return as_agent


@pytest.fixture
def sleepers(box):
    """Makes an idle interactive session. Its `wake()` plays the client's part in a wake-up."""

    def make(name):
        (box.home / name).mkdir()
        env = {"CLAUDE_CODE_ENTRYPOINT": "cli"}
        agent = box.session(inline=True, start=False, env=env, cwd=box.home / name)
        (agent.wake_file,) = agent.event("SessionStart", source="startup").specific["watchPaths"]
        agent.nudge = lambda: agent.event("FileChanged", file_path=agent.wake_file).stderr.decode()
        agent.resume = lambda nudge: agent.event(
            "UserPromptSubmit", prompt=f"<task-notification>\n</task-notification>\n{nudge}"
        )
        agent.wake = lambda: (nudge := agent.nudge()) and agent.resume(nudge).context
        agent.prompt(), agent.stop()
        return agent

    return make
