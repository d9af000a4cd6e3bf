"""The handlers, the order that they run in, and the loop that runs them."""

from __future__ import annotations

from agentstate import config, events
from agentstate.base.record import Record
from agentstate.events import Reply
from agentstate.hook import recording

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agentstate.hook.context import Contribution, HookContext

# Rewrites come before the guards that judge them, and delivery fills the budget that is left.
RECORD, PREPARE, EXTEND, GUARD, ADMIT, DELIVER = range(6)


class Handler(Record):
    name: str
    stage: int
    call: Callable[[HookContext], Contribution | None]
    guards: bool = False
    """If it crashes, the call that it was judging is put to the user."""


def answer(run: HookContext, handlers: tuple[Handler, ...]) -> Reply:
    recording.record(run, RECORDERS)
    for handler in handlers:
        run.attempt(handler)
    if not run.contributions:
        return Reply(run.messages, watch_paths=run.watch_paths, wake=run.wake)
    from agentstate.hook.reply import compose

    return compose(run)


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


def _may_have_mail(run: HookContext) -> bool:
    is_quiet = run.event.tool is not None and not (
        run.has_changed or run.settings.critical_on_pretool or run.event.name == run.client.MID_TURN
    )
    return run.is_recipient and not is_quiet


def _addressing(run: HookContext) -> None:
    if _may_have_mail(run):
        from agentstate.hook.handlers import delivery

        delivery.record(run)


def _delivery(run: HookContext) -> None:
    if _may_have_mail(run):
        from agentstate.hook.handlers import delivery

        delivery.deliver(run)


def _health(run: HookContext) -> Contribution | None:
    if not (
        run.event.name in (events.SESSION_START, events.PROMPT)
        or (run.is_new and not run.event.agent_id)
    ):
        return None
    from agentstate.hook.handlers import health

    return health.warn(run)


def _wake(run: HookContext) -> None:
    if run.event.name in (*_SESSION_EDGES, events.CWD_CHANGED, events.FILE_CHANGED):
        from agentstate.hook.handlers import wake

        wake.tend_wake_file(run)


def _upkeep(run: HookContext) -> None:
    if run.event.name in _SESSION_EDGES:
        from agentstate.hook import upkeep

        upkeep.schedule(run)


RECORDERS = (Handler("addressing", RECORD, _addressing),)
"""What an event changes in the database. These run in one transaction, which may come late."""
BUILT_IN: tuple[Handler, ...] = (
    Handler("health", PREPARE, _health),
    Handler("feed", PREPARE, _feed),
    Handler("extensions", EXTEND, _extensions, guards=True),
    Handler("guards", GUARD, _guards, guards=True),
    Handler("delivery", DELIVER, _delivery),
    Handler("wake", DELIVER, _wake),
    Handler("upkeep", DELIVER, _upkeep),
)
JUDGING = tuple(handler for handler in BUILT_IN if handler.guards)
"""All that a verdict depends on."""
