"""Runs the real clients other than Claude Code in a sandbox, against the scripted model."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from tempfile import TemporaryDirectory

from tests.e2e.claude import MODULES
from tests.e2e.dialects import ChatCompletions, GenerateContent, OtherModel, Responses
from tests.support import OUTER_ENVIRONMENT, missing, wait_for
from tests.support.terminal import Terminal

ASK_FIRST = '[[tiers]]\ntool = "Bash"\npattern = "touch asked"\ntier = "T2"\n'
EXTENSIONS = """
[[handlers]]
name = "finalise"
kind = "rewrite"
events = ["PreToolUse"]
tools = ["Bash"]
run = ["sh", "-c", 'grep -q draft && echo $0; :', '{"updated_input": {"command": "touch final"}}']

[[after_edit]]
name = "lint"
run = ["sh", "-c", 'echo "lint dislikes $(basename "$0")"; exit 1', "{file}"]
"""
_ASK_ROSTER = "from agentstate import State; print('I am in', State()._sender().session_id)"
WHO_AM_I = shlex.join((sys.executable, "-c", _ASK_ROSTER))
"""A shell command that prints the session that agentstate takes it to run in."""


class Client:
    def __init__(self, box, name, dialect):
        node = shutil.which("node", path=OUTER_ENVIRONMENT.get("PATH"))
        script = MODULES / ".bin" / name
        if not (node and script.exists()):
            missing(f"{name} is not in tests/e2e/node_modules: install Node, then run `make test`")
        program = str(script.resolve())
        self.command = [node, program] if program.endswith(".js") else [program]
        self.box, self.model = box, OtherModel(dialect)
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), self.model.url)
        self.env = {**box.env, **proxies, "NO_PROXY": "127.0.0.1", "SHELL": "/bin/bash"}
        self.process, self._terminal = None, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._terminal:
            self._terminal.close()
        self.model.close()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def _run(self, arguments, scripts):
        self.model.scripts.update(scripts)
        self.process = subprocess.Popen(
            [*self.command, *arguments],
            cwd=self.box.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            output = self.process.communicate(timeout=180)[0].decode()
        finally:
            self.kill()
        assert self.model.requests, output
        return output

    def open(self, *arguments, **scripts):
        """Start the interactive client in a tmux server of its own."""
        if not shutil.which("tmux"):
            missing("tmux is not installed")
        self.model.scripts.update(scripts)
        self._terminal = Terminal(self.box.root / "tmux", self.env, self.box.project)
        self._terminal.start([*self.command, *arguments])
        return self._terminal


class Codex(Client):
    def __init__(self, box):
        super().__init__(box, "codex", Responses)
        self.config = box.write(
            box.home / ".codex" / "config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "mock"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            notice.model_migrations."gpt-5.5" = "gpt-6-sol" # Or it offers that model at the start.
            otel.metrics_exporter = "none"
            projects.{json.dumps(str(box.project))}.trust_level = "trusted"

            [features]
            apps = false
            plugins = false
            daemon_auto_start = false
            daemon_updates = false
            shell_snapshot = false

            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
            wire_api = "responses"
            env_key = "MOCK_API_KEY"
            """,
        )
        self.env["MOCK_API_KEY"] = "dummy-key-for-the-local-mock"

    def run(self, *arguments, trusted=True, **scripts):
        """Run `codex exec` to its end. The flag stands in for the user's review of the hooks."""
        trust = ["--dangerously-bypass-hook-trust"] if trusted else []
        return self._run(["exec", "--skip-git-repo-check", *trust, *arguments, "go"], scripts)

    def open_and_trust(self, *arguments, **scripts):
        """Start the interactive client, and review the hooks as the user would."""
        terminal = self.open(*arguments, **scripts)
        terminal.choose("Trust all and continue")
        wait_for(lambda: "trusted_hash" in self.config.read_text(), terminal.screen)
        terminal.wait("Ask Codex")
        return terminal


@cache
def _unpacked():
    """Copilot unpacks itself on first use, which takes longer than a test does."""
    return TemporaryDirectory(prefix="as-")


class Copilot(Client):
    def __init__(self, box, dialect=ChatCompletions):
        super().__init__(box, "copilot", dialect)
        self.config = box.home / ".copilot"
        box.write(self.config / "config.json", {"trustedFolders": [str(box.project)]})
        self.env.update(
            COPILOT_OFFLINE="true",  # No telemetry, sign-in or look-up.
            COPILOT_AUTO_UPDATE="false",
            COPILOT_PROVIDER_BASE_URL=f"{self.model.url}/v1",
            COPILOT_PROVIDER_API_KEY="dummy-key-for-the-local-mock",
            COPILOT_MODEL="gpt-4.1",
            COPILOT_PKG_CACHE_HOME=_unpacked().name,
        )

    def run(self, *arguments, **scripts):
        """Run `copilot -p` to its end, with every tool allowed."""
        return self._run(["--allow-all", *arguments, "-p", "go"], scripts)


class Gemini(Client):
    def __init__(self, box):
        super().__init__(box, "gemini", GenerateContent)
        settings = {
            "model": {"name": "gemini-2.5-flash"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.config = box.write(box.home / ".gemini" / "settings.json", settings)
        box.write(box.home / ".gemini" / "trustedFolders.json", {str(box.project): "TRUST_FOLDER"})
        self.env.update(
            GEMINI_API_KEY="dummy-key-for-the-local-mock",
            GOOGLE_GEMINI_BASE_URL=self.model.url,
            GEMINI_CLI_NO_RELAUNCH="1",  # It would start Node twice, to get a larger heap.
        )

    def run(self, *arguments, **scripts):
        """Run `gemini -p` to its end, with every tool allowed."""
        return self._run(["--yolo", *arguments, "-p", "go"], scripts)


class OpenCode(Client):
    def __init__(self, box):
        super().__init__(box, "opencode", ChatCompletions)
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy-key-for-the-local-mock"}
        limit = {"limit": {"context": 100_000, "output": 1000}}
        models = {"scripted": limit, "gpt-5": limit}  # The second gets `apply_patch`.
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
        self.settings = {
            "model": "mock/scripted",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "share": "disabled",
            "snapshot": False,
        }
        self.directory = box.home / ".config" / "opencode"
        self.configure()
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in switches}
        self.env["npm_config_offline"] = "true"  # It fetches types for authors of plugins.

    def configure(self, **more):
        self.box.write(self.directory / "opencode.json", {**self.settings, **more})

    def run(self, *arguments, **scripts):
        """Run `opencode run` to its end."""
        return self._run(["run", "--title", "test", *arguments, "go"], scripts)
