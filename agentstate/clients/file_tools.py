"""The local files that an MCP tool would write, going by the usual names of tools and fields."""

from __future__ import annotations

import os

from agentstate.base.hints import Any, Mapping

# fmt: off
_VERBS = frozenset(("write", "edit", "create", "append", "insert", "replace", "patch", "update",
    "modify", "save", "delete", "remove", "move", "rename", "copy", "mkdir", "touch"))
_NOUNS = frozenset(("file", "files", "directory", "folder", "dir", "path", "block", "symbol",
    "lines", "regex", "content", "text"))
_PATHS = ("path", "paths", "filepath", "filename", "file", "relativepath", "pathinproject",
    "targetfile", "absolutepath", "dirpath", "directory")
_OF_A_SERVICE = frozenset(("owner", "repo", "repository", "projectid", "branch", "bucket", "host",
    "hostname", "url", "driveid", "fileid", "container", "containerid", "sandboxid"))
# fmt: on
_SOURCES = ("source", "src", "sourcepath", "from", "oldpath")
_DESTINATIONS = ("destination", "dest", "dst", "destinationpath", "target", "to", "newpath")


def written(name: str, tool_input: Mapping[str, Any], cwd: str) -> tuple[str, ...]:
    """A tool that names a repository, a bucket or a host writes there, and not on this machine."""
    spelled = name.rpartition("__")[2].replace("-", "_")
    humps = (f"_{char}" if char.isupper() and not spelled.isupper() else char for char in spelled)
    words = set("".join(humps).lower().split("_")) - {""}
    fields = {key.lower().replace("_", ""): value for key, value in tool_input.items()}
    is_file_tool = words & _VERBS and (words & _NOUNS or len(words) == 1)
    if not is_file_tool or not _OF_A_SERVICE.isdisjoint(fields) or fields.get("dryrun") is True:
        return ()
    keys: tuple[str, ...] = _PATHS
    if words & {"move", "rename"}:
        keys += _SOURCES + _DESTINATIONS
    elif "copy" in words:
        keys = _DESTINATIONS
    values = (fields.get(key) for key in keys)
    items = (each for value in values for each in (value if isinstance(value, tuple) else [value]))
    paths = (each.removeprefix("file://") for each in items if isinstance(each, str) and each)
    # Only these act on all that a directory holds. To the others it is there already, or a scope.
    takes_trees = words & {"delete", "remove", "move", "rename"}
    return tuple(
        path for path in paths if takes_trees or not os.path.isdir(os.path.join(cwd, path))
    )
