"""The handler that works out who is calling, and what it is doing."""

from __future__ import annotations

from agentstate.agents import caller, calls, presence, registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.hook.context import HookContext


def meet_caller(run: HookContext) -> None:
    """Set the event's caller, and store what has changed about it."""
    store, event, roster = run.store, run.event, run.roster
    known = registry.get(store, event.agent_id or event.session_id)
    agent = caller.identify(store, event, known, roster)
    run.event = event.replace(caller=agent)
    if known is None and not caller.is_recipient(store, event, roster):
        return
    run.is_recipient = known is not None
    if presence.is_news(store, event, known, agent, run.now):
        with store.write():
            if (latest := registry.get(store, agent.key)) != known:
                known, agent = latest, caller.identify(store, event, latest, roster)
            agent = presence.record(store, event, known, agent, roster, run.now)
        run.event = event.replace(caller=agent)
        run.is_recipient = run.has_changed = True
        run.is_new = known is None
    calls.track(store, event, agent, run.client.MID_TURN, run.now)
