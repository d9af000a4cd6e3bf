"""How Copilot CLI is given our hooks, what turns them off, and how it is tried."""

import glob
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentstate.clients import copilot, setup
from agentstate.clients.setup import ClientFile, Launch, Problem, Situation, Trial, TrialRun
from agentstate.git.checkout import project_of

_FILE = "hooks/agentstate.json"
_OFF = "disableAllHooks"
_OF_PROJECT = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
)
_SYSTEM = "/etc/github-copilot"
_MANAGED = {"darwin": "/Library/Application Support/GitHubCopilot"}
_HAZARD = re.compile(r"(?i)plugin|marketplace|mcp|telemetry|provider|url|command|hooks$|unreadable")
_START = """
import {{ joinSession }} from "@github/copilot-sdk/extension";
serve(await joinSession({{}}), {script});
"""


class CopilotSetup(setup.Setup):
    title = "Copilot CLI"
    package = "@github/copilot"
    note = "`--wake` reaches Copilot only with its experimental features on: `/experimental on`."
    searches_upward = True
    calls_at_start = False
    has_flat_reply = True
    plugin_runs_hooks = False
    other_commands = ("login", "mcp", "plugin", "update", "app", "extension_bootstrap.mjs")
    hooked = copilot.EVENTS
    hooks_file = f".github/{_FILE}"
    directory_variable = "COPILOT_HOME"
    shell_directory = '"${COPILOT_HOME:-$HOME/.copilot}"'
    personal_hooks_test = (
        f'f={shell_directory}/{_FILE} && grep -qs agentstate_hook "$f" &&'
        f' ! grep -qs \'"{_OFF}" *: *true\' "$f"'
    )

    def directory(self, environ: Mapping[str, str]) -> str:
        return copilot.directory(environ)

    def plugin_files(
        self, launch: Launch, hooks_path: str, handlers: setup.Handlers
    ) -> dict[str, str]:
        """Copilot loads it only with its experimental features on. It is not for colleagues."""
        if launch.is_shared:
            return {}
        path = Path(hooks_path).parents[1] / "extensions" / "agentstate" / "extension.mjs"
        start = _START.format(script=json.dumps(launch.shim_commands["script"]))
        return {str(path): setup.shim_source("copilot.js") + start}

    def notice(self, text: str) -> dict[str, str]:
        return copilot.progress(text)

    def problems(self, here: Situation) -> Iterator[Problem]:
        if file := self._switched_off(here):
            yield Problem(f'{file.path} sets "{_OFF}", so Copilot runs no hook', "Remove that key.")
        for file in _managed(here):
            if file.get("allowManagedHooksOnly"):
                problem = f'{file.path} sets "allowManagedHooksOnly", so only managed hooks run'
                yield Problem(problem, "Ask your administrator to lift that.")
        ours = [file for file in here.files if file.our_hooks]
        for file in (file for file in ours if file.get(_OFF)):
            yield Problem(
                f'{file.path} sets "{_OFF}", so its hooks are skipped', "Remove that key."
            )
        if ours and all(file.scope == "project" for file in ours) and not self._is_trusted(here):
            problem = f"Copilot does not trust {here.project}, so it skips {ours[0].path}"
            yield Problem(problem, "Start `copilot` there and trust the folder for good.")
        settings = [*self._own_settings(here), *_managed(here)]
        if file := setup.turning_on(settings, "sandbox", "enabled"):
            yield Problem(
                f"{file.path} puts Copilot's commands in a sandbox, where agentstate is untested",
                "If an agent's `ack` or `broadcast` fails there, run it for the agent. Do not make"
                " agentstate's home writable there: an agent could add a handler.",
                is_note=True,
            )

    def managed(self, here: Situation) -> list[ClientFile]:
        paths = glob.glob(f"{glob.escape(here.system_path(_SYSTEM))}/policy.d/*.json")
        return setup.read_files(*sorted(paths))

    def trial_hazard(self, here: Situation) -> str | None:
        for file in _managed(here):
            if keys := [key for key, value in file.data.items() if value and _HAZARD.search(key)]:
                return f"{file.path} has {keys[0]}"
        # A policy's hooks may be in a layout that `install` never writes, and cannot recognise.
        return next((f"{file.path} has hooks" for file in self.managed(here)), None)

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        environ = {
            "HOME": trial.home,
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{trial.url}/v1",
            "COPILOT_MODEL": "gpt-4.1",
        }
        home = self.directory(environ)
        files: dict[str, Any] = {
            os.path.join(home, "settings.json"): {_OFF: bool(self._switched_off(here))},
            os.path.join(home, "config.json"): {
                "trustedFolders": [trial.project] if self._is_trusted(here) else []
            },
        }
        for file in (file for file in here.files if file.scope in trial.hooks):
            path = self.settings_path(file.scope, trial.project, environ)
            files[path] = {"hooks": trial.hooks[file.scope], _OFF: bool(file.get(_OFF))}
        return TrialRun(["--allow-all-tools", "-p", "go"], environ, files)

    def _own_settings(self, here: Situation) -> list[ClientFile]:
        directory = self.directory(here.environ)
        return setup.read_files(f"{directory}/config.json", f"{directory}/settings.json")

    def _switched_off(self, here: Situation) -> ClientFile | None:
        """A project's settings for Claude Code count too."""
        paths = (os.path.join(here.project, name) for name in _OF_PROJECT if self._is_trusted(here))
        return setup.turning_on([*self._own_settings(here), *setup.read_files(*paths)], _OFF)

    def _is_trusted(self, here: Situation) -> bool:
        lists = (file.get("trustedFolders") for file in self._own_settings(here))
        folders = (str(folder) for each in lists if isinstance(each, list) for folder in each)
        places = (here.cwd, project_of(here.project))
        return here.environ.get("COPILOT_ALLOW_ALL") == "true" or any(
            setup.is_within(place, folder) for folder in folders for place in places
        )


SETUP = CopilotSetup()


def _managed(here: Situation) -> list[ClientFile]:
    directory = here.system_path(_MANAGED.get(sys.platform, _SYSTEM))
    return setup.read_files(f"{directory}/managed-settings.json")
