"""Noticing what no hook reports: a killed client, Esc, an answered prompt and /rename."""

from __future__ import annotations

import time

from agentstate.agents import calls, presence, processes, registry, session_file
from agentstate.events import Agent, Roster
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.agents.calls import Call
    from agentstate.agents.session_file import Hint

    _Trace = tuple[int, str | None, str | None, str | None]
    """Where to look for an agent: its pid, process, machine and session file."""

SILENCE = 86400.0
"""An agent whose process cannot be checked is taken for ended after this long."""
SILENCE_ELSEWHERE = 30 * SILENCE
"""The same for one that others who share the home can check, such as the host's agent seen from
a container."""
_HOOK_DELAY = 1.0
"""How long a prompt that only the session file shows is left for its hook to report."""
_LOCAL = f"{registry.RUNNING} AND host IS NULL"
_TRACES = "SELECT key, pid, process, machine, session_file FROM conversations WHERE "


def attach(store: Store, key: str, pid: int | None) -> None:
    """Note which process an agent lives in."""
    registry.update(store, key, **processes.describe(pid))


def current(store: Store, agent: Agent) -> Agent:
    """A stored agent as it is now. This reads two small files and writes nothing."""
    return _Observer(store, time.time()).current(agent)


def running_calls(store: Store, agent_key: str | None = None) -> list[Call]:
    """The calls that are really in progress. `at_prompt` is true only while nobody has answered."""
    observer, recorded = _Observer(store, time.time()), calls.in_progress(store, agent_key)
    stored = (registry.get(store, key) for key in {call.agent for call in recorded})
    agents = {agent.key: observer.current(agent) for agent in stored if agent}
    return [
        call if agents[call.agent].needs else call.replace(at_prompt=False)
        for call in recorded
        if call.agent in agents and agents[call.agent].status == "working"
    ]


def background_calls(store: Store) -> list[Call]:
    """The calls that run on as tasks. A task outlives its agent's turn, but not its session."""
    observer = _Observer(store, time.time())

    def has_session(call: Call) -> bool:
        agent = registry.get(store, call.agent)
        session = agent and registry.get(store, agent.session_id)
        return bool(session and observer.current(session).is_running)

    return list(filter(has_session, calls.in_background(store)))


def is_call_running(store: Store, agent_key: str, call_id: str) -> bool:
    """An empty id stands for any of the agent's calls."""
    return any(call_id in (call.id, "") for call in running_calls(store, agent_key))


def was_killed(store: Store, key: str) -> bool:
    """Whether an agent's process is known to be dead, even if nobody has reaped it yet."""
    agent = registry.get(store, key)
    return agent is not None and _Observer(store, time.time()).is_alive(agent) is False


def is_idle_here(store: Store, key: str) -> bool:
    """Whether an agent waits for a prompt, in a process that this one can see."""
    observer, agent = _Observer(store, time.time()), registry.get(store, key)
    return bool(agent and observer.is_alive(agent) and observer.current(agent).status == "idle")


def reap(store: Store, roster: Roster, now: float) -> None:
    """Store what has changed with no event. A mistake lasts until that agent's next one."""
    from agentstate.git.checkout import current_branch

    stored, observer = registry.select(store, _LOCAL), _Observer(store, now)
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
            calls.end_abandoned(store)
    follow_renames(store)


def follow_renames(store: Store) -> None:
    for key, path, title in store.rows(
        "SELECT key, session_file, title FROM conversations"
        f" WHERE {_LOCAL} AND agent_id IS NULL AND session_file NOT NULL"
    ):
        if (latest := session_file.read(path, key).title) not in (None, title):
            from agentstate.agents import handles

            with store.write():
                if agent := registry.get(store, key):
                    handles.follow_title(store, agent, latest)


def _has_left_team(agent: Agent, roster: Roster) -> bool:
    """An in-process teammate's exit shows only in its team's file."""
    if not (agent.kind == "teammate" and agent.agent_id and agent.team):
        return False
    team = roster.team(agent.team)
    return bool(team and team.members and all(each.name != agent.name for each in team.members))


class _Observer:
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
        hint = self._hint(agent.session_id)
        if hint.status == "idle" and self._was_interrupted(agent, hint):
            if agent.agent_id:
                return presence.with_status(agent, "stopped", hint.since)
            agent = presence.with_status(agent, "idle", hint.since)
            return agent.replace(needs=hint.needs, needs_since=hint.needs and hint.since)
        if agent.needs in ("permission", "question") and self._was_answered(agent, hint):
            return agent.replace(needs=None, needs_since=None)
        if hint.needs and self._is_unreported(agent, hint):
            agent = presence.with_status(agent, "working", hint.since)
            return agent.replace(needs=hint.needs, needs_since=hint.since)
        return agent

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

    def _hint(self, session_id: str) -> Hint:
        if session_id not in self._hints:
            self._hints[session_id] = session_file.read(self._trace(session_id)[3], session_id)
        return self._hints[session_id]

    def _was_interrupted(self, agent: Agent, hint: Hint) -> bool:
        """Esc ends a session's turn, and with it the subagents that the turn was waiting for."""
        if agent.status != "working" or hint.since <= agent.status_since:
            return False
        if agent.agent_id is None:
            return True
        return agent.kind == "subagent" and any(
            call.tool == "Agent" and call.started_at <= agent.running_since
            for call in calls.in_progress(self._store, agent.session_id)
        )

    def _was_answered(self, agent: Agent, hint: Hint) -> bool:
        """The answer can come before the prompt's hook has run, but not before the call's has."""
        starts = [c.started_at for c in calls.in_progress(self._store, agent.key) if c.at_prompt]
        asked_at = min([agent.needs_since or 0.0, *starts])
        return hint.status in ("busy", "idle") and hint.since > asked_at

    def _is_unreported(self, agent: Agent, hint: Hint) -> bool:
        """Whether the session is at a prompt of which no hook has told, as after an old install."""
        if agent.agent_id or not agent.status_since < hint.since < self._now - _HOOK_DELAY:
            return False
        query = "SELECT 1 FROM conversations WHERE session_id = ? AND needs NOT NULL"
        return not self._store.value(query, agent.session_id)
