"""Registering the MCP server with Claude Code, where `claude mcp add` would put it."""

import os
import sys
from typing import Any

from agentstate.base.errors import InputError
from agentstate.git.checkout import project_of
from agentstate.install.installing import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.settings import Settings

NAME = "agentstate"
"""The hooks know this server's calls by the name, which is part of each tool's."""


def install(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    """Returns what to tell the user, a line each."""
    file = SettingsFile(_path(settings, place))
    servers = _tables(file, place)[-1]
    if NAME in servers and not _is_ours(servers[NAME]):
        raise InputError(f"{file.path} has another MCP server named {NAME}: rename or remove it")
    servers[NAME] = {**servers.get(NAME, {}), **_entry(place)}
    if not dry_run:
        file.save()
    done = "Would register the MCP server in" if dry_run else "Registered the MCP server in"
    return [f"{done if file.has_changed else 'The MCP server is already in'} {file.path}"]


def uninstall(settings: Settings, place: Place, *, dry_run: bool) -> list[str]:
    try:
        file = SettingsFile(_path(settings, place))
        tables = _tables(file, place)
    except InputError as error:  # Most people never registered it, and the hooks are out already.
        return [f"Could not look for the MCP server: {error}"]
    if not _is_ours(tables[-1].get(NAME)):
        return []
    del tables[-1][NAME]
    if not tables[-1]:
        del tables[-2]["mcpServers"]
    if not dry_run:
        file.save()
        if place.scope == "project" and not file.data and not os.path.islink(file.path):
            os.unlink(file.path)  # The client complains of one that lists no servers.
    return [f"{'Would remove' if dry_run else 'Removed'} the MCP server from {file.path}"]


def _path(settings: Settings, place: Place) -> str:
    if place.scope == "project":
        return os.path.join(place.project, ".mcp.json")
    directory = settings.environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~"
    return os.path.join(os.path.expanduser(directory), ".claude.json")


def _tables(file: SettingsFile, place: Place) -> list[dict[str, Any]]:
    """The objects from the top of the file down to the scope's servers, made if need be."""
    above = ("projects", project_of(place.project)) if place.scope == "local" else ()
    tables = [file.data]
    for key in (*above, "mcpServers"):
        tables.append(tables[-1].setdefault(key, {}))
        if not isinstance(tables[-1], dict):
            raise InputError(f'{file.path} has a "{key}" that is not an object: fix it')
    return tables


def _entry(place: Place) -> dict[str, Any]:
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
