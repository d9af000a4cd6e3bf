"""The files of the mod that `install` puts in the place of the hooks for each call."""

import json
import os

from agentstate import events
from agentstate.clients import setup

NAME = "agentstate-worker"
PLUGIN = f"{NAME}@skills-dir"
"""What the client calls it in `enabledPlugins`."""
OLDEST = (2, 1, 287)
PER_CALL = (events.PRE_TOOL, events.TOOL_BATCH, events.POST_TOOL, events.TOOL_FAILURE)
"""The events that have no script hook beside the mod."""


def directory(settings_path: str) -> str:
    return os.path.join(os.path.dirname(settings_path), "skills", NAME)


def files(launch: setup.Launch, settings_path: str, handlers: setup.Handlers) -> dict[str, str]:
    """The text of each, by its path. The last makes the client load the others."""
    extra = handlers.seconds
    names = (events.PRE_TOOL, events.TOOL_BATCH, events.FILE_CHANGED)
    wanted = (*names, *(name for name in PER_CALL if name in extra))
    served = (name for name in wanted if name not in handlers.in_runner)
    config = {
        **launch.shim_commands,
        "timeout": setup.TIMEOUT,
        "timeouts": {name: setup.timeout(extra, name) for name in served},
    }
    about = "Written by `agentstate install`: judges tool calls and delivers broadcasts."
    texts = {
        "hooks/channel.js": setup.shim_source("channel.js"),
        "hooks/claude.js": setup.shim_source("claude.js"),
        "hooks/config.js": f"export default {json.dumps(config, indent=2)};\n",
        "hooks/hooks.json": f"{json.dumps({'modules': ['./claude.js']})}\n",
        ".claude-plugin/plugin.json": f"{json.dumps({'name': NAME, 'description': about})}\n",
    }
    return {os.path.join(directory(settings_path), name): text for name, text in texts.items()}
