"""What reading a shell command yields, and the limits on that work.

Where only running the command would reveal some text, a word holds a two-character gap. The gap
remembers where the text would come from, so that `ls vault | xargs rm` can be told from
`rm "$tmp"`.
"""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError as LimitError
from agentstate.base.hints import Callable, Sequence
from agentstate.base.record import Record
from agentstate.paths.disk import Write
from agentstate.shell import program_names as names

COMPOUND, CMDSUB, PROCSUB, PARSE_ERROR = "COMPOUND", "CMDSUB", "PROCSUB", "PARSE-ERROR"
EVERY_VARIABLE = "*"
_GIT_VIEWS = ("git_diff", "git_log", "git_show")
_PLAIN = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 -_./:,=+@")


class Command(Record):
    """A simple command that would run. A wrapper and what it wraps are two commands."""

    words: tuple[str, ...]
    """Expanded, and starting with the program's bare name. They may hold gaps."""
    cwd: str
    stdin: str = ""
    stdin_file: str | None = None
    wrappers: tuple[str, ...] = ()
    """The programs that start it, outermost first."""
    environment: frozenset[str] = frozenset()
    """The variables that were set or unset for it. `*` means that all were cleared."""
    certain: bool = True
    """False for a guess at text that did not parse."""
    locks: tuple[str, ...] = ()
    """The names of the `agentstate lock` commands that it runs under."""
    background: bool = False
    """It may still be running when the call ends."""
    elsewhere: bool = False
    """It runs in a container or on another host, so its paths are not this machine's."""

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
        self.unknown: list[Command] = []
        """The commands whose program we do not know, and which may therefore be wrappers."""
        self.writes: list[Write] = []
        self.redirects: list[str] = []
        """The absolute path of each file opened by a redirect, in either direction."""
        self.devices: list[str] = []
        """The paths under `/dev` that would be written, which are not among `writes`."""
        self.assigned: set[str] = set()
        """The variables that are given a value."""
        self.features: set[str] = set()
        self.unknowns = Unknowns()
        """Where the gaps in all of these come from."""
        self.cut_short: str | None = None
        """Why reading stopped before the end, if it did."""
        self.git_error: str | None = None
        """Why git could not be asked for its aliases, if it could not."""

    @property
    def may_move_branch(self) -> bool:
        return any(names.may_move_branch(command.words) for command in self.commands)

    @property
    def may_push(self) -> bool:
        return any(names.GIT_PUSHES.intersection(command.words) for command in self.commands)

    def part(self, commands: list[Command], writes: list[Write]) -> Script:
        """A script of only some of this one's commands and writes."""
        part, kept = Script(), {command.words for command in commands}
        part.commands, part.writes = commands, writes
        part.unknown = [command for command in self.unknown if command.words in kept]
        return part


GAP = "\0"
"""Starts a gap. The next character is its number."""
_FIRST = 0x40000


def without_parsing(text: str, cwd: str) -> Script | None:
    """What `reader.read` gives for plain words that write and start nothing, without loading it."""
    words = tuple(filter(None, text.split(" "))) if len(text) < 512 else ()
    if not (words and _PLAIN.issuperset(text) and words[0].replace("-", "").isalpha()):
        return None
    program, key = words[0], names.key(words)
    writes = "--output" in text if key in _GIT_VIEWS else key in names.WRITING
    is_alias = program == "git" and "".join(words[1:2]) not in names.GIT_COMMANDS
    if writes or is_alias or key in names.WRAPPING or program in names.NOT_PLAIN:
        return None
    script = Script()
    script.commands.append(Command(words, cwd))
    script.unknown = [] if names.starts_nothing(program) else [*script.commands]
    return script


class GapSource(Record):
    cwd: str
    words: Callable[[], Sequence[str]]
    """Called only if the gap ends up in a target, since it may have to walk a tree."""
    exact: bool
    """The words are the very values that the gap takes, and not just clues to them."""
    command: Command | None = None
    """The command whose output it is."""


class Unknowns:
    def __init__(self) -> None:
        self._sources: dict[str, GapSource] = {}

    def gap(self, cwd: str, clues: Sequence[str] = ()) -> str:
        """Unknown text, made by a command with these words."""
        return self.add(GapSource(cwd, lambda: clues, False))

    def output_of(self, command: Command, cwd: str) -> str:
        return self.add(GapSource(cwd, lambda: (*command.arguments, command.stdin), False, command))

    def each(self, cwd: str, values: Sequence[str]) -> str:
        """Each of these values in turn."""
        return values[0] if len(values) == 1 else self.add(GapSource(cwd, lambda: values, True))

    def add(self, source: GapSource) -> str:
        gap = GAP + chr(_FIRST + len(self._sources))
        self._sources[gap] = source
        return gap

    def within(self, text: str) -> dict[str, GapSource]:
        """The gaps in a text, in order."""
        gaps = (GAP + piece[:1] for piece in text.split(GAP)[1:])
        return {gap: self._sources[gap] for gap in gaps if gap in self._sources}

    def clues(self, source: GapSource) -> list[str]:
        """The known words that a gap derives from, however indirectly."""
        found: dict[str, None] = {}
        sources, seen = [source], set()
        for current in sources:
            for word in current.words():
                if GAP not in word:
                    found[word] = None
                for gap, earlier in self.within(word).items():
                    if gap not in seen:
                        seen.add(gap)
                        sources.append(earlier)
        return list(found)


def locate(cwd: str, word: str) -> str:
    """A word as an absolute path. One that starts with a gap may be absolute already."""
    return word if word.startswith(GAP) else os.path.join(cwd, word)


def filled(text: str, filler: str) -> str:
    """The text with `filler` in each gap."""
    head, *rest = text.split(GAP)
    return head + "".join(filler + piece[1:] for piece in rest)


# Past any of these limits, the call is put to the user.
MAX_COMMAND_CHARS = 8 << 20
MAX_SYNTAX_CHARS = 128 << 10
"""Heredocs, comments and quoted text do not count toward this."""
MAX_OPERATORS = 2000
"""Pipes, redirects and brackets. On a malformed run of these the parser takes quadratic time."""
MAX_PARSE_SECONDS = 1
"""This is processor time. No valid command comes near it, but recovering from errors can."""
_USUAL_DEPTH = 24
MAX_NESTING = 48
MAX_STEPS = 50_000
"""Commands followed and words produced, with loops unrolled."""


class Steps:
    """Counts steps and, as a context manager, levels of nesting."""

    def __init__(self) -> None:
        self.steps = self.depth = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(f"it expands to more than {MAX_STEPS:,} steps")

    def spend_on(self, path: str) -> None:
        """An unusually deep path is dear, since guards look in every directory above it."""
        self.spend(4 * max(path.count(os.sep) - _USUAL_DEPTH, 0))

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise LimitError(f"it is nested more than {MAX_NESTING} levels deep")

    def __exit__(self, *error: object) -> None:
        self.depth -= 1
