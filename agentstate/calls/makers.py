"""Which agent is behind a command or an MCP call. Either can learn its session, but no more."""

from agentstate.agents import registry
from agentstate.base.masking import mask
from agentstate.base.text import encodable
from agentstate.calls import table
from agentstate.events import Agent
from agentstate.store.connection import Store

_ATTRIBUTION_SECONDS = 900.0
_RUNS_OURS = (
    "ended_at IS NULL AND task IS NULL AND session_id = ? AND started_at > ?"
    " AND instr(command, 'agentstate')"
)


def by_id(store: Store, tool_use_id: str) -> Agent | None:
    """The agent behind an MCP call, which carries its id."""
    calls = table.select(store, "ended_at IS NULL AND id = ?", tool_use_id)
    return registry.get(store, calls[-1].agent) if calls else None


def suspects(store: Store, session_id: str, argument: str, now: float) -> list[str]:
    """The keys of the agents that may be running an agentstate command with this argument."""
    scope = (session_id, now - _ATTRIBUTION_SECONDS)
    calls = table.select(store, _RUNS_OURS, *scope)
    argument = encodable(mask(argument))
    if quoting := [call for call in calls if argument and argument in call.command]:
        unused = table.select(store, f"{_RUNS_OURS} AND NOT attributed", *scope)
        calls = [call for call in quoting if call in unused] or quoting
    if len(calls) == 1:
        table.mark_attributed(store, calls[0])
    return sorted({call.agent for call in calls})
