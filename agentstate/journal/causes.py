"""Telling which call made a change, from when the change fell and from what the calls name."""

import os
import re
import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from agentstate.base.startup import load_json
from agentstate.base.times import MINUTE
from agentstate.calls import observing, table
from agentstate.calls.table import Call
from agentstate.git.checkout import project_of
from agentstate.git.stash import stack
from agentstate.journal.survey import outermost
from agentstate.journal.tables import (
    COMMAND,
    EDIT,
    NOBODY,
    SCRIPT,
    UNCERTAIN,
    UNKNOWN,
    Checkout,
    stored,
)
from agentstate.shell.reading import only_reads
from agentstate.store.connection import Store

LONG_CALL = 10.0
"""Seconds. During a longer command, the person may well have saved a file."""
_IN_BACKGROUND = 30 * MINUTE
"""How long a command in the background is a suspect. After that it is taken for a server."""
_CLOCK_TICK = 0.01
"""File times come from a clock that lags by up to this much."""
_CHECKS = re.compile(r"(?<![\w./-])(tests?|pytest|jest|vitest|rspec|tox|mypy|sleep)(?![\w./-])")
_STASH_VERB = re.compile(r"\bgit\b[^;&|\n]* stash\b *(\w*)")
_WRITTEN_BY = (
    "SELECT DISTINCT ifnull(a.value, '') FROM lost_files l JOIN file_versions v"
    " ON (v.checkout, v.path) = (l.checkout, l.path) AND instr(l.steps, v.id)"
    " LEFT JOIN json_each(v.agents) a WHERE l.checkout = ? AND l.path = ? AND l.content = ?"
)


class Cause(NamedTuple):
    agents: tuple[str, ...] = ()
    evidence: str = UNKNOWN
    call: Call | None = None
    """The likeliest of the calls."""


class Window(NamedTuple):
    """When a change was made."""

    after: float
    """When the file was last seen as it was."""
    before: float
    """When it was first seen as it is."""
    changed_at: float | None
    """Its ctime, unless it was deleted."""
    but_for: str = ""
    """The id of a call that had not begun."""


class Suspects:
    """The calls that may have written since a checkout was last looked at."""

    def __init__(self, store: Store, checkout: Checkout, since: float) -> None:
        self._store, self._checkout, self.since = store, checkout, since

    @cached_property
    def _calls(self) -> list[Call]:
        ended = table.ended_since(self._store, self.since)
        calls = {call.number: call for call in (*observing.in_progress(self._store), *ended)}
        ran = (call for call in calls.values() if call.may_write and _may_have_run(call))
        return sorted(ran, key=lambda call: call.started_at)

    @cached_property
    def _tops(self) -> set[str]:
        """A command works in its checkout's submodules too."""
        return {self._checkout.top, outermost(self._checkout.top)}

    def cause(self, path: str, window: Window, is_destructive: bool) -> Cause:
        top = self._checkout.top
        around = [call for call in self._calls if _overlaps(call, window)]
        if not is_destructive:
            around = [call for call in around if call.state != table.WAITING]
        whole = os.path.join(top, path)
        latest = window.changed_at or folder_changed_at(whole)
        then = [call for call in around if _ran_at(call, window.changed_at, latest)]
        here = [call for call in then if call.is_shell and self._tops.intersection(call.places)]
        named = [call for call in then if _names(call, whole)]
        if named := named or [call for call in here if _mentions(call, path)]:
            return _one_of(named, named=True)
        if here:
            cause = _one_of([call for call in here if not call.task] or here, named=False)
            return cause if is_destructive else self._unless_stashed(path, cause)
        # A moved directory's files keep their times, and a file server's clock may not be ours.
        if named := [call for call in around if call.state == table.DONE and _names(call, whole)]:
            return _one_of(named, named=True)
        # Other worktrees are checked as a call ends, so what went later did not go by that call.
        nearby = [call for call in then if latest <= _span(call)[1] and self._is_nearby(call)]
        return _doubtful(nearby) if nearby and is_destructive else Cause()

    def of_first_sight(self, cause: Cause) -> Cause:
        """Nothing tells what a file held before a call that ran when this was no checkout yet."""
        if cause.call is None or self._checkout.top in cause.call.places:
            return cause
        return Cause(tuple(dict.fromkeys((*cause.agents, NOBODY))), UNCERTAIN, cause.call)

    def _unless_stashed(self, path: str, cause: Cause) -> Cause:
        """What a call takes out of a stash is still the work of whoever wrote it."""
        verbs = set(_STASH_VERB.findall(cause.call.command if cause.call else ""))
        if not (verbs := verbs - {"list", "show", "drop"}) or verbs - {"pop", "apply", "branch"}:
            return cause
        writers: set[str] = set()
        for content, maker in self._stashed.get(path, ()):
            found = self._store.column(_WRITTEN_BY, self._checkout.top, stored(path), content)
            writers.update(found or [maker])
        if writers <= set(cause.agents):
            return cause
        if writers == {NOBODY}:
            return Cause()
        return Cause(tuple(sorted(writers)), UNCERTAIN if len(writers) > 1 else SCRIPT)

    @cached_property
    def _stashed(self) -> dict[str, list[tuple[str, str]]]:
        """By path, each content and its stash's maker: of the stashes just gone, or else of all."""
        query = "SELECT id, agent, files FROM stashes WHERE project = ?"
        known = self._store.rows(query, self._checkout.project)
        present = {each.commit for each in stack(self._checkout.top)}
        found: dict[str, list[tuple[str, str]]] = {}
        for _, maker, files in [row for row in known if row[0] not in present] or known:
            for path, content, *_ in load_json(files):
                found.setdefault(path, []).append((content, maker))
        return found

    def in_git(self, after: float, before: float, word: str) -> Cause:
        """Who changed the index or the stashes. A call that has `word` in it is the likeliest."""
        window = Window(after, before, None)
        calls = [call for call in self._calls if _overlaps(call, window) and self._is_nearby(call)]
        saying = [call for call in calls if word in call.command]
        calls = saying or [call for call in calls if self._checkout.top in call.places]
        evidence = COMMAND if saying else SCRIPT
        return Cause((calls[-1].agent,), evidence, calls[-1]) if calls else Cause()

    def of_stash(self, made_at: int) -> Cause:
        """A stash's time is in whole seconds, and it was not there at the last look."""
        return self.in_git(max(made_at, self._checkout.looked_at), made_at + 1, "stash")

    def of_head(self, after: float, before: float, *words: str) -> str:
        """Who moved `HEAD`, if that is certain. Each word narrows it to the calls that have it."""
        window = Window(after, before + _CLOCK_TICK, None)
        here = [call for call in self._calls if call.is_shell and self._checkout.top in call.places]
        calls = [call for call in here if _overlaps(call, window)]
        is_named = False
        for word in words:
            if saying := [call for call in calls if word in call.command]:
                calls, is_named = saying, True
        cause = _one_of(calls, named=is_named) if calls else Cause()
        return cause.agents[0] if cause.evidence in (COMMAND, SCRIPT) else NOBODY

    def _is_nearby(self, call: Call) -> bool:
        """Whether it ran in another worktree of this repository, or in a checkout around it."""
        return call.is_shell and any(
            self._checkout.top.startswith(f"{place}/")
            or project_of(place) == self._checkout.project
            for place in call.places
        )


