"""What a check is given, and what it reports."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME


@dataclass(frozen=True)
class DoctorContext:
    settings: Settings
    cwd: str

    @property
    def database(self) -> str:
        return self.settings.path(FILE_NAME)

    @property
    def has_database(self) -> bool:
        return os.path.exists(self.database)


@dataclass(frozen=True)
class Problem:
    problem: str
    remedy: str
    fix: Callable[[], str] | None = field(default=None, compare=False)
    """A repair that is safe to make unasked. It returns what it did."""


class Skipped(Exception):
    """A check cannot be made, for a reason that another check reports. The message says why."""
