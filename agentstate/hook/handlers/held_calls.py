"""Calls that a hold covers but cannot stop, because they had already passed the guards."""

from agentstate import clients
from agentstate.agents import liveness, registry
from agentstate.agents.calls import Call
from agentstate.events import Agent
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
    """Those on this machine that one broadcast's holds cover."""
    if not store.value("SELECT holds NOT NULL FROM broadcasts WHERE id = ?", broadcast_id):
        return []
    made = ((registry.get(store, call.agent), call) for call in liveness.running_calls(store))
    return [
        (agent, call)
        for agent, call in made
        if agent and broadcast_id in _holders(store, settings, agent, call, now)
    ]


def log_ended(run: HookContext) -> None:
    agent, results = run.caller, run.event.payload.get("tool_calls")
    refused = {
        result.get("tool_use_id")
        for result in (results if isinstance(results, tuple) else ())
        if hasattr(result, "get") and str(result.get("tool_response")).startswith(_REFUSAL)
    }
    handle = agent.handle or agent.session_handle
    for call in (call for call in run.ended_calls if call.id not in refused):
        for broadcast_id in _holders(run.store, run.settings, agent, call, run.now):
            summary = f"{call.summary or call.tool} ran under the hold of {broadcast_id}"
            history.note(run.store, "ran", run.now, agent.key, handle, summary)


def _holders(store: Store, settings: Settings, agent: Agent, call: Call, now: float) -> list[str]:
    # A record has one list of paths. The client knows whether this tool only reads them.
    probe = clients.load(agent.client).tool_call(call.tool, {"file_path": "file"}, None, call.cwd)
    writes = () if probe.reads else call.paths
    made = probe.replace(command=call.command or None, writes=writes, reads=())
    return held_by(store, settings, agent, made, call.cwd, now)
