"""Calls that a hold covers but cannot stop, because they had already passed the guards."""

from agentstate import clients
from agentstate.agents import liveness, registry
from agentstate.agents.calls import Call
from agentstate.broadcasts import holds
from agentstate.events import Agent, ToolCall
from agentstate.guards.holds import held_by
from agentstate.hook.context import HookContext
from agentstate.settings import Settings
from agentstate.store import history
from agentstate.store.connection import Store

_REFUSAL = "The user doesn't want to proceed"
"""How a batch reports a call that the person turned down."""


def in_progress(
    store: Store, settings: Settings, broadcast_id: str, now: float
) -> list[tuple[Agent, Call]]:
    """Those on this machine that one broadcast's holds cover, or may."""
    query = f"SELECT {holds.SINCE} FROM broadcasts WHERE id = ? AND holds NOT NULL"
    if (since := store.value(query, broadcast_id)) is None:
        return []

    def is_held(agent: Agent, call: Call) -> bool:
        if broadcast_id in _holders(store, settings, agent, call, now):
            return True
        kinds = _unrecorded(agent, call) if call.started_at < since else ()
        rules = holds.in_force(store, settings, agent, lambda: agent, now) if kinds else []
        return any(id == broadcast_id and holds.split(rule)[0] in kinds for id, rule in rules)

    running = (*liveness.running_calls(store), *liveness.background_calls(store))
    made = ((registry.get(store, call.agent), call) for call in running)
    return [(agent, call) for agent, call in made if agent and is_held(agent, call)]


def log_ended(run: HookContext) -> None:
    agent, results = run.caller, run.event.payload.get("tool_calls")
    refused = {
        result.get("tool_use_id")
        for result in (results if isinstance(results, tuple) else ())
        if hasattr(result, "get") and str(result.get("tool_response")).startswith(_REFUSAL)
    }
    handle = agent.handle or agent.session_handle
    for call in (call for call in run.finished_calls if call.id not in refused):
        for broadcast_id in _holders(run.store, run.settings, agent, call, run.now):
            summary = f"{call.summary or call.tool} ran under the hold of {broadcast_id}"
            history.note(run.store, "ran", run.now, agent.key, handle, summary)


def _holders(store: Store, settings: Settings, agent: Agent, call: Call, now: float) -> list[str]:
    probe = _probe(agent, call)
    writes = () if probe.reads else call.paths
    made = probe.replace(command=call.command or None, writes=writes, reads=())
    return held_by(store, settings, agent, made, call.cwd, now)


def _unrecorded(agent: Agent, call: Call) -> tuple[str, ...]:
    """The kinds of hold that cannot be ruled out, since the call's text is not all on record."""
    if (call.command or call.paths) and not call.partial:
        return ()
    probe = _probe(agent, call)
    if probe.command:
        return ("command", "path")
    return ("path",) if probe.writes or call.tool in ("Edit", "Write") else ()


def _probe(agent: Agent, call: Call) -> ToolCall:
    """A record does not say whether its tool runs, writes or only reads. The client knows."""
    sample = {"file_path": "file", "filePath": "file", "command": "true"}
    return clients.load(agent.client).tool_call(call.tool, sample, None, call.cwd)
