"""Noticing what no hook reports: a killed client, Esc, an answered prompt and a compaction."""

from __future__ import annotations

import time

from agentstate import clients
from agentstate.agents import handles, presence, registry, turns
from agentstate.base import processes
from agentstate.events import Agent, Hint, Roster
from agentstate.git.checkout import current_branch
from agentstate.store.connection import Store

_Trace = tuple[int, str | None, str | None, str | None]
"""Where to look for an agent: its pid, process, machine and session file."""

SILENCE = 86400.0
"""An agent whose process cannot be checked is taken for ended after this long."""
SILENCE_ELSEWHERE = 30 * SILENCE
"""The same for one that others who share the home can check, such as the host's agent seen from
a container."""
_HOOK_DELAY = 1.0
"""How long a prompt that only the session file shows is left for its hook to report."""
_CLEARING = 60.0
"""How long a terminal whose process cannot be checked may be between two sessions."""
_LOCAL = f"{registry.RUNNING} AND host IS NULL"
_TRACES = "SELECT key, pid, process, machine, session_file FROM conversations WHERE "


def attach(store: Store, key: str, pid: int | None) -> None:
    """Note which process an agent lives in."""
    registry.update(store, key, **processes.describe(pid))


def current(store: Store, agent: Agent) -> Agent:
    """A stored agent as it is now. This reads two small files and writes nothing."""
    return Observer(store, time.time()).current(agent)


def was_killed(store: Store, key: str) -> bool:
    """Whether an agent's process is known to be dead, even if nobody has reaped it yet."""
    agent = registry.get(store, key)
    return agent is not None and Observer(store, time.time()).is_alive(agent) is False


def is_idle_here(store: Store, key: str) -> bool:
    """Whether an agent waits for a prompt, in a process that this one can see."""
    observer, agent = Observer(store, time.time()), registry.get(store, key)
    return bool(agent and observer.is_alive(agent) and observer.current(agent).status == "idle")


def reap(store: Store, roster: Roster, now: float) -> None:
    """Store what has changed with no event. A mistake lasts until that agent's next one."""
    stored, observer = registry.select(store, _LOCAL), Observer(store, now)
    observer.read_traces(_LOCAL)
    changes = []
    for before in stored:
        agent = observer.current(before)
        if agent.is_running and _has_left_team(agent, roster):
            agent = presence.with_status(agent, "ended", now)
        if agent.is_running and agent.worktree and observer.is_alive(agent):
            agent = agent.replace(branch=current_branch(agent.worktree))
        if agent != before or (agent.agent_id is None and agent.handle is None):
            changes.append((before, agent))
    if changes:
        with store.write():
            unchanged = [pair for pair in changes if registry.get(store, pair[0].key) == pair[0]]
            for before, agent in unchanged:
                presence.save(store, before, agent, now, presence.KILLED)
    handles.follow_renames(store)


def _has_left_team(agent: Agent, roster: Roster) -> bool:
    """An in-process teammate's exit shows only in its team's file."""
    if not (agent.kind == "teammate" and agent.agent_id and agent.team):
        return False
    team = roster.team(agent.team)
    return bool(team and team.members and all(each.name != agent.name for each in team.members))


