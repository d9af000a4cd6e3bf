"""The handlers, the order that they run in, and the loop that runs them."""

from __future__ import annotations

from agentstate import config, events
from agentstate.agents import caller, calls, presence, registry
from agentstate.base.errors import StoreError
from agentstate.base.record import Record
from agentstate.events import Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agentstate.hook.context import Contribution, HookContext

# Rewrites come before the guards that judge them, and delivery fills the budget that is left.
RECORD, PREPARE, EXTEND, GUARD, DELIVER = range(5)


class Handler(Record):
    name: str
    stage: int
    call: Callable[[HookContext], Contribution | None]
    guards: bool = False
    """If it crashes, the call that it was judging is put to the user."""


def answer(run: HookContext, handlers: tuple[Handler, ...]) -> Reply:
    _meet_caller(run)
    for handler in handlers:
        run.attempt(handler)
    if not run.contributions:
        return Reply(run.messages, watch_paths=run.watch_paths, wake=run.wake)
    from agentstate.hook.reply import compose

    return compose(run)


def _meet_caller(run: HookContext) -> None:
    """Set the event's caller. Rules need one even when the database fails."""
    try:
        _record_caller(run)
    except Exception as error:  # noqa: BLE001
        run.report("identity", error)
        run.is_recipient &= isinstance(error, StoreError)
        if run.event.caller is None:
            run.event = run.event.replace(caller=caller.identify(None, run.event, None, run.roster))


def _record_caller(run: HookContext) -> None:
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


# Each of these imports its module only for an event that needs it.

_STARTS = (events.SESSION_START, events.SUBAGENT_START)
_SESSION_EDGES = (events.SESSION_START, events.SESSION_END)


def _feed(run: HookContext) -> None:
    if run.event.name in (*_STARTS, events.PROMPT, run.client.MID_TURN):
        from agentstate.hook.handlers import feed

        if run.is_recipient:
            run.attempt(Handler("feed", PREPARE, feed.refresh))
        if run.event.name in _STARTS:
            run.attempt(Handler("manifesto", PREPARE, feed.manifesto))


def _extensions(run: HookContext) -> None:
    if config.has_handlers(run.settings, run.caller.project):
        from agentstate.hook.handlers import extensions

        extensions.run_declared(run)


def _guards(run: HookContext) -> Contribution | None:
    if run.event.name != events.PRE_TOOL:
        return None
    from agentstate.hook.handlers import guards

    return guards.judge(run)


def _delivery(run: HookContext) -> None:
    is_quiet = run.event.name in (events.PRE_TOOL, events.POST_TOOL) and not (
        run.has_changed or run.settings.critical_on_pretool or run.event.name == run.client.MID_TURN
    )
    if run.is_recipient and not is_quiet:
        from agentstate.hook.handlers import delivery

        delivery.deliver(run)


def _wake(run: HookContext) -> None:
    if run.event.name in (*_SESSION_EDGES, events.CWD_CHANGED, events.FILE_CHANGED):
        from agentstate.hook.handlers import wake

        wake.tend_wake_file(run)


def _upkeep(run: HookContext) -> None:
    if run.event.name in _SESSION_EDGES:
        from agentstate.hook import upkeep

        upkeep.schedule(run)


BUILT_IN: tuple[Handler, ...] = (
    Handler("feed", PREPARE, _feed),
    Handler("extensions", EXTEND, _extensions, guards=True),
    Handler("guards", GUARD, _guards, guards=True),
    Handler("delivery", DELIVER, _delivery),
    Handler("wake", DELIVER, _wake),
    Handler("upkeep", DELIVER, _upkeep),
)
JUDGING = tuple(handler for handler in BUILT_IN if handler.guards)
"""All that a verdict depends on."""
