"""The handler that has a sandboxed agent's requests carried out, by starting its courier.

A call's text decides only whether a courier listens. What it does comes from a command that ran.
"""

from __future__ import annotations

from agentstate import events
from agentstate.hook.context import Hook
from agentstate.sandbox import drop_box, summoning

_AWAITING = ("lock", "--wait", "--show")
"""The words of the commands that are of no use without an answer."""


def attend(hook: Hook) -> None:
    settings, session_id = hook.settings, hook.event.session_id
    if any(drop_box.requests(settings.environ, session_id)):
        summoning.summon(settings, session_id)
        if not summoning.await_requests(settings, session_id):
            hook.report("sandbox", "the courier ended and left requests undone")
    elif _may_need_answer(hook):
        summoning.summon(settings, session_id)
    if hook.event.name == events.SESSION_END:
        summoning.dismiss(settings, session_id)


def _may_need_answer(hook: Hook) -> bool:
    command = hook.calls[-1].command if hook.event.name == events.PRE_TOOL and hook.calls else None
    if not command or hook.is_refused:
        return False
    words = command.partition("agentstate")[2].replace("=", " ").split()
    is_named = any(word in _AWAITING for word in words)
    return is_named or drop_box.exists(hook.settings.environ, hook.event.session_id)
