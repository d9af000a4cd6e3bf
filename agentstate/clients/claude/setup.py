"""Where Claude Code keeps its hooks, and which of its settings turn them off."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agentstate import events
from agentstate.clients.claude.sessions import config_directory
from agentstate.clients.setup import TIMEOUT, ClientFile, Launch, Problem, Setup

_ALWAYS_HOOKED = (
    events.SESSION_START,
    events.SESSION_END,
    events.SUBAGENT_START,
    events.SUBAGENT_STOP,
    events.PROMPT,
    events.PRE_TOOL,
    events.TOOL_BATCH,
    events.STOP,
    events.STOP_FAILURE,
    events.TEAMMATE_IDLE,
    events.CWD_CHANGED,
    events.FILE_CHANGED,
)
_FOR_COPILOT = {"bash": "exit 0", "powershell": "exit 0"}
"""Copilot prefers these keys, which Claude Code ignores. It would run `command` without `args`,
and deny the call when a bare Python failed to run the payload as a program."""


class ClaudeSetup(Setup):
    scopes = ("user", "project", "local")
    has_manifesto = True

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        if scope == "user":
            return os.path.join(config_directory(environ), "settings.json")
        name = "settings.json" if scope == "project" else "settings.local.json"
        return os.path.join(project, ".claude", name)

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
        groups = {}
        for name in dict.fromkeys((*_ALWAYS_HOOKED, *extra)):
            hook: dict[str, Any] = {"type": "command", "command": launch.shell}
            if launch.argv:
                hook.update(command=launch.argv[0], args=list(launch.argv[1:]), **_FOR_COPILOT)
            hook["timeout"] = TIMEOUT + round(extra.get(name, 0))
            if name == events.FILE_CHANGED:
                hook["asyncRewake"] = True
            groups[name] = {"hooks": [hook]}
        return groups

    def problems(self, files: Sequence[ClientFile]) -> Iterator[Problem]:
        for file in [file for file in files if "disableAllHooks" in file.data][-1:]:
            if file.data["disableAllHooks"]:
                problem = f'{file.path} sets "disableAllHooks", so no hook runs'
                yield Problem(problem, "Remove that key.")

    def variables(self, file: ClientFile) -> dict[str, str]:
        return {name: str(value) for name, value in file.table("env").items()}

    def plugins(self, files: Sequence[ClientFile]) -> dict[str, str]:
        enabled = {name: on for file in files for name, on in file.table("enabledPlugins").items()}
        return {name.partition("@")[0].lower(): name for name, on in enabled.items() if on}
