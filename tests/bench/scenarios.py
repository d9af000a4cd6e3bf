"""The hook calls that are measured, in a home with a feed, guards and a live hold."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.sandbox import Answer

_numbers = itertools.count()


@dataclass
class Scenario:
    name: str
    limit: float | None
    """As a multiple of a bare interpreter's time."""
    payload: Callable
    """Given the agent. It may also set the scene, which is not timed."""
    check: Callable[[Answer], bool] = lambda answer: answer.stdout == b""


def furnish(box):
    """Returns a working agent that has read everything."""
    box.cli("install", "--guards")
    for number in range(5):
        feed_file = f"---\ntitle: Note {number}\n---\nSomething worth knowing, number {number}."
        box.write(box.state_home / "brain-feed" / f"{number}.md", feed_file)
    box.write(".git/HEAD", "ref: refs/heads/feature\n")
    box.write(".block", {"blocked": ["*.lock", "migrations/**"]})
    box.write("src/app.py", "")
    box.cli("broadcast", "-s", "critical", "--hold", "terraform apply", "Infrastructure freeze")
    time.sleep(0.1)  # Files are not cached in the instant that they were written.
    agent = box.session(env={"BROADCAST_MIN_INTERVAL_SEC": "1d"})
    agent.prompt(), agent.batch()
    assert "Something worth knowing" in agent.everything
    return agent


def _event(name, **fields):
    return lambda agent: agent.payload(name, **fields)


def _tool(name, **tool_input):
    return _event("PreToolUse", tool_name=name, tool_input=tool_input, tool_use_id="toolu_1")


def _with_news(agent):
    agent.box.cli("broadcast", f"News number {next(_numbers)}")
    return agent.payload("PostToolBatch")


def _new_session(agent):
    return agent.box.session(start=False).payload("SessionStart", source="startup")


def _denied(answer):
    return answer.verdict == "deny"


_COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nFix the parser\nEOF\n)\""
SCENARIOS = [
    Scenario("Delivering mid-turn", 2.6, _with_news, lambda answer: "News" in answer.context),
    Scenario("Confirming that delivery", 2.6, _event("PostToolBatch")),
    Scenario("Nothing due, mid-turn", 2.2, _event("PostToolBatch")),
    Scenario("Nothing due, at a prompt", 2.2, _event("UserPromptSubmit", prompt="go")),
    Scenario("Read", 2.2, _tool("Read", file_path="src/app.py")),
    Scenario("Edit under a `.block`", 2.6, _tool("Edit", file_path="src/app.py")),
    Scenario("Edit, denied", 2.6, _tool("Edit", file_path="uv.lock"), _denied),
    Scenario("Bash: `ls -la`", 3.0, _tool("Bash", command="ls -la")),
    Scenario("Bash: a pipeline", 3.0, _tool("Bash", command="pytest -q 2>&1 | tail -5 > out.txt")),
    Scenario("Bash: a commit", 3.0, _tool("Bash", command=_COMMIT)),
    Scenario("Bash: `git push`", 3.0, _tool("Bash", command="git push origin feature")),
    Scenario("Bash, denied", 3.0, _tool("Bash", command="cd src && rm ../uv.lock"), _denied),
    Scenario("A new session", None, _new_session, lambda answer: "freeze" in answer.context),
]