class Observer:
    """One look at processes and session files, each of which is read once."""

    def __init__(self, store: Store, now: float) -> None:
        self._store, self._now = store, now
        self._alive: dict[tuple[object, ...], bool | None] = {}
        self._hints: dict[str, Hint] = {}
        self._traces: dict[str, _Trace] = {}

    def read_traces(self, condition: str, *parameters: object) -> None:
        for key, *trace in self._store.rows(_TRACES + condition, *parameters):
            self._traces[key] = tuple(trace)

    def current(self, agent: Agent) -> Agent:
        if agent.host or not agent.is_running:
            return agent
        if self._is_gone(agent):
            return presence.with_status(agent, "ended", self._now)
        if agent.stopped_by:
            agent = agent.replace(stopped_by=turns.obstacle(self._store, agent, self._now))
        hint = self._hint(agent)
        if hint.status == "idle" and self._was_interrupted(agent, hint):
            if agent.agent_id:
                return presence.with_status(agent, "stopped", hint.since)
            agent = presence.with_status(agent, "idle", hint.since)
            return agent.replace(needs=hint.needs, needs_since=hint.needs and hint.since)
        if agent.is_at_prompt and self._was_answered(agent, hint):
            return agent.replace(needs=None, needs_since=None)
        if hint.needs and self._is_unreported(agent, hint):
            agent = presence.with_status(agent, "working", hint.since)
            return agent.replace(needs=hint.needs, needs_since=hint.since)
        if hint.status == "busy" and self._is_compacting(agent, hint):
            return presence.with_status(agent, "working", hint.since)
        return agent

    def is_open(self, terminal: str) -> bool:
        """Whether a terminal's client still runs, though it may be between two sessions."""
        condition = "terminal = ? AND agent_id IS NULL ORDER BY running_since DESC LIMIT 1"
        for session in registry.select(self._store, condition, terminal):
            if session.is_running:
                return not self._is_gone(session)
            is_alive = self.is_alive(session)
            return self._now - session.status_since < _CLEARING if is_alive is None else is_alive
        return False

    def is_alive(self, agent: Agent) -> bool | None:
        pid, process, machine = found = self._trace(agent.key)[:3]
        if process is None:
            return None
        if found not in self._alive:
            silence = self._now - agent.last_seen_at
            self._alive[found] = processes.is_alive(pid, process, machine, silence)
        return self._alive[found]

    def _trace(self, key: str) -> _Trace:
        if key not in self._traces:
            self.read_traces("key = ?", key)
        return self._traces.get(key, (0, None, None, None))

    def _is_gone(self, agent: Agent) -> bool:
        if (alive := self.is_alive(agent)) is not None:
            return not alive
        process = self._trace(agent.key)[1]
        is_elsewhere = process is not None and not processes.is_in_our_container(process)
        return self._now - agent.last_seen_at >= (SILENCE_ELSEWHERE if is_elsewhere else SILENCE)

    def _hint(self, agent: Agent) -> Hint:
        if (session_id := agent.session_id) not in self._hints:
            path = self._trace(session_id)[3]
            self._hints[session_id] = clients.hint_of(agent.client, path, session_id)
        return self._hints[session_id]

    def _was_interrupted(self, agent: Agent, hint: Hint) -> bool:
        """Esc ends a session's turn, and with it the subagents that the turn was waiting for."""
        if agent.status != "working" or hint.since <= agent.status_since:
            return False
        if agent.agent_id is None:
            return True
        awaited = registry.calls_of(self._store, agent.session_id, "tool = 'Agent'")
        return agent.kind == "subagent" and any(at <= agent.running_since for _, at in awaited)

    def _was_answered(self, agent: Agent, hint: Hint) -> bool:
        """A session that was already busy may have yet to show its prompt, so it is given time.

        If it stays so, a hook has approved the call, or the answer came before our hook ran. So can
        Esc, but not before the call's own hook.
        """
        raised_at = agent.needs_since or 0.0
        if hint.status == "busy":
            return hint.since > raised_at or self._now - raised_at > _HOOK_DELAY
        starts = [started_at for _, started_at in registry.prompts_of(self._store, agent.key)]
        return hint.status == "idle" and hint.since > min([raised_at, *starts])

    def _is_compacting(self, agent: Agent, hint: Hint) -> bool:
        """Whether an idle session has become busy with no prompt, and with no subagent at work."""
        if agent.agent_id or agent.status != "idle" or hint.since <= agent.status_since:
            return False
        others = registry.in_session(self._store, agent.key)
        return all(other.status != "working" for other in others)

    def _is_unreported(self, agent: Agent, hint: Hint) -> bool:
        """Whether the session is at a prompt of which no hook has told."""
        if agent.agent_id or not agent.status_since < hint.since < self._now - _HOOK_DELAY:
            return False
        query = "SELECT 1 FROM conversations WHERE session_id = ? AND needs NOT NULL"
        return not self._store.value(query, agent.session_id)
