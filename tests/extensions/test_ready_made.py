"""Lists, default arguments and context files."""

import os

import pytest


@pytest.fixture
def agent(box):
    return box.session(inline=True, start=False)


def test_deny_beats_ask_and_an_allow_list_only_narrows(config, agent):
    config.add("tools", allow=["Read", "Web*"], ask=["Web*", "Task"], deny=["WebFetch"])
    verdicts = [agent.tool(name).verdict for name in ("WebFetch", "WebSearch", "Task", "Glob")]
    assert verdicts == ["deny", "ask", "ask", "deny"]
    assert agent.tool("Read").output == {}


def test_check_agrees_with_the_hook_about_lists_and_runs_no_command(box, config):
    config.add("tools", deny=["WebFetch"], agents=["subagents"])
    config.guard("exit 1")
    assert box.json("check", "--tool", "WebFetch")["verdict"] == "allow"
    assert box.json("check", "--tool", "WebFetch", "--agent-type", "Plan")["verdict"] == "deny"


def test_mcp_lists_name_servers_or_their_tools_and_leave_other_tools_alone(config, agent):
    config.add("mcp", allow=["github", "db/query"], ask="github/merge_*", deny="mcp__*__delete_*")
    expected = {
        "mcp__github__get_issue": None,
        "mcp__github__merge_pr": "ask",
        "mcp__github__delete_repo": "deny",
        "mcp__github2__get_issue": "deny",
        "mcp__db__query": None,
        "mcp__db__drop": "deny",
        "Read": None,
    }
    assert {name: agent.tool(name).verdict for name in expected} == expected


def test_defaults_fill_in_only_what_the_model_left_out(config, agent):
    config.add("tool_defaults", tools="mcp__llm__*", input={"max_tokens": 4096, "temperature": 0.7})
    answer = agent.tool("mcp__llm__sample", messages=[{"text": "hi"}], temperature=0)
    filled = {"messages": [{"text": "hi"}], "temperature": 0, "max_tokens": 4096}
    assert (answer.verdict, answer.specific["updatedInput"]) == (None, filled)
    assert agent.tool("mcp__llm__sample", max_tokens=1, temperature=1).output == {}
    assert agent.tool("Read").output == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_context_file_is_given_at_the_start(box, config, agent, encoding):
    config.add("context_files", path="NOTES.md")
    path = box.write("NOTES.md", "Café rules\r\napply\r\n".encode(encoding))
    assert agent.start() == f"From {path}:\nCafé rules\napply"
    assert agent.prompt() == agent.subagent().everything == ""


def test_a_huge_context_file_is_read_only_as_far_as_the_budget(box, config, agent, state):
    config.add("context_files", path="NOTES.md")
    path = box.write("NOTES.md", "日本語 first\n" * 2000)
    os.truncate(path, 1 << 40)  # Sparse, and more than any machine could read whole.
    state.publish("Deploy freeze")
    context = agent.start()
    assert "Deploy freeze" in context and "日本語 first" in context
    assert context.endswith(f"Read {path} for the rest.)")
    assert 8000 < len(context.encode()) <= 8192


def test_a_project_need_not_have_the_context_file(box, config, agent):
    config.add("context_files", path="NOTES.md")
    assert agent.event("SessionStart").output.keys() <= {"hookSpecificOutput"}
    assert box.errors() == []


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda box, path: os.mkfifo(path), "not a regular file"),
        (lambda box, path: path.symlink_to(box.write("../key", "hunter2")), "out of the project"),
    ],
)
def test_a_context_file_that_is_unsafe_to_read_is_reported(box, config, agent, make, why):
    config.add("context_files", path="NOTES.md")
    make(box, box.project / "NOTES.md")
    answer = agent.event("SessionStart")
    assert answer.context == "" and why in answer.output["systemMessage"]
