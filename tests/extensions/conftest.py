import json
import sys

import pytest


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Declarations:
    """Adds records to a TOML file."""

    def __init__(self, box, path):
        self.box, self.path, self.text = box, path, ""

    def add(self, table, **keys):
        self.text += f"[[{table}]]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in keys.items())
        self.box.write(self.path, self.text)

    def handler(self, kind, event, script, name="mine", **keys):
        """A handler that is a line of shell."""
        self.add("handlers", name=name, kind=kind, events=[event], run=["sh", "-c", script], **keys)

    def guard(self, script, **keys):
        self.handler("guard", "PreToolUse", script, **keys)

    def python_guard(self, code, **keys):
        run = [sys.executable, "-c", code]
        self.add("handlers", name="mine", kind="guard", events="PreToolUse", run=run, **keys)


@pytest.fixture
def config(box):
    return Declarations(box, box.state_home / "config.toml")


@pytest.fixture
def project_file(box):
    return Declarations(box, box.project / ".agentstate.toml")


@pytest.fixture
def agent(box):
    """A session whose hooks are real processes. It has no SessionStart behind it."""
    box.state  # noqa: B018 - makes the database, as `install` does.
    return box.session(start=False)


@pytest.fixture
def edit(box):
    def edit(agent, path="app.py", tool="Edit"):
        written = box.write(path, "x = 1\n")
        return agent.event("PostToolUse", tool_name=tool, tool_input={"file_path": str(written)})

    return edit
