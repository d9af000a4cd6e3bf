"""What users' handlers do to a run of the real client."""

import pytest

from tests.e2e.model import bash, tool

pytestmark = pytest.mark.slow


def declare(box, text):
    box.write(box.state_home / "config.toml", text)
    box.cli("install")


def test_a_failing_lint_after_an_edit_reaches_the_model(box, bare_claude):
    declare(box, '[[after_edit]]\nrun = "ruff check --select F401 {file}"\nfiles = "*.py"')
    path = str(box.write("my app.py", "x = 1\n"))
    turns = [
        tool("Read", file_path=path),
        tool("Edit", file_path=path, old_string="x = 1", new_string="import os"),
        tool("Edit", file_path=path, old_string="import os", new_string="x = 2"),
        "done",
    ]
    bare_claude.run("go", "--permission-mode", "acceptEdits", main=turns)
    heard = [request.text.count("`os` imported but unused") for request in bare_claude.model.to()]
    assert heard == [0, 0, 1, 1]
    assert box.errors() == []


def test_a_hanging_check_is_ended_at_its_timeout_and_the_run_goes_on(box, bare_claude):
    declare(
        box,
        """
        [[handlers]]
        name = "hangs"
        kind = "guard"
        events = ["PreToolUse"]
        run = ["sh", "-c", "sleep 600 & sleep 600"]
        timeout = 1
        """,
    )
    result = bare_claude.run("go", "--allowedTools", "Bash", main=[bash("touch made"), "done"])
    assert result["result"] == "done" and not (box.project / "made").exists()
    assert "timed out after 1 s" in bare_claude.model.seen()


def test_context_files_defaults_and_allow_lists_act_as_declared(box, bare_claude):
    declare(
        box,
        """
        [[context_files]]
        path = "NOTES.md"
        [[tool_defaults]]
        tools = ["Read"]
        input = { limit = 1 }
        [tools]
        allow = ["Read", "Bash"]
        """,
    )
    box.write("NOTES.md", "Mind the gap\n" * 5000)
    path = str(box.write("a.txt", "line-one\nline-two\n"))
    bare_claude.run("go", main=[tool("Read", file_path=path), bash("touch made"), "done"])
    seen = bare_claude.model.seen()
    assert "Mind the gap" in seen and "NOTES.md for the rest" in seen
    assert "line-one" in seen and "line-two" not in seen
    assert not (box.project / "made").exists()  # Being on the allow list granted nothing.
