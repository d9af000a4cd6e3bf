"""The handlers that keep the brain's feed fresh and carry the manifesto."""

from __future__ import annotations

from agentstate import events
from agentstate.base.text import clip, inert, size
from agentstate.brain import schedule
from agentstate.hook.budgets import budget_of
from agentstate.hook.context import Contribution, Hook

INLINE_SECONDS = 0.5


def sync_files(hook: Hook) -> None:
    """Sync a local source that has changed, so that this very event carries it."""
    settings = hook.settings.of_home_alone()
    if stale := schedule.stale_files(hook.store, settings, schedule.configured(settings), hook.now):
        from agentstate.brain import sources, syncing

        try:
            syncing.sync_within(hook.store, settings, stale, INLINE_SECONDS)
        except syncing.BusyError:
            pass
        except syncing.OutOfTimeError:
            sources.record_start(hook.store, [source.name for source in stale], hook.now)
            schedule.start_sync(hook.settings)


def start_sync(hook: Hook) -> None:
    """Of any number of hooks that find a source due, one starts the sync."""
    store, settings = hook.store, hook.settings.of_home_alone()
    configured = schedule.configured(settings)

    def is_due() -> bool:
        return any(schedule.is_due(store, settings, source, hook.now) for source in configured)

    if not is_due():
        return
    from agentstate.brain import sources

    with store.write():
        if not is_due():
            return
        sources.record_start(store, [source.name for source in configured], hook.now)
    schedule.start_sync(hook.settings)


def manifesto(hook: Hook) -> Contribution | None:
    """The manifesto, for an agent that does not hold it yet."""
    if not (hook.settings.manifesto_inject and _starts_afresh(hook)):
        return None
    from agentstate.brain.manifesto import path_of, read

    if (path := path_of(hook.settings)) is None:
        return None
    pointer = f"(Cut here.) Read the whole manifesto in {path}"
    budget = budget_of(hook.event.name, hook.settings, hook.client)
    limit = hook.settings.manifesto_bytes or budget.bytes
    text = inert(read(path)[: limit + 1])
    if size(text) > limit:
        text = f"{clip(text, limit - size(pointer) - 1)}\n{pointer}".lstrip()
    return Contribution(context=text, if_cut=pointer)


def _starts_afresh(hook: Hook) -> bool:
    if hook.event.name == events.SUBAGENT_START:
        return hook.standing.is_new
    return hook.event.source not in ("resume", "fork")
