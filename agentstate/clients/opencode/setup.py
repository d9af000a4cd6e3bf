"""How OpenCode is given our plugin, what turns it off, and how it is tried.

OpenCode has no hooks of its own. The plugin reads a file of them, in the other clients' form, for
each event's timeout and for the command to run when the worker does not answer.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from agentstate.base.files import expand_user
from agentstate.base.times import DAY
from agentstate.clients import setup
from agentstate.clients.opencode import EVENTS
from agentstate.clients.setup import Handlers, Launch, Problem, Situation, Trial, TrialRun
from agentstate.events import AWAIT_ANSWER

_FOLDER = "agentstate-worker"
_ENTRY = """\
// Written by `agentstate install --client opencode`, as is all of {folder}/.
import {{ plugin }} from "./{folder}/opencode.js";

export default plugin({worker});
"""
_PURE, _NO_PROJECT = "OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"
_MANAGED = {
    "darwin": ("/Library/Application Support/opencode", "/Library/Managed Preferences"),
    "win32": ("C:/ProgramData/opencode",),
}
_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")


class OpenCodeSetup(setup.Setup):
    title = "OpenCode"
    package = "opencode-ai"
    oldest = (1, 19, 0)
    too_new = (2,)
    searches_upward = True
    calls_at_start = False
    other_commands = ("attach", "mcp", "auth", "providers", "models", "upgrade", "stats")
    off_switches: Mapping[str, str] = {_PURE: "--pure"}
    hooked: Mapping[str, str] = {name: name for name in EVENTS}
    hooks_file = f".opencode/plugins/{_FOLDER}/hooks.json"
    directory_variable = "XDG_CONFIG_HOME"
    shell_directory = '"${XDG_CONFIG_HOME:-$HOME/.config}/opencode"'

    def directory(self, environ: Mapping[str, str]) -> str:
        base = environ.get("XDG_CONFIG_HOME") or expand_user("~/.config", environ)
        return os.path.join(base, "opencode")

    def hook(self, launch: Launch, event: str, seconds: int) -> dict[str, Any]:
        hook: dict[str, Any] = {"type": "command", "command": launch.shell(event)}
        if launch.argv:
            hook.update(command=launch.argv[0], args=list(launch.argv[1:]))
        return {**hook, "timeout": round(DAY) if event == AWAIT_ANSWER else seconds}

    def plugin_files(self, launch: Launch, hooks_path: str, handlers: Handlers) -> dict[str, str]:
        folder = os.path.dirname(hooks_path)
        entry = _ENTRY.format(folder=_FOLDER, worker=json.dumps(launch.shim_commands["worker"]))
        sources = ("channel.js", "opencode-worker.js", "opencode.js")
        files = {os.path.join(folder, name): setup.shim_source(name) for name in sources}
        return {**files, f"{folder}.js": entry}

    def too_old(self, version: setup.Version) -> str:
        return "is older than the releases that our plugin was tested in"

    def problems(self, here: Situation) -> Iterator[Problem]:
        if setup.is_on(here.environ.get(_PURE)):
            yield Problem(f"Your shell sets {_PURE}, so OpenCode loads no plugin", "Unset it.")
        is_personal = any(file.scope == "user" and file.our_hooks for file in here.files)
        if setup.is_on(here.environ.get(_NO_PROJECT)) and not is_personal:
            yield Problem(
                f"Your shell sets {_NO_PROJECT}, so OpenCode does not load the project's plugin",
                "Unset it, or run `agentstate install --client opencode`.",
            )

    def trial_hazard(self, here: Situation) -> str | None:
        for directory in map(here.system_path, _MANAGED.get(sys.platform, ("/etc/opencode",))):
            for folder, _, names in os.walk(directory):
                if name := next((name for name in names if "opencode" in name), None):
                    return f"{os.path.join(folder, name)} overrides any settings"
        return None

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        environ = {
            "HOME": trial.home,
            _NO_PROJECT: here.environ.get(_NO_PROJECT, ""),
            "npm_config_offline": "true",  # OpenCode would fetch types for plugin authors.
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _OFFLINE},
        }
        options = {"baseURL": trial.url, "apiKey": "dummy-key-for-agentstate-doctor"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"test": {}}}
        settings = {
            "model": "doctor/test",
            "provider": {"doctor": provider},
            "enabled_providers": ["doctor"],
            "share": "disabled",
            "snapshot": False,
        }
        files: dict[str, Any] = {os.path.join(self.directory(environ), "opencode.json"): settings}
        for scope, hooks in trial.hooks.items():
            files[self.settings_path(scope, trial.project, environ)] = {"hooks": hooks}
        return TrialRun(["run", "--title", "test", "go"], environ, files)


SETUP = OpenCodeSetup()
