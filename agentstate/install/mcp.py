"""Registering the MCP server with Claude Code, where `claude mcp add` would put it."""

import os
import sys
from typing import Any

from agentstate.base.errors import InputError
from agentstate.git.checkout import project_of
from agentstate.install import user_files
from agentstate.install.discovery import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.install.user_files import Additions
from agentstate.settings import Settings

NAME = "agentstate"
"""The client puts this in the name of each tool, which is how the hooks know the server's calls."""


def install(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    """Returns what to tell the user, a line each."""
    with user_files.locked(settings.home):
        file, keys = _file(settings, place), _keys(place)
        present = file.get(keys, dict).get(NAME)
        if present is None:
            file.additions = Additions()
            file.add(keys, NAME, _server(place))
        elif not _is_ours(present):
            raise InputError(
                f"{file.path} has another MCP server named {NAME}: rename or remove it"
            )
        elif present != (wanted := present | _server(place)):
            file.replace((*keys, NAME), wanted)
        if not dry_run:
            file.save(settings.home, is_installed=True)
    done = "Would register the MCP server in" if dry_run else "Registered the MCP server in"
    return [f"{done if file.has_changed else 'The MCP server is already in'} {file.path}"]


def uninstall(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    with user_files.locked(settings.home):
        try:
            file, keys = _file(settings, place), _keys(place)
            if not _is_ours(file.get(keys, dict).get(NAME)):
                return []
        except InputError as error:  # This is only a note, since few people have the server.
            return [f"Could not look for the MCP server: {error}"]
        file.remove((*keys, NAME))
        if not dry_run:
            file.save(settings.home, is_installed=False)
            is_left_empty = not file.data and os.path.isfile(file.path) and not file.additions.empty
            if place.scope == "project" and is_left_empty and not os.path.islink(file.path):
                os.unlink(file.path)  # The client complains of a file that lists no servers.
    return [f"{'Would remove' if dry_run else 'Removed'} the MCP server from {file.path}"]


def _file(settings: Settings, place: Place) -> SettingsFile:
    directory = settings.expand(settings.environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~")
    path = os.path.join(directory, ".claude.json")
    if place.scope == "project":
        path = os.path.join(place.project, ".mcp.json")
    return SettingsFile(path, user_files.read_ledger(settings.home).get(os.path.realpath(path)))


def _keys(place: Place) -> tuple[str, ...]:
    """The way to the scope's servers."""
    above = ("projects", project_of(place.project)) if place.scope == "local" else ()
    return (*above, "mcpServers")


def _server(place: Place) -> dict[str, Any]:
    if place.scope == "project":  # The file is committed, and so can hold no path.
        return {"type": "stdio", "command": "agentstate", "args": ["mcp"]}
    # -E and -P keep the project's own modules from standing in for ours.
    arguments = ["-E", "-P", "-m", "agentstate", "mcp"]
    return {"type": "stdio", "command": sys.executable, "args": arguments}


def _is_ours(server: object) -> bool:
    if not isinstance(server, dict) or not isinstance(arguments := server.get("args"), list):
        return False
    words = [os.path.basename(str(server.get("command"))), *arguments]
    return words[-2:] == ["agentstate", "mcp"]
