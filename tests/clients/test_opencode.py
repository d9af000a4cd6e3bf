import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from agentstate.clients import opencode as adapter
from tests.changes.scene import Repository
from tests.clients.recorded import Recorded


class OpenCode(Recorded):
    """Its record has the columns of the real one that are read."""

    def __init__(self, box):
        super().__init__(box, "opencode")
        self.transcript = box.write(box.root / "50% #1?" / "opencode.db", "")
        for table in ("message", "part"):
            self.sql(f"CREATE TABLE {table} (session_id TEXT, time_updated INTEGER, data TEXT)")

    def hook(self, name, **changes):
        return self.box.inline_hook(self.payload(name, **changes), client=self.client)

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.transcript)) as database, database:
            database.execute(query, values)

    def write(self, table, session_id=None, **data):
        row = (session_id or self.session_id, int(time.time() * 1000), json.dumps(data))
        self.sql(f"INSERT INTO {table} VALUES (?, ?, ?)", *row)

    def step(self, *, is_over=True):
        now = int(time.time() * 1000) + 1
        times = {"created": now, "completed": now if is_over else None}
        self.write("message", role="assistant", time=times)


@pytest.fixture
def opencode(box):
    yield OpenCode(box)
    assert box.errors() == []


@pytest.mark.parametrize(
    ("tool", "name", "parts"),
    [
        ("bash", "Bash", ("true", (), ())),
        ("write", "Write", (None, ("locked/new.txt",), ())),
        ("apply_patch", "Edit", (None, ("locked/kept.txt",), ())),
        ("read", "Read", (None, (), ("absent",))),
        ("task", "Agent", (None, (), ())),
        ("my_files_write_file", "mcp__my_files__write_file", (None, ("locked/kept.txt",), ())),
    ],
)
def test_tools_go_by_claude_codes_names_even_when_rewritten(opencode, tool, name, parts):
    call = opencode.parse(f"PreToolUse.{tool}").tool
    assert (call.name, (call.command, call.writes, call.reads)) == (name, parts)
    assert adapter.tool_call(call.name, call.input, call.id, os.getcwd()) == call


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        ("db_admin_drop", "mcp__db_admin__drop"),
        ("db_drop", "mcp__db__drop"),
        ("dbx_drop", "dbx_drop"),
        ("apply_patch", "Edit"),
    ],
)
def test_the_server_with_the_longest_name_owns_a_tool_that_is_not_built_in(opencode, tool, name):
    servers = ["db", "db admin", "apply"]
    assert opencode.parse("PreToolUse.bash", tool_name=tool, mcp_servers=servers).tool.name == name


def test_a_field_that_its_tool_ignores_hides_no_write(opencode):
    both = {"filePath": "a", "patchText": "*** Add File: b"}
    assert opencode.parse("PreToolUse.write", tool_input=both).tool.writes == ("a",)
    assert opencode.parse("PreToolUse.apply_patch", tool_input=both).tool.writes == ("b",)


def test_a_receipt_is_seen_only_once_its_own_sessions_record_has_it(opencode, state):
    opencode.hook("SessionStart")
    published = state.publish("Schema v7")

    def receipt():
        return state.receipts(published.id)[0].state

    dropped = opencode.hook("PostToolUse").context
    opencode.write("part", "ses_another", text=dropped)
    opencode.step(is_over=False)
    assert (opencode.hook("PostToolUse").context, receipt()) == ("", "sent")
    opencode.step()
    again = opencode.hook("PostToolUse").context
    assert "Schema v7" in again
    opencode.write("part", type="tool", state={"output": f"ok\n\n{again}"})
    opencode.step()
    assert (opencode.hook("PostToolUse").context, receipt()) == ("", "seen")


def test_a_record_of_another_shape_proves_nothing(opencode, state):
    opencode.hook("SessionStart")
    published = state.publish("Schema v7")
    assert "Schema v7" in opencode.hook("PostToolUse").context
    opencode.step()
    opencode.sql("DROP TABLE part")
    assert opencode.hook("PostToolUse").context == ""
    assert state.receipts(published.id)[0].state == "sent"


def test_a_need_outlasts_other_calls_and_a_call_outlasts_a_prompt(opencode, state):
    def shown():
        (agent,) = state.agents()
        return agent.needs, agent.doing

    asking = opencode.payloads["PermissionRequest.permission"]
    opencode.hook("SessionStart")
    opencode.hook("PreToolUse.bash", **{key: asking[key] for key in ("tool_use_id", "tool_input")})
    opencode.hook("PermissionRequest.permission")
    opencode.hook("PreToolUse.read")
    opencode.hook("PostToolUseFailure")
    assert shown() == ("permission", "Bash: sleep 100")
    opencode.hook("PromptAnswered")
    opencode.hook("UserPromptSubmit")
    assert shown() == (None, "Bash: sleep 100")


@pytest.mark.parametrize(
    ("error", "owners"),
    [
        ("Tool execution aborted", {"a.py": ["project?"]}),
        ("The user rejected permission to use this specific tool call.", {"a.py": []}),
    ],
)
def test_a_command_that_was_turned_down_is_credited_with_nothing(box, opencode, error, owners):
    repo = Repository(box)
    call = {"tool_name": "bash", "tool_input": {"command": "make"}, "tool_use_id": "call_1"}
    opencode.hook("SessionStart")
    opencode.hook("PreToolUse.bash", **call)
    time.sleep(0.02)  # A file's times come from a coarse clock.
    box.write("a.py", "changed meanwhile\n")
    opencode.hook("PostToolUseFailure", **call, error=error)
    assert repo.owners() == owners
