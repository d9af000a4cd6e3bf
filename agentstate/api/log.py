"""`State`: the timeline of what agents and the operator did."""

import re
import time

from agentstate.agents import registry
from agentstate.api.service import Service, reader, text
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import one_line
from agentstate.base.times import DAY, parse_ttl

_SUMMARY_BYTES = 300


class LogRow(Record):
    at: float
    kind: str
    """Such as `started`, `waiting`, `published`, `seen` or `denied`. Releases may add kinds."""
    handle: str | None
    """The handle of its session, without the `@`. It is None for the operator or a feed."""
    summary: str
    session_id: str | None
    agent_id: str | None
    broadcast_id: str | None


class LogMethods(Service):
    @reader
    def log(self, *, since: str | float | None = None, agent: str | None = None) -> list[LogRow]:
        """What has happened within the last `since`, or else the retention period, oldest first.

        `agent` is a handle, which need not be running. An agent that asks sees only its project.
        """
        kept = self._settings.retention_days * DAY
        wanted = None if since is None else parse_ttl(since, "duration")
        conditions = ["instant >= ?"]
        parameters: list[object] = [time.time() - min(kept, wanted or kept)]
        self.refresh()
        if agent is not None:
            conditions.append(
                "(handle = ? COLLATE NOCASE OR session_id IN (SELECT b.key FROM conversations a"
                " JOIN conversations b USING (terminal) WHERE a.handle = ? COLLATE NOCASE))"
            )
            parameters += [self._known_handle(agent)] * 2
        if session_id := self._own_session():
            viewer = registry.get(self._store, session_id)
            sessions = "SELECT key FROM conversations WHERE project = ?"
            conditions.append(f"(session_id IS NULL OR session_id IN ({sessions}))")
            parameters.append(viewer and viewer.project)
        rows = self._store.rows(
            "SELECT instant, kind, handle, summary, session_id, agent_id, broadcast_id FROM log"
            f" WHERE {' AND '.join(conditions)} ORDER BY instant",
            *parameters,
        )
        return [
            LogRow(at, kind, handle, one_line(self._with_handles(summary), _SUMMARY_BYTES), *ids)
            for at, kind, handle, summary, *ids in rows
        ]

    def _with_handles(self, summary: str) -> str:
        """Turn targets back into handles, since `@handle` is stored as a terminal or a key."""

        def handle(target: re.Match[str]) -> str:
            column = "key" if target[1] == "agent" else "terminal"
            found = self._store.value(
                f"SELECT handle FROM conversations WHERE {column} = ? ORDER BY last_seen_at DESC",
                target[2],
            )
            return f"@{found}" if found else target[0]

        return re.sub(r"\b(terminal|agent):([\w-]+)", handle, summary)

    def _known_handle(self, typed: str) -> str:
        handle = text(typed, "the agent").strip().removeprefix("@").partition("/")[0]
        if not self._store.value(
            "SELECT 1 FROM conversations WHERE handle = ?1 COLLATE NOCASE"
            " UNION ALL SELECT 1 FROM history WHERE handle = ?1 COLLATE NOCASE LIMIT 1",
            handle,
        ):
            raise InputError(f"no agent has been {typed[:60]!r}: see `agentstate agents --all`")
        return handle
