"""Reading the targets that a publisher types."""

import os
from collections.abc import Iterable

from agentstate.agents import handles
from agentstate.base.errors import InputError
from agentstate.events import Agent
from agentstate.git.checkout import git_directory, origin_of, project_of
from agentstate.settings import Settings
from agentstate.store.connection import Store

MAX_TARGETS = 1000
MAX_LENGTH = 4096
_WORDS = ("all", "main", "subagents", "teammates", "operator")
_PATHS = ("project", "worktree")
_KINDS = (*_PATHS, "repository", "branch", "type", "session", "agent", "terminal", "team", "host")
FORMS = (
    f"@HANDLE, {', '.join(_WORDS)}, project:PATH, worktree:PATH, branch:GLOB, type:NAME,"
    " session:ID, agent:ID, team:NAME, host:NAME or NAME@TEAM"
)
_ID_COLUMNS = {"agent": "key", "session": "session_id"}


def parse(store: Store, targets: Iterable[str], settings: Settings) -> tuple[str, ...]:
    """The targets in the form that agents' addresses have, sorted, so that equal sets are equal."""
    typed = list(targets)
    if len(typed) > MAX_TARGETS:
        raise InputError(f"more than {MAX_TARGETS} targets: use a team, a type or a channel")
    found: set[str] = set()
    for target in map(check, typed):
        kind, _, value = target.partition(":")
        if kind == "project":
            found.update(of_project(settings.locate(value)))
        elif kind == "worktree":
            found.add(f"worktree:{_top_of(settings.locate(value))}")
        elif target.startswith("@"):
            found.add(of_agent(handles.find(store, target, settings.host_name)))
        elif kind in _ID_COLUMNS:
            found.add(f"{kind}:{_whole_id(store, _ID_COLUMNS[kind], value)}")
        else:
            found.add(target)
    return tuple(sorted(found))


def check(target: str) -> str:
    """One target with its spelling evened out. Nothing is looked up."""
    text = target.strip()
    if text.isprintable() and len(text) <= MAX_LENGTH:
        kind, _, value = (part.strip() for part in text.partition(":"))
        name, _, team = text.partition("@")
        if "," in text and kind.lower() not in (*_PATHS, "repository"):
            raise InputError(f"{text[:60]!r} has a comma: give each target by itself")
        if text.lower() in _WORDS:
            return text.lower()
        if kind.lower() in _KINDS and value:
            caseless = kind.lower() in ("host", "repository") and not os.path.isabs(value)
            return f"{kind.lower()}:{value.lower() if caseless else value}"
        if team and ":" not in name:
            return text
    raise InputError(f"unknown target {target[:60]!r}: use {FORMS}")


def cautions(targets: Iterable[str], settings: Settings) -> tuple[str, ...]:
    """Where typed targets may not reach whom their publisher thinks."""
    found = []
    for kind, _, value in (check(target).partition(":") for target in targets):
        path = settings.locate(value)
        if kind == "worktree" and not os.path.isdir(path):
            found.append(f"there is no directory {path}, so this waits for one to be made")
        elif kind == "project" and os.path.isdir(path) and _top_of(path) != project_of(path):
            found.append(
                f"project:{value} reaches the whole repository {project_of(path)}, in all its"
                f" worktrees; for this one alone, use worktree:{value}"
            )
    return tuple(found)


def of_agent(agent: Agent) -> str:
    """The target that reaches an agent and, after a /clear, the session that takes its place."""
    if agent.terminal and not agent.agent_id:
        return f"terminal:{agent.terminal}"
    return f"agent:{agent.key}"


def _top_of(directory: str) -> str:
    found = git_directory(directory) if os.path.isdir(directory) else None
    return found[0] if found else os.path.realpath(directory)


def of_project(directory: str) -> tuple[str, ...]:
    """The project at a path and, through its remote, the same one checked out anywhere else."""
    if not os.path.isdir(directory):
        return (f"project:{os.path.realpath(directory)}",)
    origin = origin_of(directory)
    return (f"project:{project_of(directory)}", *((f"repository:{origin}",) if origin else ()))


def _whole_id(store: Store, column: str, start: str) -> str:
    """Injections and `agents` show the first eight characters of an id, so those are enough."""
    matches: list[str] = store.column(
        f"SELECT DISTINCT {column} FROM conversations"
        f" WHERE {column} >= ?1 AND {column} < ?1 || '~' ORDER BY 1 LIMIT 2",
        start,
    )
    if len(start) < 8 or not matches or matches[0] == start:
        return start
    if len(matches) > 1:
        raise InputError(f"several ids start with {start!r}: see `agentstate agents --json`")
    return matches[0]
