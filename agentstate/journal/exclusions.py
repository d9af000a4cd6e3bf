"""The paths whose contents the user does not want kept."""

from __future__ import annotations

from agentstate import config
from agentstate.base.lazy import load
from agentstate.settings import Settings


class Exclusions:
    """Only the user's own file counts, since a project may not loosen what protects its work."""

    def __init__(self, settings: Settings, top: str) -> None:
        self._top, self._is_everything = top, not settings.rescue_enabled
        tables = config.of_user(settings).records("journal")
        self._patterns = [
            load("agentstate.paths.patterns:PathPattern")(glob, contents=True, by_name=True)
            for table in tables
            for glob in map(settings.expand, table["exclude"])
        ]

    def covers(self, path: str) -> bool:
        """A pattern starts at the top of any checkout, unless it is absolute."""
        return self._is_everything or any(
            each.matches(f"{self._top[1:]}/{path}" if each.pattern[:1] == "/" else path)
            for each in self._patterns
        )
