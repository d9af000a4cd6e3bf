"""The handler that lets `broadcast --wake` reach an idle session."""

from agentstate import events
from agentstate.agents import registry
from agentstate.broadcasts import wake
from agentstate.hook.context import HookContext


def tend_wake_file(run: HookContext) -> None:
    event, home = run.event, run.settings.home
    if event.name == events.SESSION_END:
        # After /clear the client still watches it, and would report that before the new session.
        if event.source != "clear":
            wake.remove_file(home, event.session_id)
    elif event.name == events.FILE_CHANGED:
        is_ours = event.payload.get("file_path") == wake.file_of(home, event.session_id)
        enabled = run.settings.broadcasts_enabled and run.can_wake
        if is_ours and enabled:
            from agentstate.agents import liveness

            is_idle = liveness.current(run.store, run.caller).status == "idle"
            run.wake = wake.answer(run.store, event.session_id, run.now, is_idle=is_idle)
    elif run.roster.can_be_woken():
        # Any `cd` clears the watch, so it is set again each time.
        run.watch_paths = (wake.create_file(home, event.session_id),)
        if event.source == "clear" and (cleared := registry.predecessor(run.store, run.caller)):
            wake.remove_file(home, cleared.session_id)


def leave_command(run: HookContext, command: tuple[str, ...]) -> None:
    """At the end of a turn: let publishers wake the session, and do so for any that came first."""
    if run.is_recipient and run.settings.broadcasts_enabled:
        wake.keep_command(run.settings.home, run.caller.key, command)
        run.after_reply.append(lambda: wake.run_command(run.store, run.caller.key, command))
