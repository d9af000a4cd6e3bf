"""Finding the terminals through which a person may see a session that runs in Codex's daemon.

The daemon does not say which terminal shows which session, so each in the directory counts.
"""

import os
from contextlib import suppress

import psutil

from agentstate.shell.options import Options

_NO_SCREEN = ("app-server", "exec", "e", "review", "mcp-server", "queue")


def open_in(directory: str) -> list[int]:
    """The pids of the interactive Codex clients that work in this directory."""
    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if (process.info["name"] or "").startswith("codex") and process.terminal():
                options = Options(process.cmdline()[1:], "-C --cd")
                place = os.path.join(process.cwd(), *options.values("-C --cd"))
                is_interactive = set(options.operands).isdisjoint(_NO_SCREEN)
                if is_interactive and os.path.realpath(place) == os.path.realpath(directory):
                    found.append(process.pid)
    return found
