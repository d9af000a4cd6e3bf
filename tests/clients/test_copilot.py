import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from agentstate import events
from agentstate.base.record import freeze
from agentstate.clients import copilot as adapter
from agentstate.events import Reply
from tests.clients.recorded import Recorded
from tests.e2e.acts import receipts
from tests.install.support import run_inline


@pytest.fixture
def copilot(box):
    return Recorded(box, "copilot")


def entry(kind, seconds=0, agent=None, **data):
    at = datetime.now(UTC) + timedelta(seconds=seconds)
    whose = {"agentId": agent} if agent else {}
    return {"type": kind, "data": data, **whose, "timestamp": f"{at:%Y-%m-%dT%H:%M:%S.%f}Z"}


@pytest.mark.parametrize(
    ("tool", "given", "name", "writes", "reads"),
    [
        ("Write", {"path": "a", "file_text": ""}, "Write", ("a",), ()),
        ("Edit", {"path": "a", "old_str": "x"}, "Edit", ("a",), ()),
        ("Edit", {"command": "view", "path": "a"}, "Read", (), ("a",)),
        ("Edit", {"command": "create", "path": "a"}, "Write", ("a",), ()),
        ("Edit", "*** Add File: a\n+x", "Write", ("a",), ()),
        ("Edit", {"input": "*** Update File: a\n*** Move to: b"}, "Edit", ("a", "b"), ()),
        ("Grep", {"paths": ["a", 1, "b"]}, "Grep", (), ("a", "b")),
        ("Grep", {"paths": "a"}, "Grep", (), ("a",)),
        ("my-fs-write_file", {"path": "a"}, "mcp__my-fs__write_file", ("a",), ()),
    ],
)
def test_what_a_call_touches_is_known_even_when_it_is_rewritten(
    copilot, tool, given, name, writes, reads
):
    call = copilot.parse("PreToolUse.Write", tool_name=tool, tool_input=given).tool
    assert (call.name, call.writes, call.reads) == (name, writes, reads)
    assert adapter.tool_call(call.name, call.input, call.id, "/") == call


def test_a_rewritten_patch_goes_back_as_bare_text(copilot):
    reply = Reply(updated_input={"input": "*** Add File: b"})
    output = adapter.render(copilot.parse("PreToolUse.apply_patch"), reply)
    assert output == {"modifiedArgs": "*** Add File: b"}


def test_a_projects_settings_tell_where_a_servers_name_ends(box, copilot):
    def name():
        return copilot.parse("PreToolUse.mcp", tool_name="my-db-drop-table").tool.name

    box.write(".mcp.json", "{broken")
    assert name() == "mcp__my-db-drop__table"
    box.write(".mcp.json", {"mcpServers": {"my": {}, "my.db": {}}})
    assert name() == "mcp__my-db__drop-table"


def test_a_shell_in_the_background_is_followed_to_its_end(copilot):
    started = copilot.parse("PostToolUse.async")
    assert [(each.call, each.task) for each in started.outcomes] == [(started.tool, "3")]
    assert copilot.parse("PostToolUse.moved_to_background").outcomes[0].task == "1"
    assert copilot.parse("Notification.shell_completed").ended_tasks == ("3",)
    stop = {"tool_name": "stop_bash", "tool_input": {"shellId": "3"}}
    assert copilot.parse("PostToolUse.async", **stop).ended_tasks == ("3",)
    assert copilot.parse("PreToolUse.async", **stop).ended_tasks == ()


def test_a_prompt_that_copilot_wrote_is_given_nothing_since_it_would_be_lost(copilot, state):
    copilot.hook("SessionStart")
    state.publish("Schema v7")
    assert copilot.hook("UserPromptSubmit.system_notification").stdout == b""
    assert "Schema v7" in copilot.hook("UserPromptSubmit").output["additionalContext"]


