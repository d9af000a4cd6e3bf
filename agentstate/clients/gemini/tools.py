"""Gemini's tools under Claude Code's names, so that one rule serves every client."""

from __future__ import annotations

import os

from agentstate.clients import fields
from agentstate.events import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_NAMES = {
    "run_shell_command": "Bash",
    "write_file": "Write",
    "replace": "Edit",
    "read_file": "Read",
    "grep_search": "Grep",
    "glob": "Glob",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
    "invoke_agent": "Agent",
}
_PATHS = {"Write": "file_path", "Edit": "file_path", "Read": "file_path", "Grep": "dir_path"}
_NOT_SEARCHED = (".git", "node_modules")
_MAX_SEARCHED = 2000
"""Directories. Gemini tries 50, but does not count those that git ignores."""


def mcp_name(context: Mapping[str, Any]) -> str | None:
    """Gemini's own `mcp_SERVER_TOOL` does not show where the server's name ends."""
    server, tool = fields.word(context, "server_name"), fields.word(context, "tool_name")
    return f"mcp__{server}__{tool}" if server and tool else None


def describe(name: str, tool_input: Mapping[str, Any], cwd: str) -> ToolCall:
    name = _NAMES.get(name, name)
    if name == "Bash":
        return ToolCall(name, tool_input, command=fields.text(tool_input, "command"))
    spelled = fields.text(tool_input, _PATHS[name]) if name in _PATHS else None
    if not spelled:
        return ToolCall(name, tool_input)
    path = _without_mention(spelled.replace("\0", ""), cwd)
    if name in ("Read", "Grep"):
        return ToolCall(name, tool_input, reads=(path,))
    guessed = _guesses(path, cwd) if name == "Edit" and tool_input.get("old_string") else ()
    return ToolCall(name, tool_input, writes=guessed or (path,))


def _without_mention(path: str, cwd: str) -> str:
    """Gemini takes `@src/a.py` for `src/a.py`, unless there is an `@src`."""
    if path.startswith("@") and not os.path.exists(os.path.join(cwd, path.partition("/")[0])):
        return path[1:].lstrip("/\\") or path
    return path


def _guesses(path: str, cwd: str) -> tuple[str, ...]:
    """Asked to edit a relative path that is not there, Gemini edits a file whose path ends so."""
    if os.path.isabs(path) or os.path.exists(os.path.join(cwd, path)):
        return ()
    directories = [cwd]
    for directory in directories:
        if len(directories) >= _MAX_SEARCHED:
            break
        directories += _subdirectories(directory)
    files = (os.path.join(directory, os.path.basename(path)) for directory in directories)
    return tuple(
        file for file in files if file.replace(os.sep, "/").endswith(path) and os.path.isfile(file)
    )


def _subdirectories(directory: str) -> list[str]:
    try:
        with os.scandir(directory) as entries:
            return [
                entry.path
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED
            ]
    except OSError:
        return []
