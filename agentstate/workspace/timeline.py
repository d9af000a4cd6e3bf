"""Telling from a file's time whose shell call may have changed it."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.times import HOUR
from agentstate.workspace.runs import CLOCK_TICK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.store.connection import Store

_LONGEST = 6 * HOUR


class Timeline:
    """The calls that ran in a checkout between two file times."""

    def __init__(self, store: Store, checkout: str, first_ns: int, last_ns: int) -> None:
        first, last = first_ns / 1e9, last_ns / 1e9 + 2
        self._spans: list[tuple[float, float, str]] = store.rows(
            "SELECT started_at, ended_at, agent FROM runs WHERE checkout = ?"
            " AND ended_at BETWEEN ? AND ? AND started_at <= ? AND (running = 0"
            f" OR agent NOT IN (SELECT key FROM conversations WHERE {registry.RUNNING}))",
            *(checkout, first, last + _LONGEST, last),
        )
        if unfinished := store.rows(
            "SELECT started_at, ended_at, agent, call_id FROM conversations"
            " CROSS JOIN runs ON agent = key AND running = 1"
            f" WHERE {registry.RUNNING} AND +checkout = ? AND started_at <= ?",
            *(checkout, last),
        ):
            self._add_unfinished(store, unfinished)
        self._by_second: dict[int, list[tuple[float, float, str]]] = {}

    def _add_unfinished(self, store: Store, rows: list[tuple[float, float, str, str]]) -> None:
        from agentstate.calls import observing

        calls = {(call.agent, call.id): call for call in observing.in_progress(store)}
        for started_at, ended_at, agent, call_id in rows:
            call = calls.get((agent, call_id))
            if not (call and call.state == "waiting"):
                self._spans.append((started_at, float("inf") if call else ended_at, agent))

    def agents_at(self, time_ns: int) -> set[str]:
        """Those with a call running when a file got this time."""
        time, spans = time_ns / 1e9, self._spans_in_second(time_ns // 10**9)
        if time_ns % 10**9 == 0:  # This file system keeps whole seconds.
            return {agent for _, _, agent in spans}
        within = {agent for start, end, agent in spans if start <= time <= end}
        return within or {agent for start, _, agent in spans if time < start <= time + CLOCK_TICK}

    def _spans_in_second(self, second: int) -> list[tuple[float, float, str]]:
        """Thousands of files may have been written in a few seconds, and each is looked up once."""
        if second not in self._by_second:
            last = second + 1 + CLOCK_TICK
            self._by_second[second] = [
                span for span in self._spans if span[0] <= last and span[1] >= second
            ]
        return self._by_second[second]

    def agents_between(self, first_ns: int, last_ns: int) -> set[str]:
        first, last = first_ns / 1e9, last_ns / 1e9 + CLOCK_TICK
        return {agent for start, end, agent in self._spans if start <= last and end >= first}
