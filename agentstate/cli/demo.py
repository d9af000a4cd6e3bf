import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import click

from agentstate.base.errors import AgentStateError
from agentstate.cli._output import say
from agentstate.install import launcher

_SESSION, _SUBAGENT = "5ddb018e-demo", "a97af5e2887adbe24"


@click.command("demo")
def command() -> None:
    """Watch a broadcast reach two agents. It runs real hooks on a scratch home.

    It needs no client and no key, and changes nothing of yours.

    \b
    Example:
      agentstate demo
    """
    with tempfile.TemporaryDirectory(prefix="agentstate-demo-") as directory:
        stage = _Stage(Path(directory).resolve())
        _heading("A session starts, and starts a subagent.")
        stage.event("SessionStart", source="startup")
        stage.event("UserPromptSubmit", prompt="Ship the release")
        stage.event("SubagentStart", _SUBAGENT)
        stage.run("agents")

        _heading("You call a freeze.")
        said = stage.run("broadcast", "-s", "critical", "--hold", "git push", "Deploy freeze")
        entry_id = said.split()[1]

        _heading("Each agent reads it at its next event, and only once.")
        stage.event("PostToolBatch", show=True)
        read = stage.event("PostToolBatch", _SUBAGENT, show=True)
        stage.event("PostToolBatch", show=True)

        _heading("The subagent acknowledges it, and the receipts show both.")
        stage.run("ack", re.findall(r"agentstate ack (\w+)", read)[-1])
        stage.run("receipts", entry_id)

        _heading("A push is denied until you lift the freeze.")
        push = {"command": "git push origin release"}
        stage.event("PreToolUse", show=True, tool_name="Bash", tool_input=push)
        stage.run("retract", entry_id)
        stage.event("PostToolBatch", show=True)


def _heading(text: str) -> None:
    click.secho(f"\n# {text}", bold=True)


class _Stage:
    """Plays the client: runs the installed hook, and logs its context in a transcript."""

    def __init__(self, root: Path) -> None:
        self.root, self.project = root, root / "project"
        self.project.mkdir()
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ},
            "HOME": str(root),
            "CLAUDE_CONFIG_DIR": str(root / "claude"),
            "AGENTSTATE_HOME": str(root / "agentstate"),
        }
        self._spawn([sys.executable, "-m", "agentstate", "install"])
        self.hooks = json.loads((root / "claude" / "settings.json").read_bytes())["hooks"]

    def run(self, *arguments: str) -> str:
        quoted = (f'"{word}"' if " " in word else word for word in arguments)
        click.secho(f"$ agentstate {' '.join(quoted)}", fg="cyan")
        output = self._spawn([sys.executable, "-m", "agentstate", *arguments])
        say(output.rstrip())
        return output

    def event(
        self, name: str, agent_id: str | None = None, *, show: bool = False, **fields: object
    ) -> str:
        payload = {
            "hook_event_name": name,
            "session_id": _SESSION,
            "cwd": str(self.project),
            "transcript_path": str(self.root / "session.jsonl"),
            **({"agent_id": agent_id, "agent_type": "Explore"} if agent_id else {}),
            **fields,
        }
        (hook,) = self.hooks[name][0]["hooks"]
        output = self._spawn(list(launcher.command_of(hook)), json.dumps(payload))
        reply = json.loads(output or "{}").get("hookSpecificOutput", {})
        context: str = reply.get("additionalContext", "")
        if context:
            self._log(agent_id, context)
        if show:
            click.secho(f"{name}, {'subagent' if agent_id else 'main agent'}:", fg="cyan")
            text = context or reply.get("permissionDecisionReason") or "(nothing)"
            say(textwrap.indent(text, "  "))
        return context

    def _log(self, agent_id: str | None, context: str) -> None:
        name = f"session/subagents/agent-{agent_id}.jsonl" if agent_id else "session.jsonl"
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        line = {
            "type": "attachment",
            "attachment": {"type": "hook_additional_context", "content": [context]},
            "timestamp": datetime.now(UTC).isoformat(),
        }
        with (self.root / name).open("a", encoding="utf-8") as transcript:
            transcript.write(json.dumps(line) + "\n")

    def _spawn(self, argv: list[str], stdin: str = "") -> str:
        done = subprocess.run(
            argv, input=stdin.encode(), capture_output=True, cwd=self.project, env=self.environment
        )
        if done.returncode:
            raise AgentStateError(f"the demo failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")
