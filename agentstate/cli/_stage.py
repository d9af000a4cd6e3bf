"""The demo's scratch machine, and actors that play Claude Code's part on it."""

import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import psutil

from agentstate.base.errors import AgentStateError
from agentstate.base.text import shell_line
from agentstate.cli._output import say
from agentstate.install import launcher

_AGENTSTATE = (sys.executable, "-m", "agentstate")
_WIDTH = 100
_PATIENCE = 10.0


class Stage:
    """A home, and a repository that has a remote."""

    def __init__(self, root: Path, files: Mapping[str, str]) -> None:
        self.root, self.project = root, root / "shop"
        self.home = root / "agentstate"
        self._environment = {
            **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ},
            "HOME": str(root),
            "CLAUDE_CONFIG_DIR": str(root / "claude"),
            "AGENTSTATE_HOME": str(self.home),
            "CLAUDE_CODE_ENTRYPOINT": "cli",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.project.mkdir()
        (root / ".gitconfig").write_text("[user]\nname = demo\nemail = demo@example.com\n")
        for name, content in files.items():
            (self.project / name).write_text(content)
        for words in (
            "init --bare ../origin.git",
            "init --initial-branch main",
            "remote add origin ../origin.git",
            "config push.default current",
            "add .",
            "commit --message Start",
        ):
            self.spawn(["git", *words.split()])

    def start(self, name: str, task: str) -> "Actor":
        """A session in a new worktree, on a new branch."""
        directory = self.root / name
        self.spawn(["git", "worktree", "add", "-b", f"feat/{name}", str(directory)])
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

    def settle(self) -> None:
        """Wait for the looks that hooks left running, as a model does by thinking."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline and any(
            (each.info["environ"] or {}).get("AGENTSTATE_HOME") == str(self.home)
            for each in psutil.process_iter(["environ"])
        ):
            time.sleep(0.05)

    def spawn(self, argv: Sequence[str], stdin: str = "", cwd: Path | None = None) -> str:
        done = self.attempt(argv, stdin, cwd)
        if done.returncode:
            raise AgentStateError(f"the demo failed: {done.stderr}")
        return done.stdout

    def attempt(
        self, argv: Sequence[str], stdin: str = "", cwd: Path | None = None, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cwd or self.project,
            env={**self._environment, **variables},
        )


class Actor:
    """Sends one agent's events to the real hook, and keeps its transcript."""

    def __init__(self, stage: Stage, name: str, directory: Path) -> None:
        self._stage, self._name, self._directory = stage, name, directory
        self._id, self._transcript = str(uuid.uuid4()), stage.root / f"{name}.jsonl"
        self._call: dict[str, Any] = {}
        self._unread = ""

    @contextmanager
    def at_a_prompt(self, command: str) -> Iterator[None]:
        """Ask for permission. The hook waits beside the prompt until the block has answered it."""
        self._begin_call("Bash", command=command)
        with ThreadPoolExecutor() as pool:
            hook = pool.submit(self.event, "PermissionRequest", **self._call)
            try:
                while not (hook.done() or any(self._stage.home.glob("prompts/*"))):
                    time.sleep(0.02)
                yield
            except BaseException:
                self.event("SessionEnd", reason="other")  # The hook waits as long as its session.
                raise
        self._say(f"is answered: {hook.result()['decision']['behavior']}")
        self._finish_call()

    def write(self, name: str, content: str) -> None:
        self._say(f"writes {name}: {content.strip()}")
        self._begin_call("Write", file_path=str(self._directory / name), content=content)
        (self._directory / name).write_text(content)
        self._finish_call()

    def shell(self, command: str) -> None:
        """Run a command unless the hook denies it, with the PATH that a real session is given."""
        self._say(f"runs: {command}")
        if not (failure := self._begin_call("Bash", command=command)):
            done = self._stage.attempt(
                ["sh", "-c", command],
                cwd=self._directory,
                CLAUDE_CODE_SESSION_ID=self._id,
                PATH=os.pathsep.join([str(self._stage.home / "path"), *os.get_exec_path()]),
            )
            failure = done.stderr if done.returncode else ""
        _quote(failure or "It goes through.", "red" if failure else "green")
        self._finish_call()

    def listen(self, *, aloud: bool = True) -> None:
        """Read what has come, as an agent does between two tool calls."""
        self._unread += self.event("PostToolBatch", tool_calls=[]).get("additionalContext", "")
        if aloud:
            self._say("reads:")
            _quote(self._unread)
        self._unread = ""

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

    def _finish_call(self) -> None:
        reply = self.event("PostToolBatch", tool_calls=[{**self._call, "tool_response": ""}])
        self._unread += reply.get("additionalContext", "")
        self._stage.settle()

    def _say(self, text: str) -> None:
        click.secho(f"@{self._name} {text}", fg="magenta")


def _quote(text: str, colour: str | None = None) -> None:
    for line in text.splitlines():
        wrapped = textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="  ")
        click.secho(wrapped, fg=colour)
