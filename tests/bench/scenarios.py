"""The hook calls that are measured, in a real checkout, with a feed, guards and a live hold."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from tests.changes.scene import Repository
from tests.support import wait_for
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
    """Returns a working agent that has read everything. It and a sibling have uncommitted work."""
    box.write(".block", {"blocked": ["*.lock", "migrations/**"]})
    repository = Repository(box, ("src/app.py", "src/lib.py", "uv.lock"))
    repository.sh("git switch -qc feature; git worktree add -q ../sibling")
    agent = switch_on(box)
    repository.agent("sibling", box.project.with_name("sibling")).edit("src/app.py")
    agent.accept(box.hook(_after_edit(agent), env=agent.env))
    settle(box)
    assert box.sql("SELECT count(*) FROM authorship") == [(2,)]
    return agent


def switch_on(box):
    box.cli("install", "--guards")
    for number in range(5):
        feed_file = f"---\ntitle: Note {number}\n---\nSomething worth knowing, number {number}."
        box.write(box.state_home / "brain-feed" / f"{number}.md", feed_file)
    box.cli("broadcast", "-s", "critical", "--hold", "terraform apply", "Infrastructure freeze")
    time.sleep(0.1)  # Files are not cached in the instant that they were written.
    agent = box.session(env={"BROADCAST_MIN_INTERVAL_SEC": "1d"})
    agent.prompt(), agent.batch()
    assert "Something worth knowing" in agent.everything
    return agent


def settle(box):
    """Wait for the looks that follow a reply, as a model's thinking would."""

    def is_looking(process):
        try:
            is_look = process.cmdline()[-1].endswith(":look_detached")
            return is_look and process.environ()["AGENTSTATE_HOME"] == str(box.state_home)
        except (psutil.Error, LookupError):
            return False

    wait_for(lambda: not any(map(is_looking, psutil.process_iter())))


def _event(name, **fields):
    return lambda agent: agent.payload(name, **fields)


def _tool(name, **tool_input):
    return _event("PreToolUse", tool_name=name, tool_input=tool_input, tool_use_id="toolu_1")


def _after(name, **tool_input):
    """The end of a call that has changed a file."""

    def payload(agent):
        number = next(_numbers)
        call = {"tool_name": name, "tool_input": tool_input, "tool_use_id": f"call_{number}"}
        agent.event("PreToolUse", **call)
        agent.box.write("src/lib.py", f"version = {number}\n")
        return agent.payload("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])

    return payload


def _with_news(agent):
    agent.batch()  # This ends the calls of the round before.
    agent.box.cli("broadcast", f"News number {next(_numbers)}")
    return agent.payload("PostToolBatch")


def _newcomer_with_ten(agent):
    """It gets the freeze too, but not the news of every round so far."""
    for (news,) in agent.box.sql(
        "SELECT id FROM broadcasts WHERE live_until > 0 AND text LIKE 'News %'"
    ):
        agent.box.state.retract(news)
    for number in range(10):  # After the first round, each only extends its duplicate.
        agent.box.state.publish(f"Rule number {number}", to="type:Newcomer")
    return agent.subagent("Newcomer", start=False).payload("SubagentStart")


def _has_ten(answer):
    return answer.context.count("Rule number") == 10 and "News" not in answer.context


def _new_session(agent):
    return agent.box.session(start=False).payload("SessionStart", source="startup")


def _denied(answer):
    return answer.verdict == "deny"


_COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nFix the parser\nEOF\n)\""
_after_edit = _after("Edit", file_path="src/lib.py")
SCENARIOS = [
    Scenario("Delivering mid-turn", 2.6, _with_news, lambda answer: "News" in answer.context),
    Scenario("Confirming that delivery", 2.6, _event("PostToolBatch")),
    Scenario("Nothing due, mid-turn", 2.2, _event("PostToolBatch")),
    Scenario("Nothing due, at a prompt", 2.2, _event("UserPromptSubmit", prompt="go")),
    Scenario("After an edit", 2.6, _after_edit),
    Scenario("After a script", 3.0, _after("Bash", command="make generate")),
    Scenario("Read", 2.2, _tool("Read", file_path="src/app.py")),
    Scenario("Edit under a `.block`", 2.6, _tool("Edit", file_path="src/app.py")),
    Scenario("Write", 2.6, _tool("Write", file_path="src/app.py", content="pass")),
    Scenario("Edit, denied", 2.6, _tool("Edit", file_path="uv.lock"), _denied),
    Scenario("Bash: `ls -la`", 3.0, _tool("Bash", command="ls -la")),
    Scenario("Bash: a pipeline", 3.0, _tool("Bash", command="pytest -q 2>&1 | tail -5 > out.txt")),
    Scenario("Bash: a commit", 3.0, _tool("Bash", command=_COMMIT)),
    Scenario("Bash: `git push`", 3.0, _tool("Bash", command="git push origin feature")),
    Scenario("Bash, denied", 3.0, _tool("Bash", command="cd src && rm ../uv.lock"), _denied),
    Scenario("Ten messages to a new agent", 2.6, _newcomer_with_ten, _has_ten),
    Scenario("A new session", None, _new_session, lambda answer: "freeze" in answer.context),
]
