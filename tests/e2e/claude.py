"""Runs the real Claude Code in a sandbox, with a dummy key, against the scripted model."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from agentstate.clients.claude.sessions import ALONE
from agentstate.install import installing
from agentstate.install.discovery import Place
from tests.e2e.model import Model
from tests.support.terminal import Terminal

MODULES = Path(__file__).with_name("node_modules")
API_KEY = "sk-ant-dummy-key-for-the-local-mock"


def find_client():
    """The binary in the package for this platform, which needs no install script."""
    return next(MODULES.glob("@anthropic-ai/claude-code-*/claude"), None)


def install_worker(box):
    """`agentstate install` where `claude` is on PATH, less the trial of the mod."""
    place = Place(project=str(box.project), worker=ALONE)
    installing.install(box.settings, place, permissions=True, dry_run=False)


class Claude:
    def __init__(self, box):
        self.box, self.model, self.binary = box, Model(), str(find_client())
        self.env = {
            **box.env,
            "SHELL": "/bin/bash",
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "HTTPS_PROXY": self.model.url,
            "NO_PROXY": "127.0.0.1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self._terminals = []
        onboarded = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(box.project): {"hasTrustDialogAccepted": True}},
        }
        box.write(box.config / ".claude.json", onboarded)

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        self.model.close()

    def configure(self, **keys):
        """Add keys to the settings, and `hooks` and `env` beside the ones that are there."""
        path = self.box.config / "settings.json"
        settings = json.loads(path.read_text()) if path.exists() else {}
        for event, command in keys.pop("hooks", {}).items():
            group = {"hooks": [{"type": "command", "command": command}]}
            settings.setdefault("hooks", {}).setdefault(event, []).append(group)
        settings.setdefault("env", {}).update(keys.pop("env", {}))
        self.box.write(path, {**settings, **keys})

    def run(self, prompt, *arguments, env=None, **scripts):
        """Run `claude -p` to its end, with scripts by name, and return its JSON result."""
        self.model.scripts.update(scripts)
        process = subprocess.Popen(
            [self.binary, "-p", prompt, "--output-format", "json", *arguments],
            cwd=self.box.project,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            stdout, stderr = process.communicate(timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert stdout, stderr.decode()
        return json.loads(stdout)

    def open(self, *arguments, env=None, cwd=None, **scripts):
        """Start the interactive client in a tmux server of its own, and wait for its prompt."""
        self.model.scripts.update(scripts)
        socket = self.box.root / f"tmux-{len(self._terminals)}"
        terminal = Terminal(socket, {**self.env, **(env or {})}, cwd or self.box.project)
        self._terminals.append(terminal)
        # The default mode, auto, needs the real API.
        terminal.start([self.binary, "--permission-mode", "manual", *arguments])
        terminal.wait("❯")
        return terminal
