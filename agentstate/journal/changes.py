"""Uncommitted files, and the agents whose work they hold."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterable
from agentstate.base.record import Record
from agentstate.events import Agent
from agentstate.journal import tables
from agentstate.journal.owners import Owners
from agentstate.journal.tables import COMMAND, EDIT, IGNORED, NOBODY, SCRIPT, SKIPPED, UNCERTAIN
from agentstate.store.connection import Store

_STRONGEST_FIRST = (EDIT, COMMAND, SCRIPT, UNCERTAIN, tables.UNKNOWN)


class Author(Record):
    """An agent whose work a file holds."""

    agent: Agent
    """Who has the work now: the parent of a finished subagent, or the session after `/clear`."""
    inferred: bool
    """It comes from which commands were running, and not from an edit tool."""
    ambiguous: bool
    """It cannot be told whether this agent made the change, or another, or the person."""


class Change(Record):
    """An uncommitted file."""

    path: str
    """Absolute."""
    checkout: str
    status: str
    """`modified`, `added`, `deleted`, `untracked` or `ignored`."""
    staged: bool
    authors: tuple[Author, ...]
    """Empty if no agent is known to have changed it."""

    @property
    def agents(self) -> tuple[str, ...]:
        """The authors' handles. A subagent goes by its session's."""
        handles = (each.agent.handle or each.agent.session_handle for each in self.authors)
        return tuple(dict.fromkeys(filter(None, handles)))

    @property
    def inferred(self) -> bool:
        return any(author.inferred for author in self.authors)


class Holders(Record):
    """Whose work one file holds."""

    authors: tuple[Author, ...] = ()
    may_be_persons: bool = False
    """Some of it is not an agent's, or came from a script while the person could have saved."""


def holders_of(marks: Iterable[tuple[str, str]], owners: Owners) -> Holders:
    """From each agent's key with its evidence: one author for each owner, by the best there is."""
    marks = sorted(marks, key=lambda mark: _STRONGEST_FIRST.index(mark[1]))
    found = [(owners.of(key), evidence) for key, evidence in marks]
    rivals = {agent.key if agent else None for agent, evidence in found if evidence == UNCERTAIN}
    authors: dict[str, Author] = {}
    for agent, evidence in found:
        if agent and agent.key not in authors:
            is_ambiguous = evidence == UNCERTAIN and len(rivals) > 1
            authors[agent.key] = Author(agent, evidence != EDIT, is_ambiguous)
    may_be_persons = any(key == NOBODY or how in (SCRIPT, UNCERTAIN) for key, how in marks)
    return Holders(tuple(authors.values()), may_be_persons)


def holders(store: Store, top: str, owners: Owners) -> dict[str, Holders]:
    """For each uncommitted file, as of the last look."""
    return {
        path: holders_of(((key, evidence) for key, evidence, _ in rows), owners)
        for path, rows in tables.authorship(store, top).items()
    }


def in_checkout(store: Store, top: str) -> list[Change]:
    """As of the last look. An ignored file counts only if an edit tool wrote it."""
    files = tables.files(store, top)
    return [
        Change(os.path.join(top, path), top, _word_for(file), bool(file.staged), held.authors)
        for path, held in sorted(holders(store, top, Owners(store)).items())
        if (file := files.get(path)) and (file.status != IGNORED or held.authors)
    ]


def _word_for(file: tables.File) -> str:
    if not file.content:
        return "deleted"
    return "modified" if file.status in (SKIPPED, "deleted") else file.status


def busy_checkouts(store: Store) -> set[str]:
    """Those in which a running agent has work."""
    owners = Owners(store)
    rows = store.rows("SELECT DISTINCT checkout, agent FROM authorship")
    return {top for top, key in rows if (owner := owners.of(key)) and owner.is_running}


def of_terminal(store: Store, agent: Agent) -> list[Change]:
    """The files that hold the work of an agent's terminal, as of the last look."""
    tops = store.column(
        "SELECT DISTINCT checkout FROM authorship JOIN conversations ON key = agent"
        " WHERE terminal = ?",
        agent.terminal,
    )
    return [
        change
        for top in tops
        for change in in_checkout(store, top)
        if any(author.agent.terminal == agent.terminal for author in change.authors)
    ]
