"""Every payload recorded from the real client resolves to the right caller."""

import json
import subprocess
import sys

import pytest

from tests.support import PAYLOADS

RECORDED = sorted(
    path.stem for path in PAYLOADS.glob("*.json") if not path.name.startswith("file.")
)
NO_START = ("Stop", "StopFailure", "SubagentStop", "SessionEnd", "FileChanged", "CwdChanged")
PANES = {"alice": "%1", "bob": "%2"}
TYPES = {"alice": "reviewer", "bob": None}


def load(name):
    return json.loads((PAYLOADS / f"{name}.json").read_text())


def caller_of(box, payload, env):
    return box.pipeline(payload, env).caller


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_payload_resolves_to_its_caller(box, name):
    payload, env, team = load(name), {}, None
    payload["transcript_path"] = payload["transcript_path"].replace("/home/user", str(box.home))
    who = "subagent" if "in-subagent" in name or name.startswith("Subagent") else "lead"
    if name.startswith("team-"):
        mode, who = name.removeprefix("team-").split(".")[:2]
        config = load(f"file.team-config.{mode}")
        team = config["name"]
        box.write(box.config / "teams" / team / "config.json", config)
        if mode == "tmux":
            env["TMUX_PANE"] = PANES.get(who.removesuffix("-subagent"), "%0")

    caller = caller_of(box, payload, env)

    if who in TYPES:
        expected = ("teammate", TYPES[who], who, team)
    else:
        kind = "main" if who == "lead" else "subagent"
        expected = (kind, payload.get("agent_type") or None, None, None)
    assert (caller.kind, caller.agent_type, caller.name, caller.team) == expected
    assert (caller.session_id, caller.agent_id) == (payload["session_id"], payload.get("agent_id"))
    registered = [] if payload["hook_event_name"] in NO_START else [(caller.key,)]
    assert box.sql("SELECT key FROM conversations") == registered
    assert box.errors() == []


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ("subagent", ("subagent", "Explore", None, "s")),
        ("nested", ("subagent", "Explore", None, "a97af5e2887adbe24")),
        ("teammate", ("teammate", "reviewer", "alice", "s")),
    ],
)
def test_the_meta_file_gives_the_parent_once_it_exists(box, state, meta, expected):
    agent = box.session("s", inline=True).subagent("Explore")
    assert state.agents()[1].parent is None
    box.write(agent.transcript.with_suffix(".meta.json"), load(f"file.meta.{meta}"))
    agent.batch()
    found = state.agents()[1]
    assert (found.kind, found.agent_type, found.name, found.parent) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--agent-name", "bob", "--team-name=t", "--parent-session-id", "L"], ("bob", "t", "L")),
        ([], (None, None, None)),
    ],
    ids=["a teammate", "a lone session in a pane with the same id"],
)
def test_the_clients_flags_say_whether_a_session_is_a_teammate(box, flags, expected):
    box.team("t", "L", {"alice": {"tmuxPaneId": "%1"}, "bob": {}})
    script = box.write("claude", "import sys; print(flush=True); sys.stdin.read()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script, *flags], **pipes) as client:
        client.stdout.readline()
        env = {"CLAUDE_PID": str(client.pid), "TMUX_PANE": "%1"}
        caller = caller_of(box, load("team-tmux.bob.SessionStart"), env)
    assert (caller.name, caller.team, caller.parent) == expected


@pytest.mark.parametrize("name", ["PostToolUse", "PostToolUseFailure"])
def test_a_calls_end_can_stand_in_for_its_batch(box, state, name):
    agent = box.session(inline=True, env={"AGENTSTATE_AS_BATCH": "1"})
    state.publish("Schema v7")
    answer = agent.event(name, tool_name="Bash", tool_input={"command": "ls"}, tool_use_id="t")
    assert "Schema v7" in answer.context
    assert answer.specific["hookEventName"] == name


def test_background_tasks_are_read_from_a_batch_and_from_a_notice(box):
    agent = box.session(inline=True)
    moved = "It did not complete and was moved to the background (ID: b1). Output is in a file."
    ended = [
        {"tool_name": tool, "tool_input": {"command": "make"}, "tool_response": moved}
        for tool in ("Bash", "Read")
    ]
    batch = box.pipeline(agent.payload("PostToolBatch", tool_calls=ended)).event
    assert [outcome.task for outcome in batch.outcomes] == ["b1", None]
    notice = box.pipeline(load("UserPromptSubmit.task-notification")).event
    assert (notice.prompt, notice.ended_tasks) == (None, ("a97af5e2887adbe24",))
