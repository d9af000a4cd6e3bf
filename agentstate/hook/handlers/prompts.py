"""The handler that waits beside a prompt, so that the person can answer it from elsewhere.

The client shows its own dialog meanwhile, and takes whichever answer comes first. It does not say
when the terminal has won, so this watches the call until that has moved on.
"""

import signal
import socket
import threading
from contextlib import suppress
from typing import Any

from agentstate import events
from agentstate.base.errors import StoreError
from agentstate.base.masking import mask
from agentstate.calls import life, observing, prompts, table
from agentstate.calls.table import Call
from agentstate.events import Outcome, Resolution
from agentstate.guards import findings
from agentstate.hook import pipeline, recording, stops, upkeep
from agentstate.hook.context import Contribution, Hook
from agentstate.store import history

_POLL_SECONDS = 0.2
_GONE = "that prompt has gone, so nothing was sent"


class _Cancelled(Exception):
    """The person pressed Esc, and the client is ending its hooks."""


def wait(hook: Hook) -> Contribution | None:
    assert hook.event.tool
    if hook.standing.is_deferred:
        upkeep.catch_up(hook.store, recording.PATIENCE)
    call = life.find(table.unfinished(hook.store, hook.caller.key), hook.event.tool)
    if call is None or call.prompt is None:
        return None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _cancel)
    with suppress(_Cancelled), prompts.listening(hook.settings.home, call.prompt) as server:
        server.settimeout(_POLL_SECONDS)
        while _is_open(hook, call):
            with suppress(OSError, ValueError), server.accept()[0] as line:
                if resolution := _attend(hook, call, line):
                    return Contribution(resolution=resolution)
    return None


def _cancel(*_: object) -> None:
    raise _Cancelled


def _is_open(hook: Hook, call: Call) -> bool:
    hook.store.renew()
    hook.store.follow()
    with suppress(StoreError):
        recording.replay(hook.store, recording.CALL_PATIENCE)
    calls = observing.in_progress(hook.store, call.agent)
    return any(each.prompt == call.prompt and each.state == table.WAITING for each in calls)


def _attend(hook: Hook, call: Call, line: socket.socket) -> Resolution | None:
    """An empty message asks what the request is. Any other is the answer."""
    line.settimeout(1.0)
    if not (message := prompts.read(line)):
        prompts.write(line, _request(hook))
        return None
    resolution = Resolution(**message)
    try:
        obstacle = (resolution.is_approved and _objection(hook, call)) or _settle(
            hook, call, resolution
        )
    except StoreError as error:
        obstacle = f"the answer could not be logged, so it was not sent: {error}"
    with suppress(OSError):  # An answer that is logged stands, even if its sender has gone.
        prompts.write(line, {"error": obstacle})
    return None if obstacle else resolution


def _request(hook: Hook) -> dict[str, Any]:
    assert hook.event.tool
    questions = [question.as_dict() for question in hook.event.questions]
    text = "" if questions else prompts.as_text(hook.event.tool.input)
    return {"request": text, "questions": questions}


def _after(hook: Hook, call: Call, name: str) -> Hook:
    """The hook for the event that an answer amounts to."""
    assert hook.event.tool
    hook.settings.config_files.clear()
    made = hook.event.tool.replace(id=call.id)
    outcomes = (Outcome(made, "refused"),) if name == events.TOOL_FAILURE else ()
    event = hook.event.replace(name=name, tool=made, cwd=call.cwd, needs=None, outcomes=outcomes)
    return hook.replace(event=event, said=())


def _objection(hook: Hook, call: Call) -> str:
    """An approval passes only what the person was asked about, and never a hold or a denial."""
    found = stops.new_since_approval(pipeline.judge(_after(hook, call, events.BEFORE_RUN)))
    if deciding := findings.deciding(found):
        return f"nothing was approved. {deciding[0].rule_id}: {deciding[0].message}"
    return ""


def _settle(hook: Hook, call: Call, resolution: Resolution) -> str:
    """Log the answer and move the call on. Returns why not, if the terminal has answered first."""
    if not _is_open(hook, call):
        return _GONE
    if resolution.choices:
        what = "answered " + "; ".join(", ".join(picked) for picked in resolution.choices)
    else:
        what = "approved" if resolution.is_approved else f"refused ({resolution.reason})"
    if not hook.settings.records_activity:
        what = what.partition(" ")[0]
    agent, summary = hook.caller, f"{mask(what.removesuffix(' ()'))}: {call.summary or call.tool}"
    handle = agent.handle or agent.session_handle
    history.note(hook.store, "answered", hook.now, agent.key, handle, summary)
    name = events.BEFORE_RUN if resolution.is_approved else events.TOOL_FAILURE
    recording.record(_after(hook, call, name))
    return ""
