"""Whether a write falls in the part of a tree that a glob names."""

from __future__ import annotations

from agentstate.paths.disk import FILE, TREE, relative
from agentstate.paths.patterns import Glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.paths.disk import Disk, Write


class Area:
    """The paths that a pattern matches, and everything below them."""

    def __init__(self, pattern: str) -> None:
        self._globs = (Glob(pattern), Glob(pattern.rstrip("/\\") + "/**"))

    def is_touched_by(self, write: Write, root: str, disk: Disk) -> bool:
        """The pattern is taken from `root`, which is a real path."""
        is_folder = write.kind != FILE
        if any(self._holds(path, root, is_folder) for path in (write.path, write.alias) if path):
            return True
        if write.kind != TREE:
            return False
        top = root if relative(root, write.path) is not None else write.path
        name = relative(top, root)
        if name is None or not self._globs[1].reaches(name):
            return False
        return any(self._holds(path, root, is_directory) for path, is_directory in disk.below(top))

    def _holds(self, path: str, root: str, is_folder: bool) -> bool:
        name = relative(path, root)
        return name is not None and any(
            glob.matches(name) or (is_folder and glob.covers(name)) for glob in self._globs
        )
