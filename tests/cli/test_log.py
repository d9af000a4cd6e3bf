"""An incident's timeline is one command."""

import json
import subprocess
import sys

import pytest
from freezegun import freeze_time

from agentstate import InputError


def named(box, name, **options):
    agent = box.session(inline=True, start=False, **options)
    agent.event("SessionStart", source="startup", session_title=name)
    return agent


def test_a_freeze_reads_as_a_timeline_with_no_row_for_an_ordinary_call(box, state):
    box.write(box.state_home / "brain-feed/note.md", "A feed's notes are not events")
    billing = named(box, "billing")
    billing.prompt()
    freeze = state.publish("Deploy \x1b[31mfreeze", severity="critical", hold="git push")
    billing.tool("Bash", command="ls")
    token = billing.batch().split()[-1]
    billing.tool("Bash", command="git push")
    billing.batch()
    state.ack(token)
    billing.tool("Bash", command="agentstate trust")
    billing.event("PermissionRequest", tool_name="Bash", tool_input={"command": "agentstate trust"})
    state.retract(freeze.id)
    billing.end()
    rows = box.json("log")
    kinds = [row["kind"] for row in rows]
    kinds.remove("seen")  # It is placed by the transcript's clock.
    assert kinds == [
        "started",
        "published",
        "denied",
        "acked",
        "asked",
        "waiting",
        "retracted",
        "ended",
    ]
    assert {row["kind"] for row in rows if row["handle"] != "billing"} == {"published", "retracted"}
    assert [kind for (kind,) in box.sql("SELECT kind FROM log")] == [row["kind"] for row in rows]
    shown = box.cli("log").stdout
    assert rf"{freeze.id} critical, holding git push: Deploy \x1b[31mfreeze" in shown
    assert "denied     @billing  Bash: git push (HOLD)" in shown


def test_it_narrows_by_time_and_by_handle_through_a_rename(box, state):
    with freeze_time() as clock:
        old = named(box, "old")
        clock.tick(3 * 3600)
        named(box, "other")
        old.subagent()
        old.event("UserPromptSubmit", prompt="go", session_title="new")
        assert [row.handle for row in state.log(since="2h")] == ["other", "old"]
        assert [row.agent_id is None for row in state.log(agent="@NEW")] == [True, False]
        clock.tick(31 * 86400)
        assert "started" not in [row.kind for row in state.log()]
    with pytest.raises(InputError, match="no agent has been '@nobody'"):
        state.log(agent="@nobody")


def test_an_agent_reads_only_its_own_projects_rows(box):
    (box.home / "elsewhere").mkdir()
    named(box, "far", cwd=box.home / "elsewhere")
    assert [
        row["handle"] for row in json.loads(named(box, "near").run("log", "--json").stdout)
    ] == ["near"]


def test_following_prints_each_new_row_once(box, state):
    state.publish("First")
    command = [sys.executable, "-m", "agentstate", "log", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            for text in ("First", "Second", "Third"):
                state.publish(text)
                assert json.loads(follower.stdout.readline())["summary"] == f"info: {text}"
        finally:
            follower.kill()


def test_the_status_line_names_who_needs_you_and_loads_little(box, state):
    assert box.cli("status", "--line").stdout == "no agents\n"
    named(box, "resting"), named(box, "busy").prompt()
    named(box, "billing").event("StopFailure", error="rate_limit")
    state.publish("Freeze", hold="git push")
    done = box.cli("status", "--line", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == "1 needs you: @billing · 1 working · 1 idle · 1 hold\n"
    assert "click" not in done.stderr
    assert state.status_line() == done.stdout.strip()
    box.write(box.home / "broken/state.db", b"not a database" * 100)
    failed = box.cli(
        "status", "--line", env={"AGENTSTATE_HOME": str(box.home / "broken")}, check=False
    )
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
