"""The handler that does a daemon's chores whenever a session starts or ends."""

from agentstate import events
from agentstate.base.errors import StoreBusyError
from agentstate.hook import upkeep
from agentstate.hook.context import Hook


def do_chores(hook: Hook) -> None:
    try:
        upkeep.notice_silent_changes(hook.store, hook.settings, hook.roster, hook.now)
        if hook.event.name == events.SESSION_END:
            upkeep.prune(hook.store, hook.settings, hook.now)
    except StoreBusyError:
        pass  # Whoever passes next does them.
