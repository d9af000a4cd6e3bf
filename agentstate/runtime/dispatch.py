"""Passing an event through the handlers, and adding up what they say."""

from __future__ import annotations

from agentstate import events
from agentstate.base.errors import StoreError
from agentstate.base.record import freeze
from agentstate.events import Reply
from agentstate.identity import caller, calls, conversations, presence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.runtime.registry import Handler, Registry
    from agentstate.runtime.run import Result, Run


def dispatch(run: Run, registry: Registry) -> Reply:
    """The reply to print. Call `finish` once it has been flushed."""
    _meet_caller(run)
    for handler in registry.handlers:
        call_handler(run, handler)
    if not run.results:
        return Reply(run.messages, watch_paths=run.watch_paths, wake=run.wake)
    from agentstate.runtime.composing import compose

    return compose(run)


def finish(run: Run) -> None:
    """Do the work that must wait until the client has the reply."""
    for action in run.after_reply:
        try:
            action()
        except Exception as error:  # noqa: BLE001 - the reply is out, and the rest must still run.
            run.report("after the reply", error)
    run.home.bound_wal()


def call_handler(run: Run, handler: Handler) -> None:
    """The boundary round a handler: whatever it raises harms neither the others nor the reply."""
    try:
        result = handler.call(run) if handler.applies(run) else None
        if result is not None:
            _accept(run, result)
    except (Exception, SystemExit) as error:  # noqa: BLE001
        run.report(handler.name, error)
        if handler.guards and run.event.name == events.PRE_TOOL:
            from agentstate.runtime.composing import crashed

            run.results.append(crashed(handler.name, error))


def _accept(run: Run, result: Result) -> None:
    if result.updated_input is not None and run.event.name == events.PRE_TOOL and run.calls:
        made = run.calls[0]
        run.calls = (made, run.client.tool_call(made.name, freeze(result.updated_input), made.id))
    run.results.append(result)


def _meet_caller(run: Run) -> None:
    """Set the event's caller. Rules need one even when the database fails."""
    try:
        _record_caller(run)
    except Exception as error:  # noqa: BLE001
        run.report("identity", error)
        run.is_recipient &= isinstance(error, StoreError)
        if run.event.caller is None:
            run.event = run.event.replace(caller=caller.identify(None, run.event, None, run.roster))


def _record_caller(run: Run) -> None:
    store, event, roster = run.store, run.event, run.roster
    known = conversations.get(store, event.agent_id or event.session_id)
    agent = caller.identify(store, event, known, roster)
    run.event = event.replace(caller=agent)
    if known is None and not caller.is_recipient(store, event, roster):
        return
    run.is_recipient = known is not None
    if presence.is_news(store, event, known, agent, run.now):
        with store.write():
            if (latest := conversations.get(store, agent.key)) != known:
                known, agent = latest, caller.identify(store, event, latest, roster)
            agent = presence.record(store, event, known, agent, roster, run.now)
        run.event = event.replace(caller=agent)
        run.is_recipient = run.has_changed = True
        run.is_new = known is None
    calls.track(store, event, agent, run.client.MID_TURN, run.now)
