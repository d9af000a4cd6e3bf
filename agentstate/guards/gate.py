"""Calls that a hold covers but cannot stop, because they had already passed the guards."""

from agentstate.agents import registry
from agentstate.base.lazy import load
from agentstate.base.masking import MASK, mask
from agentstate.broadcasts import holds
from agentstate.calls import observing
from agentstate.calls.table import Call
from agentstate.events import Agent, ToolCall
from agentstate.guards.context import CallContext
from agentstate.guards.holds import held_by
from agentstate.settings import Settings
from agentstate.store.connection import Store


def held_calls(
    store: Store, settings: Settings, broadcast_id: str, now: float
) -> list[tuple[Agent, Call]]:
    """The calls and agents' processes here that one broadcast's holds cover, or may."""
    query = f"SELECT {holds.SINCE} FROM broadcasts WHERE id = ? AND holds NOT NULL"
    if (since := store.value(query, broadcast_id)) is None:
        return []

    def is_held(agent: Agent, call: Call) -> bool:
        return broadcast_id in holds_on(store, settings, agent, call, now)

    def may_be_held(agent: Agent, call: Call) -> bool:
        if is_held(agent, call):
            return True
        if call.started_at >= since or not (call.partial or MASK in call.command):
            return False
        rules = holds.in_force(store, settings, agent, now)
        context = CallContext(_as_made(call), agent, call.cwd, settings, now, store)
        return any(id == broadcast_id and _may_hide(call, rule, context) for id, rule in rules)

    made = ((registry.get(store, call.agent), call) for call in observing.in_progress(store))
    found = [(agent, call) for agent, call in made if agent and may_be_held(agent, call)]
    # Processes are read last, since a call that has ended meanwhile may have left one.
    find = load("agentstate.guards.held_processes:find")
    return [*found, *find(store, is_held, {call.number for _, call in found})]


def unguarded(store: Store, settings: Settings, broadcast_id: str, now: float) -> list[Agent]:
    """The sessions here that one broadcast's holds are meant for, and cannot stop."""

    def is_bound(agent: Agent) -> bool:
        rules = holds.in_force(store, settings, agent, now)
        return any(id == broadcast_id for id, _ in rules)

    return [
        session
        for session in registry.select(store, f"unguarded AND {registry.RUNNING}")
        if any(map(is_bound, (session, *registry.in_session(store, session.key))))
    ]


def holds_on(store: Store, settings: Settings, agent: Agent, call: Call, now: float) -> list[str]:
    """The ids of the broadcasts whose holds cover what is on record of a call."""
    return held_by(store, settings, agent, _as_made(call), call.cwd, now)


def _may_hide(call: Call, rule: str, context: CallContext) -> bool:
    """Whether what the record leaves out may be the very thing that a hold names."""
    kind, pattern = holds.split(rule)
    if call.partial:
        return kind == "path" or (kind == "command" and call.is_shell)
    return kind == "command" and any(context.starting_with(mask(pattern)))


def _as_made(call: Call) -> ToolCall:
    shell = "powershell" if call.tool == "PowerShell" else "sh"
    return ToolCall(call.tool, command=call.command or None, writes=call.writes, shell=shell)
