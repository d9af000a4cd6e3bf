"""The handler that runs the notify command when an agent comes to need a person."""

import os
import time
from contextlib import suppress

from agentstate import clients, config
from agentstate.agents import liveness, registry, turns
from agentstate.base import detached
from agentstate.base.errors import StoreError
from agentstate.events import Agent
from agentstate.extensions import notify
from agentstate.extensions.declared import PROBING
from agentstate.hook import upkeep
from agentstate.hook.context import Hook
from agentstate.settings import Settings
from agentstate.store.connection import Store

_GRACE = 1.0
"""Seconds in which another hook may approve the call, so that the person never sees its prompt."""
_SETTLING = 2.0
"""Seconds in which a headless run exits, or a queued prompt begins the next turn."""


def tell_person(hook: Hook) -> None:
    settings, event = hook.settings, hook.event
    if not (_is_wanted(settings) and hook.caller.needs):
        return
    stored = registry.get(hook.store, hook.caller.key)
    agent = stored if stored and stored.is_blocked else hook.caller.replace(needs_since=hook.now)
    path = hook.roster.session_file(event)
    status = clients.hint_of(event.client, path, event.session_id).status
    if agent.needs != "error" and status and hook.roster.shows_prompts:
        target = f"{__name__}:tell_if_still_waiting"
        detached.call(target, settings.home, settings.environ, agent.as_dict(), path)
    else:
        notify.of_waiting(settings, agent)


def tell_if_still_waiting(fields: dict[str, object], path: str) -> None:
    """This runs detached, because a hook that waited would hold up the other's approval."""
    agent, settings = Agent(**fields), Settings.of_process()  # type: ignore[arg-type]
    time.sleep(_GRACE)
    is_waiting = clients.hint_of(agent.client, path, agent.session_id).status == "waiting"
    if is_waiting and not _has_later_need(settings, agent):
        notify.of_waiting(settings, agent)


def _has_later_need(settings: Settings, agent: Agent) -> bool:
    """The hook of a later prompt tells of that one."""
    with Store(settings.home) as store, suppress(StoreError):
        stored = registry.get(store, agent.key) if os.path.exists(store.path) else None
        return bool(stored and (stored.needs_since or 0) > (agent.needs_since or 0))
    return False


def after_turn(hook: Hook) -> None:
    settings, agent = hook.settings, hook.caller
    is_deferred = hook.standing.is_deferred
    if _is_wanted(settings) and (is_deferred or turns.left(hook.store, agent.key)):
        ended_at = hook.now - _SETTLING if is_deferred else agent.last_seen_at
        target = f"{__name__}:tell_if_still_idle"
        detached.call(target, settings.home, settings.environ, agent.key, ended_at)


def tell_if_still_idle(key: str, ended_at: float) -> None:
    """A need that an earlier turn left has been told already."""
    time.sleep(_SETTLING)
    settings = Settings.of_process()
    with Store(settings.home) as store:
        if not os.path.exists(store.path):
            return
        upkeep.catch_up(store)
        stored = registry.get(store, key)
        agent = stored and liveness.current(store, stored)
    if agent and agent.needs and not agent.is_blocked and (agent.needs_since or 0) >= ended_at:
        notify.of_waiting(settings, agent)


def _is_wanted(settings: Settings) -> bool:
    return config.of_user(settings).has("notify") and not settings.environ.get(PROBING)
