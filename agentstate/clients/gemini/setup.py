"""Where Gemini CLI keeps its hooks, and which of its settings turn them off."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agentstate.base.files import expand_user
from agentstate.clients.gemini import EVENTS
from agentstate.clients.setup import TIMEOUT, ClientFile, Launch, Problem, Setup

_HOOK_NAME = "agentstate"
"""Without a name, Gemini shows the whole command whenever the hook runs."""


class GeminiSetup(Setup):
    note = "Gemini runs hooks only in a folder that you trust: accept it when `gemini` asks."

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        home = expand_user(environ.get("GEMINI_CLI_HOME", "").strip() or "~", environ)
        return os.path.join(home if scope == "user" else project, ".gemini", "settings.json")

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
        groups = {}
        for theirs, ours in EVENTS.items():
            milliseconds = (TIMEOUT + round(extra.get(ours, 0))) * 1000
            hook = {"name": _HOOK_NAME, "type": "command", "command": launch.shell}
            groups[theirs] = {"hooks": [{**hook, "timeout": milliseconds}]}
        return groups

    def problems(self, files: Sequence[ClientFile]) -> Iterator[Problem]:
        for file in files:
            options = file.table("hooksConfig")
            is_listed = repr(_HOOK_NAME) in repr(options.get("disabled"))
            if file.our_hooks() and (options.get("enabled") is False or is_listed):
                yield Problem(f'{file.path} turns our hooks off in "hooksConfig"', "Turn them on.")
