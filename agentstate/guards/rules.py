"""The one kind of rule that every table of rules, every pack and every strict mode compiles to."""

from __future__ import annotations

from agentstate.base.hints import TYPE_CHECKING, Iterator, Sequence
from agentstate.base.record import FrozenDict, Record
from agentstate.base.text import matches_name

if TYPE_CHECKING:
    from agentstate.shell.script import Command


DEFAULT_BRANCHES, DEFAULT_REMOTES = ("master", "main"), ("origin", "upstream")
PUSHES, FORCES = "pushes-protected-branch", "forces-protected-branch"
INJECTION, ESCALATION = "injection", "escalation"


class Rule(Record):
    """`tools`, `patterns` and `action` pick parts of a call. The fields after them narrow that."""

    verdict: str
    """`ask` or `deny`. A rule with any other is never in force."""
    source: str
    tools: Sequence[str] = ()
    patterns: Sequence[str] = ()
    action: str = ""

    agents: Sequence[str] = ()
    words: Sequence[str] = ()
    sql: Sequence[str] = ()
    paths: Sequence[str] = ()
    directories: Sequence[str] = ()
    when: str = ""
    branches: Sequence[str] = ()
    """These and `remotes` are what is protected, if `when` asks about a push."""
    remotes: Sequence[str] = ()
    exceptions: Sequence[str] = ()
    except_tools: Sequence[str] = ()
    except_words: Sequence[str] = ()
    except_paths: Sequence[str] = ()
    except_directories: Sequence[str] = ()
    search: str = ""
    """A search that the matcher knows. The rule then objects only to what that search finds."""
    texts: Sequence[str] = ()
    """The groups of `text_rules` to search for."""
    fields: Sequence[str] = ()
    """The fields of a tool's input to search in. Empty for all of them."""

    id: str = ""
    pack: str = ""
    group: str = ""
    """The rules of a group overlap, so only the strictest that matches a command is reported."""
    enabled: bool = True
    code: str = ""
    """The id of its findings, for a rule whose `description` is all that they say."""
    written: Sequence[str] = ()
    """The patterns as the user typed them, before their choices were expanded."""
    description: str = ""
    instead: str = ""

    @property
    def place(self) -> str:
        return f"{self.source} ({self.id})" if self.id else self.source

    @property
    def is_about_pushes(self) -> bool:
        return self.when in (PUSHES, FORCES)

    @property
    def has_conditions(self) -> bool:
        """Whether `conditions` has anything to test."""
        scopes = (self.paths, self.except_paths, self.directories, self.except_directories)
        asks_git = self.when and not self.is_about_pushes
        return any((*scopes, self.words, self.except_words, self.sql, asks_git))


class Match(Record):
    """A part of a call that a rule names."""

    what: str
    """That part, as a message names it."""
    command: Command | None = None
    paths: tuple[str, ...] | None = None
    """The paths that it acts on, where those are not simply the command's operands."""
    doubt: str = ""
    """Why it may not match after all. The user is then asked, whatever the rule's verdict."""


def any_name(patterns: Sequence[str], name: str) -> bool:
    return any(matches_name(pattern, name) for pattern in patterns)


def strings(value: object) -> Iterator[str]:
    """Every text in a tool's input, at any depth."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, (dict, FrozenDict)):
            pending += value.values()
        elif isinstance(value, (list, tuple)):
            pending += value
