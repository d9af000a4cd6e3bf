"""Where Codex CLI keeps its hooks."""

import os
from collections.abc import Mapping
from typing import Any

from agentstate import events
from agentstate.base.files import expand_user
from agentstate.clients.codex import EVENTS
from agentstate.clients.setup import TIMEOUT, Launch, Setup

_LONGEST = {events.SESSION_END: 3, "Interrupt": 3}
"""The most seconds that Codex allows these events. It warns at every start about more."""


class CodexSetup(Setup):
    note = (
        "Codex skips these hooks until you trust them: start `codex` and accept them when it asks,"
        " or under /hooks."
    )

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        home = expand_user(environ.get("CODEX_HOME", "").strip() or "~/.codex", environ)
        directory = home if scope == "user" else os.path.join(project, ".codex")
        return os.path.join(directory, "hooks.json")

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> dict[str, Any]:
        groups = {}
        for theirs, ours in EVENTS.items():
            timeout = _LONGEST.get(theirs, TIMEOUT + round(extra.get(ours, 0)))
            hook = {"type": "command", "command": launch.shell, "timeout": timeout}
            groups[theirs] = {"hooks": [hook]}
        return groups
