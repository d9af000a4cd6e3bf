"""Running agents that have edited the same file of a repository, and telling them so."""

from __future__ import annotations

import os

from agentstate.agents import liveness, registry
from agentstate.base.record import Record
from agentstate.base.text import count, one_line
from agentstate.base.times import MINUTE, span
from agentstate.events import Agent
from agentstate.git.checkout import current_branch
from agentstate.workspace import claims, mentions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.store.connection import Store

QUIET_TIME = 10 * MINUTE
SKIPPED = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.*", "go.sum"),
    *("go.work.sum", "npm-shrinkwrap.json", "package.resolved", "pylock.*"),
    *(
        name + extension
        for name in ("changelog", "changes", "history", "news", "release?notes")
        for extension in ("", ".md", ".rst", ".txt", ".adoc")
    ),
)
"""The names, in lower case, of files that everyone touches."""
_NAMED_FILES, _NAMED_AGENTS = 3, 3
_LAST_MESSAGE = "overlaps"
_SUBJECT = "'overlap ' || theirs.agent || ' ' || mine.repository || '/' || mine.path"
_PAIRS = (
    "edits mine JOIN edits theirs USING (repository, path)"
    " JOIN conversations ON key = theirs.agent"
    f" WHERE theirs.agent != mine.agent AND {registry.RUNNING}"
)


class Overlap(Record):
    """Two running agents, and the files that both have edited. Each pair is in `agents`' order."""

    agents: tuple[Agent, Agent]
    repository: str
    paths: tuple[str, ...]
    """From the top of a checkout."""
    checkouts: tuple[str, str]
    branches: tuple[str | None, str | None]
    edited_at: tuple[float, float]
    """Of each agent's latest edit to these files, in seconds since the epoch."""


class _Edit(Record):
    """Another agent's edit to a file that the caller has edited too."""

    agent: str
    checkout: str
    path: str
    edited_at: float
    own_checkout: str
    subject: str


def every_pair(store: Store) -> list[Overlap]:
    """Including those that nobody is told of."""
    grouped: dict[tuple[str, ...], list[tuple[str, float, float]]] = {}
    for *pair, path, first_at, second_at in store.rows(
        "SELECT mine.agent, theirs.agent, mine.repository, mine.checkout, theirs.checkout,"
        f" mine.path, mine.edited_at, theirs.edited_at FROM {_PAIRS} AND mine.agent < theirs.agent"
        f" AND mine.agent IN (SELECT key FROM conversations WHERE {registry.RUNNING})"
        " ORDER BY mine.repository, mine.path"
    ):
        grouped.setdefault(tuple(pair), []).append((path, first_at, second_at))
    found = []
    for (first, second, repository, here, there), files in grouped.items():
        if (one := registry.get(store, first)) and (other := registry.get(store, second)):
            paths, first_times, second_times = zip(*files, strict=True)
            branches = (current_branch(here), current_branch(there))
            times = (max(first_times), max(second_times))
            found.append(Overlap((one, other), repository, paths, (here, there), branches, times))
    return found


def tell(store: Store, agent: Agent, skipped: Sequence[str], now: float) -> None:
    """Send the agent one line on the overlaps that are new to it, unless it had one lately."""
    if not _untold(store, agent.key, now):
        return
    with store.write():
        edits = _untold(store, agent.key, now)
        others = {key: _stranger(store, agent, key) for key in {edit.agent for edit in edits}}
        worth = [edit for edit in _unskipped(edits, skipped) if others[edit.agent]]
        # What is passed over is recorded too, so that later hooks do not look at it again.
        mentions.record(store, agent.key, [edit.subject for edit in edits], now)
        if worth:
            labels = {key: registry.label(other) for key, other in others.items() if other}
            mentions.send(store, agent.key, _LAST_MESSAGE, _line(worth, labels, now), now)


def _untold(store: Store, key: str, now: float) -> list[_Edit]:
    rows = store.rows(
        "SELECT theirs.agent, theirs.checkout, mine.path, theirs.edited_at, mine.checkout,"
        f" {_SUBJECT} FROM {_PAIRS} AND mine.agent = ?1"
        f" AND NOT EXISTS (SELECT 1 FROM mentions WHERE agent = ?1 AND subject = {_SUBJECT})"
        " AND NOT EXISTS (SELECT 1 FROM mentions WHERE agent = ?1 AND subject = ?2"
        " AND told_at > ?3) ORDER BY theirs.edited_at DESC",
        *(key, _LAST_MESSAGE, now - QUIET_TIME),
    )
    return [_Edit(*row) for row in rows]


def _stranger(store: Store, agent: Agent, key: str) -> Agent | None:
    """The other agent, if it is still running and neither of the two works for the other."""
    other = registry.get(store, key)
    if other is None or not liveness.current(store, other).is_running:
        return None
    is_family = key in claims.lineage(store, agent) or agent.key in claims.lineage(store, other)
    return None if is_family else other


def _unskipped(edits: list[_Edit], skipped: Sequence[str]) -> list[_Edit]:
    from agentstate.paths.patterns import PathPattern

    common = [PathPattern(name) for name in SKIPPED]
    listed = [PathPattern(glob, contents=True, by_name=True) for glob in skipped]
    return [
        edit
        for edit in edits
        if not any(each.matches(os.path.basename(edit.path).lower()) for each in common)
        and not any(each.matches(edit.path) for each in listed)
    ]


def _line(edits: list[_Edit], labels: dict[str, str], now: float) -> str:
    """`edits` is newest first."""
    by_agent: dict[str, list[_Edit]] = {}
    for edit in edits:
        by_agent.setdefault(edit.agent, []).append(edit)
    parts = [_part(each, labels[key], now) for key, each in list(by_agent.items())[:_NAMED_AGENTS]]
    if len(by_agent) > _NAMED_AGENTS:
        parts.append(f"and {count(len(by_agent) - _NAMED_AGENTS, 'more agent')}")
    return f"Overlap with your edits: {'; '.join(parts)}."


def _part(edits: list[_Edit], label: str, now: float) -> str:
    latest, paths = edits[0], list(dict.fromkeys(edit.path for edit in edits))
    files = ", ".join(one_line(path, 100) for path in paths[:_NAMED_FILES])
    if len(paths) > _NAMED_FILES:
        files += f" and {count(len(paths) - _NAMED_FILES, 'more file')}"
    branch = current_branch(latest.checkout)
    on = f"branch {one_line(branch, 80)}" if branch else "no branch"
    place = "this checkout" if latest.checkout == latest.own_checkout else "another worktree"
    return f"{label} ({on}, {place}) also edited {files}, {span(now - latest.edited_at)} ago"
