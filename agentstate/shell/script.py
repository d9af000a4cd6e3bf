"""What reading a shell command yields."""

from __future__ import annotations

from agentstate.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.paths.disk import Write

COMPOUND, CMDSUB, PROCSUB, PARSE_ERROR = "COMPOUND", "CMDSUB", "PROCSUB", "PARSE-ERROR"
EVERY_VARIABLE = "*"


class Command(Record):
    """A simple command that would run. A wrapper and what it wraps are two commands."""

    words: tuple[str, ...]
    """Expanded, and starting with the program's bare name. See `unknowns` for the gaps."""
    cwd: str
    stdin: str = ""
    stdin_file: str | None = None
    wrappers: tuple[str, ...] = ()
    """The programs that start it, outermost first."""
    environment: frozenset[str] = frozenset()
    """The variables that were set or unset for it. `*` means that all were cleared."""
    certain: bool = True
    """False for a guess at text that did not parse."""

    @property
    def program(self) -> str:
        return self.words[0]

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]


class Script:
    """Everything that one shell text would do, in order."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.writes: list[Write] = []
        self.redirects: list[str] = []
        """The absolute path of each file opened by a redirect, in either direction."""
        self.assigned: set[str] = set()
        """The variables that are given a value."""
        self.features: set[str] = set()
        self.cut_short: str | None = None
        """Why reading stopped before the end, if it did."""
