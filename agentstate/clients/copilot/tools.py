"""Copilot's tool calls. Most come under Claude Code's names already, but with other inputs."""

from __future__ import annotations

import os

from agentstate.base import jsonc
from agentstate.base.files import read_text
from agentstate.base.hints import Any, Iterator, Mapping
from agentstate.base.record import FrozenDict
from agentstate.base.text import encodable
from agentstate.clients import fields, patches
from agentstate.events import AFTER_CALL, POST_TOOL, Event, ToolCall
from agentstate.git.checkout import top_of

_PATCH = "input"
"""The key under which a patch is kept when it comes as bare text."""
_EDITOR_COMMANDS: dict[str | None, str] = {"view": "Read", "create": "Write"}
"""Some models get one tool, reported as Edit, that does these too."""
_GOES_ON = (
    "<command started in background with shellId: ",
    "<command started in detached background with shellId: ",
    "<command with shellId: ",
)
_GITHUB_SERVER = "github-mcp-server"


def with_call(event: Event, tool: str, config_directory: str) -> Event:
    patch = fields.text(event.payload, "tool_input")
    given = FrozenDict({_PATCH: patch}) if patch else fields.mapping(event.payload, "tool_input")
    name = _mcp_name(tool, config_directory, event.cwd) if "-" in tool else tool
    event = event.replace(tool=(call := describe(name, given, None, event.cwd)))
    if event.name not in AFTER_CALL:
        return event
    result = fields.printed(event.payload)
    ending = result.rpartition("\n")[2]
    if call.command:
        tasks = (shell_after(phrase, ending) for phrase in _GOES_ON)
        return fields.returned(event, task=next(filter(None, tasks), None))
    has_exited = name == "read_bash" and " completed with exit code " in ending
    is_stopped = name == "stop_bash" and event.name == POST_TOOL
    task = fields.word(given, "shellId") if has_exited or is_stopped else None
    return fields.returned(event).replace(ended_tasks=(task,) if task else ())


def describe(name: str, tool_input: Mapping[str, Any], id: str | None, cwd: str) -> ToolCall:
    command, path = fields.text(tool_input, "command"), fields.text(tool_input, "path")
    if name == "Bash":
        is_async = tool_input.get("mode") == "async"
        return ToolCall(name, tool_input, id, command, background=is_async, is_followed=True)
    if name in ("Edit", "Write") and not path:
        patch = fields.text(tool_input, _PATCH) or fields.text(tool_input, "patch") or ""
        return patches.tool_call(patch, tool_input, id)
    if name == "Edit":
        name = _EDITOR_COMMANDS.get(command, name)
    if name in ("Read", "Grep"):
        paths = tool_input.get("paths") or path
        listed = paths if isinstance(paths, (list, tuple)) else (paths,)
        reads = tuple(each for each in listed if each and isinstance(each, str))
        return ToolCall(name, tool_input, id, reads=reads)
    return fields.file_call(name, tool_input, id, cwd, path if name in ("Edit", "Write") else None)


def as_given(event: Event, rewritten: Mapping[str, Any]) -> object:
    """A rewritten input in the form in which the model gave it."""
    is_bare = fields.text(event.payload, "tool_input")
    return rewritten.get(_PATCH, rewritten) if is_bare else rewritten


def shell_after(phrase: str, text: str) -> str | None:
    """The id of a shell, which Copilot gives only in its words to the model."""
    if phrase not in text:
        return None
    words = text.rpartition(phrase)[2].replace(">", " ").replace(")", " ").split()
    return encodable(words[0][:200]) if words else None


def _mcp_name(tool: str, config_directory: str, cwd: str) -> str:
    """Copilot's `SERVER-TOOL` does not show where the server's name ends. Its settings may."""
    server = tool.rpartition("-")[0]
    if "-" in server:
        known = (_GITHUB_SERVER, *_servers(config_directory, cwd))
        spelled = ("".join(c if c.isalnum() or c == "_" else "-" for c in name) for name in known)
        matching = (name for name in spelled if tool.startswith(f"{name}-"))
        server = max(matching, key=len, default=server)
    return f"mcp__{server}__{tool[len(server) + 1 :]}"


def _servers(config_directory: str, cwd: str) -> Iterator[str]:
    top = top_of(cwd) or cwd
    for path in (
        os.path.join(config_directory, "mcp-config.json"),
        os.path.join(top, ".mcp.json"),
        os.path.join(top, ".github", "mcp.json"),
    ):
        try:
            data = jsonc.load(read_text(path))
        except (OSError, ValueError, RecursionError):
            continue
        if isinstance(data, dict):
            yield from fields.mapping(data, "mcpServers") or data
