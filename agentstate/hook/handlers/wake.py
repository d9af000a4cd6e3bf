"""The handler that lets `broadcast --wake` reach an idle session."""

from agentstate import events
from agentstate.agents import liveness, registry
from agentstate.broadcasts import wake
from agentstate.hook.context import Contribution, Hook


def tend_wake_file(hook: Hook) -> Contribution | None:
    event, home = hook.event, hook.settings.home
    if event.name == events.SESSION_END:
        # After /clear the client still watches it, and would report that before the new session.
        if event.source != "clear":
            wake.remove_file(home, event.session_id)
    elif event.name == events.FILE_CHANGED:
        is_ours = event.changed_file == wake.file_of(home, event.session_id)
        enabled = hook.settings.broadcasts_enabled and hook.can_wake
        if is_ours and enabled:
            is_idle = liveness.current(hook.store, hook.caller).status == "idle"
            text = wake.answer(hook.store, event.session_id, hook.now, is_idle=is_idle)
            return Contribution(wake=text)
    elif hook.roster.can_be_woken:
        if event.source == "clear" and (cleared := registry.predecessor(hook.store, hook.caller)):
            wake.remove_file(home, cleared.session_id)
        # Any `cd` clears the watch, so it is set again each time.
        return Contribution(watch_paths=(wake.create_file(home, event.session_id),))
    return None


def leave_command(hook: Hook) -> None:
    """At the end of a turn: let publishers wake the session, and do so for any that came first."""
    key = hook.caller.key
    if not (hook.settings.broadcasts_enabled and (command := hook.roster.wake_command(key))):
        return
    terminals = hook.roster.terminals(hook.event.agent_cwd or hook.event.cwd)
    if terminals == []:  # Nobody would see it work.
        wake.remove_file(hook.settings.home, key)
    else:
        wake.keep_command(hook.settings.home, key, command, terminals or ())
        wake.run_command(hook.store, key, command)
