"""Telling an agent, once, that its work has come to conflict with another's, or no longer does.

The text is made as it is delivered, so an agent that was idle hears of nothing that has passed.
"""

from __future__ import annotations

import os

from agentstate.agents import registry
from agentstate.base.hints import Sequence
from agentstate.base.text import count, one_line, shell_line
from agentstate.base.times import DAY
from agentstate.branches import tables
from agentstate.branches.tables import CONFLICT, MIGRATION, NAME, TRUNK, UNKNOWN, BoardRow, Hazard
from agentstate.delivery import mentions
from agentstate.events import Agent
from agentstate.paths.patterns import PathPattern
from agentstate.store.connection import Store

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


def tell(
    store: Store,
    agent: Agent,
    unheard: Sequence[tuple[str, str, float]],
    skipped: Sequence[str],
    now: float,
) -> None:
    """Send one message on all that is new to the agent. The caller holds the write lock."""
    sentences: list[str] = []
    for worktree, repository, news_at in unheard:
        sentences += _news(store, agent, worktree, repository, skipped, now)
        mentions.record(store, agent.key, [f"branches {worktree}"], news_at)
    if sentences:
        mentions.send(store, agent.key, "branches", "\n".join(sentences), now)


def _news(
    store: Store, agent: Agent, worktree: str, repository: str, skipped: Sequence[str], now: float
) -> list[str]:
    rows, found = tables.rows(store, repository), tables.hazards(store, repository, worktree)
    prefix = f"conflict\n{worktree}\n"
    told = {
        tuple(subject.removeprefix(prefix).split("\n", 2))
        for subject in mentions.starting_with(store, agent.key, prefix)
    }
    untold = [each for each in found if each.kind != UNKNOWN and each.identity not in told]
    stale = {other for other in {f.other for f in untold} if _is_stale(store, rows.get(other), now)}
    new = [each for each in _unskipped(untold, skipped) if each.other not in stale]
    new = _concerning(store, agent, rows[worktree], new)
    untried = {each.other for each in found if each.kind == UNKNOWN}
    gone = sorted(each for each in told - {f.identity for f in found} if each[0] not in untried)
    mentions.record(store, agent.key, [prefix + "\n".join(each.identity) for each in new], now)
    mentions.forget(store, agent.key, [prefix + "\n".join(each) for each in gone])
    # When the other branch lands, its conflict has not cleared: it has moved to the default branch.
    moved = {each.identity[1:] for each in found if each.other == TRUNK}
    cleared = [each for each in gone if each[1:] not in moved]
    return _appeared(store, rows, new) + _cleared(store, rows, rows[worktree].trunk, cleared)


def _is_stale(store: Store, row: BoardRow | None, now: float) -> bool:
    query = "SELECT 1 FROM conversations WHERE worktree = ? AND last_seen_at > ?"
    is_old = row is not None and row.changed_at < now - DAY
    return is_old and not store.value(query, row and row.worktree, now - DAY)


def _unskipped(found: list[Hazard], skipped: Sequence[str]) -> list[Hazard]:
    common = [PathPattern(name) for name in SKIPPED] if found else []
    listed = [PathPattern(glob, contents=True, by_name=True) for glob in skipped]
    return [
        each
        for each in found
        if not any(name.matches(os.path.basename(each.path).lower()) for name in common)
        and not any(glob.matches(each.path) for glob in listed)
    ]


def _concerning(store: Store, agent: Agent, row: BoardRow, found: list[Hazard]) -> list[Hazard]:
    """Those in files that the agent changed or, for a session there, that no other session did."""
    leads_there = agent.agent_id is None and agent.worktree == row.worktree
    editors = {each.path: _editors(store, row, each.path) for each in found}
    return [
        each
        for each in found
        if any(editor.key == agent.key for editor in editors[each.path])
        or (leads_there and all(editor.session_id == agent.key for editor in editors[each.path]))
    ]


def _editors(store: Store, row: BoardRow, path: str) -> list[Agent]:
    edited = "SELECT agent FROM edits WHERE repository = ? AND path = ? AND checkout = ?"
    condition = f"key IN ({edited}) AND +{registry.RUNNING}"
    return registry.select(store, condition, row.repository, path, row.worktree)


def _whose(store: Store, row: BoardRow, path: str) -> str:
    """Such as `@billing (branch fix-tax)`."""
    there = f"worktree = ? AND host IS NULL AND {registry.RUNNING} ORDER BY agent_id NOT NULL"
    agents = _editors(store, row, path) or registry.select(store, there, row.worktree)
    place = one_line(f"branch {row.branch}" if row.branch else f"worktree {row.worktree}", 200)
    return f"{registry.label(agents[0])} ({place})" if agents else place


def _appeared(store: Store, rows: dict[str, BoardRow], found: list[Hazard]) -> list[str]:
    by_side: dict[tuple[str, str], list[Hazard]] = {}
    for each in found:
        by_side.setdefault((each.other, each.other_name), []).append(each)
    sentences = []
    for (other, name), group in list(by_side.items())[: tables.NAMED]:
        own = rows[group[0].worktree]
        command = shell_line("--show", tables.name_of(own.worktree, own.branch), name)
        if other == TRUNK:
            who = f"new commits on {one_line(name, 200)}"
        else:
            who = _whose(store, rows[other], group[0].other_path)
        files = tables.some([describe(each) for each in group if each.kind == CONFLICT])
        breaks = tables.some([describe(each) for each in group if each.kind != CONFLICT], "; ")
        if not files:
            what = f"Your work merges cleanly with {who}, but would break: {breaks}"
        else:
            what = f"Your work conflicts with {who} in {files}" + (breaks and f". Also, {breaks}")
        sentences.append(f"{what}. To see the other side: `agentstate branches {command}`")
    if (more := len(by_side) - tables.NAMED) > 0:
        sentences.append(
            f"And {count(more, 'more branch', 'more branches')}: `agentstate branches`"
        )
    return sentences


def describe(hazard: Hazard, us: str = "you", them: str = "they") -> str:
    """A few words, to the side that has the hazard."""
    what, lines = one_line(hazard.what, 120), hazard.lines
    path, other_path = one_line(hazard.path, 120), one_line(hazard.other_path, 120)
    if hazard.kind == MIGRATION:
        return f"{path} and {other_path} have the same migration {what}"
    if hazard.kind == NAME and lines:
        return f"{path}:{lines} uses {what}, which {them} removed from {other_path}"
    if hazard.kind == NAME:
        return f"{other_path}:{hazard.other_lines} uses {what}, which {us} removed from {path}"
    if not lines:
        return f"{path} ({what})"
    where = f"line {lines}" if lines.isdigit() else f"lines {tables.some(lines.split(', '))}"
    return f"{path} ({where})" if what == "content" else f"{path} ({what}, {where})"


def _cleared(
    store: Store, rows: dict[str, BoardRow], trunk: str | None, gone: list[tuple[str, ...]]
) -> list[str]:
    by_side: dict[str, list[str]] = {}
    for other, _, what in gone:
        by_side.setdefault(other, []).append(what)
    parts = []
    for other, subjects in by_side.items():
        absent = trunk if other == TRUNK else f"the removed worktree {other}"
        who = _whose(store, rows[other], subjects[0]) if other in rows else absent
        parts.append(f"{who} over {tables.some(subjects)}")
    sentence = f"Cleared: your work no longer conflicts with {tables.some(parts, '; ')}."
    return [sentence] if parts else []
