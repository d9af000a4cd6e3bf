"""The patches of `apply_patch`, the tool with which OpenAI's models edit files in any client."""

from __future__ import annotations

import os

from agentstate.base.hints import Any, Mapping
from agentstate.base.record import FrozenDict
from agentstate.events import ToolCall

_ADD, _DELETE, _MOVE = "*** Add File", "*** Delete File", "*** Move to"
_HEADERS = (_ADD, "*** Update File", _DELETE, _MOVE)


def tool_call(patch: str, tool_input: Mapping[str, Any], id: str | None) -> ToolCall:
    """Rules call it `Write` if it only adds files."""
    is_write = {header for header, _, _ in _sections(patch)} == {_ADD}
    return applying(patch, ToolCall("Write" if is_write else "Edit", tool_input, id))


def applying(patch: str, call: ToolCall, directory: str = "") -> ToolCall:
    """The call, with what this patch does as well. Both ends of a move are written."""
    writes, removes, replaces = list(call.writes), dict.fromkeys(call.removes), dict(call.replaces)
    for header, name, lines in _sections(patch):
        writes.append(path := os.path.join(directory, name))
        if header == _DELETE:
            removes[path] = None
        elif header in (_ADD, _MOVE):
            removes.pop(path, None)  # To delete a file and add it again is to rewrite it.
            replaces[path] = "".join(lines) if header == _ADD else None
    return call.replace(
        writes=tuple(dict.fromkeys(writes)), removes=tuple(removes), replaces=FrozenDict(replaces)
    )


def _sections(patch: str) -> list[tuple[str, str, list[str]]]:
    """Each header with its path, and the lines that it adds.

    Codex takes an indented header, and OpenCode one with any spaces after the colon.
    """
    found: list[tuple[str, str, list[str]]] = []
    for line in patch.split("\n"):
        header, _, path = line.strip().partition(":")
        if header in _HEADERS and path:
            found.append((header, path.strip(), []))
        elif found and line.startswith("+"):
            found[-1][2].append(f"{line[1:]}\n")
    return found
