"""The demo's scratch machine, and actors that play Claude Code's part on it."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from agentstate.base.errors import AgentStateError
from agentstate.base.text import shell_line
from agentstate.cli._output import say
from agentstate.install import launcher

_AGENTSTATE = (sys.executable, "-m", "agentstate")
_WIDTH = 100


class Stage:
    """A home, and a repository that has a remote."""

    def __init__(self, root: Path) -> None:
        self.root, self.project = root, root / "shop"
        self._environment = {
            **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ},
            "HOME": str(root),
            "CLAUDE_CONFIG_DIR": str(root / "claude"),
            "AGENTSTATE_HOME": str(root / "agentstate"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.project.mkdir()
        (root / ".gitconfig").write_text("[user]\nname = demo\nemail = demo@example.com\n")
        for name in ("invoices.py", "login.css"):
            (self.project / name).touch()
        for words in (
            "init --bare ../origin.git",
            "init --initial-branch main",
            "remote add origin ../origin.git",
            "config push.default current",
            "add .",
            "commit --message Start",
        ):
            self.spawn(["git", *words.split()])

    def start(self, name: str, task: str, *, worktree: str | None = None) -> "Actor":
        """A session in the main checkout, or in a new worktree with this branch."""
        directory = self.root / name if worktree else self.project
        if worktree:
            self.spawn(["git", "worktree", "add", "-b", worktree, str(directory)])
        session = Actor(self, name, directory)
        session.event("SessionStart", source="startup", session_title=name)
        session.event("UserPromptSubmit", prompt=task, session_title=name)
        return session

    def run(self, *arguments: str) -> str:
        """Show one of the person's commands, and what it prints."""
        click.secho(f"$ agentstate {shell_line(*arguments)}", fg="cyan")
        output = self.spawn([*_AGENTSTATE, *arguments])
        say(output.replace(str(self.root), "~").rstrip())
        return output

    def spawn(
        self, argv: Sequence[str], stdin: str = "", cwd: Path | None = None, **variables: str
    ) -> str:
        done = subprocess.run(
            argv,
            input=stdin.encode(),
            capture_output=True,
            cwd=cwd or self.project,
            env={**self._environment, **variables},
        )
        if done.returncode:
            raise AgentStateError(f"the demo failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")


class Actor:
    """Sends one agent's events to the real hook, and keeps its transcript."""

    def __init__(self, stage: Stage, name: str, directory: Path) -> None:
        self._stage, self._name, self._directory = stage, name, directory
        self._id, self._transcript = str(uuid.uuid4()), stage.root / f"{name}.jsonl"
        self._call: dict[str, Any] = {}

    def ask_permission(self, command: str) -> None:
        self._begin_call("Bash", command=command)
        self.event("PermissionRequest", **self._call)

    def write(self, name: str, content: str) -> None:
        self._begin_call("Write", file_path=str(self._directory / name), content=content)
        (self._directory / name).write_text(content)
        self.finish_call()

    def shell(self, command: str) -> str:
        """Run a command unless the hook denies it. Returns the denial."""
        click.secho(f"@{self._name} runs: {command}", fg="magenta")
        if denial := self._begin_call("Bash", command=command):
            _quote(denial, "red")
        else:
            program, *arguments = shlex.split(command)
            argv = [*(_AGENTSTATE if program == "agentstate" else [program]), *arguments]
            self._stage.spawn(argv, cwd=self._directory, CLAUDE_CODE_SESSION_ID=self._id)
            _quote("It goes through.", "green")
        self.finish_call()
        return denial

    def listen(self, *, aloud: bool = True) -> str:
        """What the agent reads between two tool calls."""
        context: str = self.event("PostToolBatch", tool_calls=[]).get("additionalContext", "")
        if aloud:
            click.secho(f"@{self._name} reads:", fg="magenta")
            _quote(context)
        return context

    def finish_call(self) -> None:
        self.event("PostToolBatch", tool_calls=[self._call])

    def event(self, name: str, **fields: object) -> dict[str, Any]:
        payload = {
            "hook_event_name": name,
            "session_id": self._id,
            "cwd": str(self._directory),
            "transcript_path": str(self._transcript),
            **fields,
        }
        output = self._stage.spawn(launcher.argv("claude"), json.dumps(payload), self._directory)
        reply: dict[str, Any] = json.loads(output or "{}").get("hookSpecificOutput", {})
        if context := reply.get("additionalContext"):
            line = {
                "type": "attachment",
                "attachment": {"type": "hook_additional_context", "content": [context]},
                "timestamp": datetime.now(UTC).isoformat(),
            }
            with self._transcript.open("a", encoding="utf-8") as transcript:
                transcript.write(json.dumps(line) + "\n")
        return reply

    def _begin_call(self, tool: str, **tool_input: str) -> str:
        """Returns the hook's objection, if it has one."""
        call_id = f"toolu_{uuid.uuid4().hex}"
        self._call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": call_id}
        return str(self.event("PreToolUse", **self._call).get("permissionDecisionReason", ""))


def _quote(text: str, colour: str | None = None) -> None:
    for line in text.splitlines():
        wrapped = textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="  ")
        click.secho(wrapped, fg=colour)
