"""The handlers that hold a lock for the length of a call that a `[[locks]]` rule names."""

from __future__ import annotations

from agentstate import config, events
from agentstate.base.errors import StoreError
from agentstate.hook import recording
from agentstate.hook.context import Contribution
from agentstate.workspace import locks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.hook.context import HookContext


def admit(run: HookContext) -> Contribution | None:
    """Take the locks that the call needs, or deny it."""
    from agentstate.guards import locks as guard

    context = run.judged[-1]
    files = config.files(run.settings, run.caller.project)
    if faults := [fault for file in files for fault in file.faults.get("locks", ())]:
        run.contributions.append(Contribution(warning=f"agentstate: {faults[0]}"))
    if not (wanted := guard.needed(context)):
        return None
    try:
        if recording.backlog(run.settings.home):
            from agentstate.hook import upkeep

            upkeep.catch_up(run.store, 1.0)  # A lock counts only while its call is on record.
        obstacle = locks.take_for_call(run.store, list(wanted), run.caller, context.call, run.now)
    except StoreError as error:
        return Contribution((guard.unknown(error, wanted),))
    return Contribution((guard.taken(obstacle, context, wanted),)) if obstacle else None


def record(run: HookContext) -> None:
    """Follow calls into the background, and free the locks of whatever has ended."""
    event, ending = run.event, []
    for request in locks.requests(run.store):
        if request.task_id:
            if _ends_task(run, request):
                ending.append(request)
        elif task_id := event.started_tasks.get(request.call_id or ""):
            locks.save(run.store, request.replace(task_id=task_id))
    locks.sweep(run.store, run.now, ending)


def _ends_task(run: HookContext, request: locks.Lock) -> bool:
    event = run.event
    if request.task_id in event.ended_tasks:
        return True
    if event.name != events.STOP or event.background is None or run.now < request.since:
        return False
    from agentstate.agents import registry

    holder = registry.get(run.store, request.agent or "")
    is_same_session = holder is not None and holder.session_id == event.session_id
    return is_same_session and request.task_id not in event.background