def test_only_a_turn_well_after_the_hook_proves_that_context_was_dropped(copilot, state):
    copilot.hook("SessionStart")
    state.publish("Schema v7")
    assert "Schema v7" in copilot.hook("PostToolUse.Write").output["additionalContext"]
    copilot.log(entry("assistant.message", 1, agent="another"))
    assert receipts(state, "Schema v7") == ["sent"]
    copilot.log(entry("assistant.message", 60))
    again = copilot.hook("PostToolUse.Write").output["additionalContext"]
    copilot.log(entry("tool.execution_complete", result={"content": f"Created\n\n{again}"}))
    assert "Schema v7" in again and receipts(state, "Schema v7") == ["seen"]


def test_a_resumed_session_is_told_again_what_still_applies(copilot, state):
    state.publish("Deploy freeze", severity="critical")
    state.publish("Lunch is here")
    copilot.hook("SessionStart")
    copilot.hook("SessionEnd")
    context = copilot.hook("SessionStart", source="resume").output["additionalContext"]
    assert "Deploy freeze" in context and "Lunch" not in context


def test_a_headless_session_does_not_end_while_it_waits_for_a_subagent(copilot):
    copilot.log(entry("subagent.started", agent="a"), entry("subagent.started", agent="b"))
    copilot.log(entry("subagent.completed", agent="a"))
    assert copilot.parse("SessionEnd") is None
    assert copilot.parse("SessionEnd", reason="user_exit").name == events.SESSION_END
    copilot.log(entry("subagent.failed", agent="b"))
    assert copilot.parse("SessionEnd").name == events.SESSION_END


@pytest.mark.parametrize("order", [1, -1])
def test_esc_at_a_prompt_makes_a_session_idle_whichever_is_logged_first(copilot, state, order):
    for name in ("UserPromptSubmit", "PreToolUse.Bash", "Notification.permission_prompt"):
        copilot.hook(name)
    cancelled = entry("permission.completed", 1, result={"kind": "cancelled"})
    copilot.log(*[entry("abort", 1), cancelled][::order])
    assert [(each.status, each.needs) for each in state.agents()] == [("idle", None)]


def test_a_subagents_error_does_not_make_its_session_idle(copilot, state):
    copilot.hook("UserPromptSubmit")
    copilot.log(entry("session.error", 1, agent="a"))
    assert [(each.status, each.needs) for each in state.agents()] == [("working", None)]
    copilot.log(entry("session.error", 1))
    assert [(each.status, each.needs) for each in state.agents()] == [("idle", "error")]


def test_a_warning_is_a_line_of_progress_before_the_reply(box, copilot, state):
    state.publish("Schema v7")
    box.write(box.state_home / "config.toml", "channels = [")
    warning, reply = map(json.loads, copilot.hook("SessionStart").stdout.splitlines())
    assert warning["type"] == "progress" and "config.toml" in warning["message"]
    assert "Schema v7" in reply["additionalContext"]


def test_vs_codes_own_agent_is_not_served_but_a_cli_that_it_started_is(copilot):
    payload, editor = freeze(copilot.payload("SessionStart")), {"VSCODE_PID": "7"}
    assert adapter.parse(payload, editor, "/") is None
    assert adapter.parse(payload, {**editor, "COPILOT_CLI_BINARY_VERSION": "1.0.102"}, "/")


def test_its_extension_comes_and_goes_with_the_users_hooks(box):
    box.cli = partial(run_inline, box)
    extension = box.home / ".copilot" / "extensions" / "agentstate" / "extension.mjs"
    assert (
        "PreToolUse"
        in json.loads(box.cli("install", "--client", "copilot", "--print").stdout)["hooks"]
    )
    box.cli("install", "--client", "copilot")
    assert extension.exists()
    box.cli("uninstall", "--client", "copilot")
    assert not (box.home / ".copilot").exists()


def test_last_words_are_waited_for_when_the_log_has_yet_to_be_made(box, copilot, monkeypatch):
    home = {"COPILOT_HOME": str(box.home / ".copilot")}
    copilot.transcript.parent.mkdir(parents=True)
    late = entry("assistant.message", content="Shall I use trigram?")
    monkeypatch.setattr(adapter.transcripts.time, "sleep", lambda _: copilot.log(late))
    event = adapter.parse(freeze(copilot.payload("Stop")), home, "/")
    assert event.last_words == "Shall I use trigram?"
