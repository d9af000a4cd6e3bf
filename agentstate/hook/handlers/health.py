"""The handler that tells the person when protection that they set up is not in force."""

from __future__ import annotations

import os

from agentstate import clients
from agentstate.base.files import text_if_any
from agentstate.hook.context import Contribution, Hook

_SHOWN = 3
_HOOK = "agentstate_hook"


def warn(hook: Hook) -> Contribution | None:
    faults = hook.settings.faults[:_SHOWN]
    has_launcher = os.path.exists(hook.settings.path(f"{_HOOK}.sh"))
    if not has_launcher and hook.client.NAME in clients.NAMES and _was_installed(hook):
        faults.append(
            f"{hook.settings.home} is not the home that `install` made. If that was deleted, its"
            " settings, rules and holds went with it: run `agentstate install` again"
        )
    return Contribution(warning=f"agentstate: {'; '.join(faults)}") if faults else None


def _was_installed(hook: Hook) -> bool:
    """`install` leaves its launcher in the home, and its hooks in the client's settings."""
    from agentstate.clients import setup

    project, client = hook.caller.project or hook.event.cwd, setup.load(hook.client.NAME)
    paths = (client.settings_path(each, project, hook.settings.environ) for each in client.scopes)
    return any(_HOOK in text_if_any(path) for path in paths)
