"""How much each event may inject, and what it asks of delivery."""

from __future__ import annotations

from agentstate import events
from agentstate.base.hints import TYPE_CHECKING
from agentstate.base.text import Budget
from agentstate.events import Agent, Client
from agentstate.settings import Settings

if TYPE_CHECKING:
    from agentstate.delivery.reserve import Request


START_BUDGET = 8192
MID_TURN_BUDGET = 4096


def budget_of(event: str, settings: Settings, client: Client) -> Budget:
    """The budget for everything that one event injects."""
    limits = {events.PROMPT: settings.prompt_budget, events.PRE_TOOL: settings.pretool_budget}
    limit = limits.get(event, START_BUDGET if event in events.STARTS else MID_TURN_BUDGET)
    return Budget(min(limit or client.CAP.bytes, client.CAP.bytes), client.CAP.units)


def repeats_before_tools(settings: Settings, client: Client) -> bool:
    return settings.critical_on_pretool and client.HEARS_BEFORE_TOOL


def request_for(agent: Agent, event: str, budget: Budget, settings: Settings) -> Request:
    from agentstate.delivery.reserve import Request

    return Request(
        agent.key,
        event,
        budget,
        feed_allowance=settings.feed_allowance,
        reminder_interval=settings.reminder_interval if event == events.PROMPT else None,
        least_severity=settings.pretool_min_severity if event == events.PRE_TOOL else None,
        is_reminded=agent.agent_id is None or settings.critical_on_pretool,
    )
