"""The stages of a hook, in order. `table` lists the handlers of each."""

from __future__ import annotations

from agentstate import config, events
from agentstate.base.files import give_to_owner
from agentstate.base.hints import TYPE_CHECKING, Sequence
from agentstate.base.lazy import load
from agentstate.hook import recording, table
from agentstate.hook.context import Hook

if TYPE_CHECKING:
    from agentstate.extensions.declared import Declared


def answer(hook: Hook, own: Sequence[Declared] = ()) -> Hook:
    """All that comes before the reply. `own` has the handlers that a `Runner` was given."""
    hook = recording.record(hook)
    hook = table.run(hook, table.PREPARE)
    hook = judge(hook, own)
    if hook.event.name in events.JUDGED and hook.event.tool:
        hook = load("agentstate.hook.admission:admit")(hook)
        if not hook.is_refused:
            hook = table.run(hook, table.ADMIT)
    return table.run(hook, table.DELIVER)


def judge(hook: Hook, own: Sequence[Declared] = ()) -> Hook:
    """Users' handlers and then the guards, which is all that `check` needs."""
    if own or config.has_handlers(hook.settings, hook.caller.project):
        hook = load("agentstate.hook.extending:run")(hook, own)
    return table.run(hook, table.JUDGE)


def finish(hook: Hook) -> None:
    """All that waits until the client has the reply."""
    table.run(hook, (*table.FOLLOW_UP, *table.AFTER))
    give_to_owner(hook.settings.home)
