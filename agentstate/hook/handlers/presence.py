"""The handler that works out who is calling, and what it is doing."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import caller, calls, registry
from agentstate.base.errors import StoreBusyError, StoreError
from agentstate.clients import fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.agents.calls import Call
    from agentstate.hook.context import HookContext

_BETWEEN_CALLS = (
    events.SESSION_START,
    events.SUBAGENT_START,
    events.TOOL_BATCH,
    events.TEAMMATE_IDLE,
)
_AFTER_CALLS = (events.POST_TOOL, events.TOOL_FAILURE, events.TOOL_BATCH)
_NEW_TURN_SECONDS = 2.0
_PATIENCE = 0.1


def meet_caller(run: HookContext) -> None:
    """Set the event's caller, and store what has changed about it."""
    store, event, roster = run.store, caller.in_its_session(run.store, run.event), run.roster
    with_task = run.settings.records_activity
    known = registry.get(store, event.agent_id or event.session_id)
    agent = caller.identify(store, event, known, roster, with_task=with_task)
    run.event = event.replace(caller=agent)
    if known is None:
        from agentstate.agents import newcomers

        if not newcomers.is_recipient(store, event, roster):
            return
    run.is_recipient = known is not None
    if caller.is_news(store, event, known, agent, run.now):
        from agentstate.agents import presence

        with store.write():
            if (latest := registry.get(store, agent.key)) != known:
                known = latest
                agent = caller.identify(store, event, known, roster, with_task=with_task)
            agent = presence.record(store, event, known, agent, roster, run.now)
        run.event = event.replace(caller=agent)
        run.is_recipient = run.has_changed = True
        run.is_new = known is None
    ended = _track_calls(run)
    is_whole = with_task and not any(call.partial for call in ended)
    run.ended_calls = tuple(ended if is_whole else _with_commands(run, ended))
    run.finished_calls = tuple(_follow_tasks(run, ended))


def _follow_tasks(run: HookContext, ended: list[Call]) -> list[Call]:
    """Returns the calls that have now run to their end, in the foreground or the background."""
    store, event = run.store, run.event
    moved = [call for call in ended if call.command and call.id in event.started_tasks]
    for call in moved:
        calls.move_to_background(store, event.session_id, event.started_tasks[call.id], call)
    returned = run.ended_calls if event.name in _AFTER_CALLS else ()
    over = [call for call in returned if all(call.id != each.id for each in moved)]
    return over + calls.end_tasks(store, event)


def _track_calls(run: HookContext) -> list[Call]:
    """Record the call that an event begins. Returns those that it ends."""
    store, event, with_text = run.store, run.event, run.settings.records_activity
    if event.name == events.PRE_TOOL and event.tool:
        calls.begin(store, event, run.now, with_text=with_text)
        run.after_reply.append(lambda: _end_if_refused(run))
    if event.needs in ("permission", "question"):
        calls.mark_prompt(store, event, run.now, with_text=with_text)
    elif event.name in (events.POST_TOOL, events.TOOL_FAILURE):
        ended = calls.end_one(store, event)
        return [] if event.never_ran else ended
    elif event.name in caller.STOPS or event.source == "clear":
        return calls.end_abandoned(store, event.session_id)
    elif event.name in _BETWEEN_CALLS:
        return calls.end_all(store, run.caller.key)
    elif event.name == events.PROMPT and calls.in_progress(store, run.caller.key):
        return [] if run.roster.reports_every_end() else _after_prompt(run)
    return []


def _with_commands(run: HookContext, ended: list[Call]) -> list[Call]:
    """What was kept off the disk is in the event that ends the call."""
    event, read = run.event, run.client.tool_call
    batch = (
        read(
            fields.word(each, "tool_name") or "", fields.mapping(each, "tool_input"), id, event.cwd
        )
        for each in fields.objects(event.payload, "tool_calls")
        if (id := fields.word(each, "tool_use_id"))
    )
    commands = {calls.id_of(call): call.command for call in (event.tool, *batch) if call}
    return [call.replace(command=commands.get(call.id) or call.command) for call in ended]


def _after_prompt(run: HookContext) -> list[Call]:
    """A prompt may follow Esc, which ended a call in silence, or be typed while that call runs."""
    from agentstate.agents import session_file

    hint = session_file.read(run.roster.session_file(run.event), run.event.session_id)
    is_new_turn = run.event.prompt and run.now - hint.since < _NEW_TURN_SECONDS
    if is_new_turn or hint.status == "idle" or run.client.MID_TURN != events.TOOL_BATCH:
        return calls.end_all(run.store, run.caller.key)
    if not hint.status:  # It may still run, and hold a lock. The next batch settles that.
        calls.hide(run.store, run.caller.key)
    return []


def _end_if_refused(run: HookContext) -> None:
    """Only some clients report the end of a call that never ran."""
    is_asked = any(finding.ask for finding in run.findings)
    if run.is_denied or (is_asked and not run.client.CAN_ASK):
        try:
            with run.store.batch(_PATIENCE):
                calls.end_one(run.store, run.event)
        except StoreBusyError:
            pass  # It ends with its batch or its turn.


def plan_notice(run: HookContext) -> None:
    """Have the notify command run after the reply, if the caller is starting to need a person.

    Call it before the event is recorded. It writes nothing, so a lock that is taken delays nobody.
    """
    if run.event.needs and _is_new_need(run):
        run.after_reply.append(lambda: _notify(run))


def _is_new_need(run: HookContext) -> bool:
    event = run.event
    try:
        known = registry.get(run.store, event.agent_id or event.session_id)
        if known is None or known.needs != event.needs:
            return True
        # The session file may have shown this prompt before its hook ran, which told nobody.
        has_prompt = any(call.at_prompt for call in calls.in_progress(run.store, known.key))
    except StoreError:
        return True
    return known.needs != "error" and event.tool is not None and not has_prompt


def _notify(run: HookContext) -> None:
    from agentstate.agents import tree
    from agentstate.extensions import notify
    from agentstate.hook.handlers.extensions import PROBING

    if not run.caller.needs or run.settings.environ.get(PROBING):
        return
    stored = registry.get(run.store, run.caller.key)
    agent = stored if stored and stored.needs else run.caller.replace(needs_since=run.now)
    message = f"{registry.label(agent)}: {tree.state(agent)}"
    if activity := tree.activity(agent):
        message += f" ({activity})"
    notify.send(run.settings, {"event": "waiting", "message": message, **tree.as_json(agent)})
