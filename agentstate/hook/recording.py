"""Recording what an event says, in one transaction: now or, if the lock is taken, later."""

from __future__ import annotations

import os

from agentstate import events
from agentstate.agents import caller
from agentstate.base.errors import StoreBusyError, StoreError
from agentstate.hook.handlers import presence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.hook.context import HookContext
    from agentstate.hook.pipeline import Handler

DEFERRED = "deferred"
"""The directory in the home where events wait for the write lock."""
_CALL_PATIENCE, _PATIENCE = 0.1, 1.0
"""Seconds to wait for the lock: round a tool call, which there are many of, and otherwise."""


def record(run: HookContext, recorders: Sequence[Handler]) -> None:
    """Set the event's caller, too. Rules need one even when the database fails."""
    presence.plan_notice(run)
    is_call = run.event.tool is not None or run.event.name == events.TOOL_BATCH
    try:
        if backlog(run.settings.home):
            from agentstate.hook import deferred

            if not deferred.replay(run.store, recorders, _CALL_PATIENCE if is_call else _PATIENCE):
                raise StoreBusyError("earlier events have yet to be applied")
        with run.store.batch(_CALL_PATIENCE if is_call else _PATIENCE):
            apply(run, recorders)
    except StoreBusyError:
        from agentstate.hook import deferred

        deferred.keep(run)
        run.is_deferred = True
        know_caller(run)
    except Exception as error:  # noqa: BLE001
        run.report("identity", error)
        know_caller(run)


def apply(run: HookContext, recorders: Sequence[Handler]) -> None:
    """The caller holds the transaction, which a failure of the database must undo whole."""
    presence.meet_caller(run)
    for handler in recorders if run.is_recipient else ():
        try:
            handler.call(run)
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001
            run.report(handler.name, error)


def backlog(home: str) -> list[str]:
    """The names of the events that are waiting, oldest first."""
    try:
        return sorted(name for name in os.listdir(os.path.join(home, DEFERRED)) if "." not in name)
    except OSError:
        return []


def know_caller(run: HookContext) -> None:
    """Work out the caller with no write. One that is not stored can be sent nothing yet."""
    from agentstate.agents import registry

    event, store = run.event, None
    try:
        known, store = registry.get(run.store, event.agent_id or event.session_id), run.store
    except StoreError:
        known = None
    evidence = event
    if store and known is None and event.tool and not event.agent_id:
        from agentstate.hook import deferred

        # The holds on its terminal bind a session whose start after /clear is still waiting.
        evidence = event.replace(source=deferred.how_started(run.settings.home, event.session_id))
    run.event = event.replace(caller=caller.identify(store, evidence, known, run.roster))
    run.is_recipient, run.is_new, run.has_changed = known is not None, False, False
