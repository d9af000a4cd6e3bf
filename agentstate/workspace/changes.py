"""Uncommitted files, and the agents whose work they hold."""

from __future__ import annotations

import os

from agentstate.base import startup
from agentstate.base.record import Record
from agentstate.events import Agent
from agentstate.git import status as git_status
from agentstate.git.run import Git
from agentstate.git.status import IGNORED, STAGED, UNTRACKED
from agentstate.workspace import authorship, runs, stashes
from agentstate.workspace.attribution import Attribution
from agentstate.workspace.authorship import COMMAND, EDIT, OVERLAP
from agentstate.workspace.owners import Owners

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from collections.abc import Iterable, Mapping

    from agentstate.git.status import FileStatus
    from agentstate.store.connection import Store
    from agentstate.workspace.authorship import Mark

_STRONGEST_FIRST = (EDIT, COMMAND, OVERLAP)


class Author(Record):
    """An agent whose work a file holds."""

    agent: Agent
    """Who has the work now: the parent of a finished subagent, or the session after `/clear`."""
    inferred: bool
    """It comes from the file's time and from when commands ran, and not from an edit tool."""
    ambiguous: bool
    """Others were running commands then too, and it cannot be told which made the change."""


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


def authors_of(marks: Iterable[Mark], owners: Owners) -> tuple[Author, ...]:
    """One for each owner, by the best evidence that there is for it."""
    marks = sorted(marks, key=lambda mark: _STRONGEST_FIRST.index(mark.evidence))
    found = [(owners.of(mark.agent), mark.evidence) for mark in marks]
    rivals = {agent.key if agent else None for agent, evidence in found if evidence == OVERLAP}
    authors: dict[str, Author] = {}
    for agent, evidence in found:
        if agent and agent.key not in authors:
            is_ambiguous = evidence == OVERLAP and len(rivals) > 1
            authors[agent.key] = Author(agent, evidence != EDIT, is_ambiguous)
    return tuple(authors.values())


def in_checkout(store: Store, top: str, environ: Mapping[str, str], now: float) -> list[Change]:
    """Ask git, and bring the record and the view up to date. Raises GitError."""
    git, owners = Git(top, environ), Owners(store)
    status = git_status.status(git)
    attribution = Attribution(store, git, status, now)
    files = attribution.examine(status)
    attribution.save(is_whole=True, unknown_too=True)
    changes = []
    for file in sorted(files, key=lambda file: file.path):
        path, authors = (
            os.path.join(top, file.path),
            authors_of(attribution.marks[file.path], owners),
        )
        changes.append(Change(path, top, _word_for(file, path), STAGED in file.states, authors))
    return changes


def _word_for(file: FileStatus, path: str) -> str:
    if file.states in ({UNTRACKED}, {IGNORED}):
        return min(file.states)
    return "deleted" if not os.path.lexists(path) else "added" if file.is_new else "modified"


def busy_checkouts(store: Store) -> set[str]:
    """Those in which a running agent may have changed something."""
    owners = Owners(store)
    places = ((top, owners.of(key)) for top, key in authorship.checkouts(store))
    return {top for top, owner in places if owner and owner.is_running}


def release(store: Store, terminal: str, now: float) -> None:
    """End the ownership of every agent that has run in a terminal, over files and stashes."""
    keys = store.column("SELECT key FROM conversations WHERE terminal = ?", terminal)
    with store.write():
        authorship.release(store, keys)
        runs.release(store, keys, now)
        stashes.release(store, keys)