def _may_have_run(call: Call) -> bool:
    return call.state != table.REFUSED and (call.is_shell or call.state != table.FAILED)


def _span(call: Call) -> tuple[float, float]:
    start, end = call.approved_at or call.started_at, call.ended_at or float("inf")
    return start, min(end, start + _IN_BACKGROUND) if call.task else end


def _overlaps(call: Call, window: Window) -> bool:
    start, end = _span(call)
    return start <= window.before and end >= window.after and call.id != window.but_for


def _ran_at(call: Call, changed_at: float | None, latest: float) -> bool:
    start, end = _span(call)
    coarseness = _CLOCK_TICK if latest % 1 else 2  # Some file systems keep whole seconds.
    return start - coarseness <= latest and (changed_at is None or changed_at <= end)


def folder_changed_at(path: str) -> float:
    """A file was deleted no later than the nearest directory above it last changed."""
    while not os.path.isdir(path := os.path.dirname(path)) or os.path.realpath(path) != path:
        continue
    try:
        return os.stat(path).st_ctime
    except OSError:
        return float("inf")


def _names(call: Call, path: str) -> bool:
    return any(path == each or path.startswith(f"{each}/") for each in call.named)


def _mentions(call: Call, path: str) -> bool:
    """Whether a command has the file's name as a word, as in `ruff format api.py`."""
    name = os.path.basename(path)
    words = re.findall(r"[\w.+@-]+", call.command) if name in call.command else ()
    return name in words and not _only_checks(call)


def _only_checks(call: Call) -> bool:
    """Whether it runs nothing but tests, which seldom change a file that git would list."""
    steps = [step for step in re.split(r"&&|[;|\n]", call.command) if step.strip()]
    return bool(steps) and all(_CHECKS.search(step) or only_reads(step, "sh") for step in steps)


def _one_of(calls: Sequence[Call], *, named: bool) -> Cause:
    agents, call = tuple(dict.fromkeys(call.agent for call in calls)), calls[-1]
    if all(_leaves_doubt(each, named) for each in calls):
        return _doubtful(calls)
    if len(agents) > 1:
        return Cause(agents, UNCERTAIN, call)
    return Cause(agents, (COMMAND if call.is_shell else EDIT) if named else SCRIPT, call)


def _leaves_doubt(call: Call, is_named: bool) -> bool:
    """Whether the person is about as likely to have made a change that fell within a call."""
    if call.was_asked and not call.approved_at and call.state in (table.INTERRUPTED, table.WAITING):
        return True
    if is_named:
        return call.state == table.INTERRUPTED and not call.is_shell
    start, end = _span(call)
    return bool(call.task) or min(end, time.time()) - start > LONG_CALL or _only_checks(call)


def _doubtful(calls: Sequence[Call]) -> Cause:
    return Cause((*dict.fromkeys(call.agent for call in calls), NOBODY), UNCERTAIN, calls[-1])
