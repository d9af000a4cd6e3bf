"""The handler that runs the notify command when an agent comes to need a person."""

import time

from agentstate import config
from agentstate.agents import hints, registry
from agentstate.base import detached
from agentstate.events import Agent
from agentstate.extensions import notify
from agentstate.extensions.declared import PROBING
from agentstate.hook.context import Hook
from agentstate.settings import Settings

_GRACE = 1.0
"""Seconds in which another hook may approve the call, so that the person never sees its prompt."""


def tell_person(hook: Hook) -> None:
    settings, event = hook.settings, hook.event
    is_wanted = config.of_user(settings).has("notify") and not settings.environ.get(PROBING)
    if not (is_wanted and hook.caller.needs):
        return
    stored = registry.get(hook.store, hook.caller.key)
    agent = stored if stored and stored.needs else hook.caller.replace(needs_since=hook.now)
    path = hook.roster.session_file(event)
    status = hints.read(event.client, path, event.session_id).status
    if agent.needs != "error" and status and hook.roster.shows_prompts():
        target = f"{__name__}:tell_if_still_waiting"
        detached.call(target, settings.home, settings.environ, agent.as_dict(), path)
    else:
        notify.of_waiting(settings, agent)


def tell_if_still_waiting(fields: dict[str, object], path: str) -> None:
    """This runs detached, because a hook that waited would hold up the other's approval."""
    agent, settings = Agent(**fields), Settings.of_process()  # type: ignore[arg-type]
    time.sleep(_GRACE)
    if hints.read(agent.client, path, agent.session_id).status == "waiting":
        notify.of_waiting(settings, agent)
