"""The handlers that keep the brain's feed fresh and carry the manifesto."""

from __future__ import annotations

import time

from agentstate import events
from agentstate.brain import schedule
from agentstate.hook.context import Contribution

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.brain.schedule import Source
    from agentstate.hook.context import HookContext
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

INLINE_EVENTS = (events.SESSION_START, events.PROMPT)
INLINE_SECONDS = 0.5
_PREVIEW_SECONDS = 30.0


def refresh(run: HookContext) -> None:
    """Sync a local source that changed, so that this event carries it, or start a sync if due."""
    settings = run.settings.of_home_alone()
    sources = schedule.configured(settings)
    is_inline = run.event.name in INLINE_EVENTS
    if is_inline and (stale := schedule.stale_files(run.store, settings, sources, run.now)):
        _sync_inline(run, settings, stale)
    elif any(schedule.is_due(run.store, settings, source, run.now) for source in sources):
        run.after_reply.append(lambda: _start_if_first(run, settings, sources))


def catch_up(store: Store, settings: Settings, now: float) -> None:
    """Sync what the next session start or prompt would, for a preview of that event."""
    settings = settings.of_home_alone()
    if stale := schedule.stale_files(store, settings, schedule.configured(settings), now):
        from agentstate.brain import syncing

        syncing.sync_within(store, settings, stale, _PREVIEW_SECONDS)


def manifesto(run: HookContext) -> Contribution | None:
    """The manifesto, for an agent that does not hold it yet."""
    if not (run.settings.manifesto_inject and _starts_afresh(run)):
        return None
    from agentstate.base.text import clip, inert, size
    from agentstate.brain.manifesto import path_of, read

    if (path := path_of(run.settings)) is None:
        return None
    pointer = f"(Cut here.) Read the whole manifesto in {path}"
    limit = run.settings.manifesto_bytes or run.budget.bytes
    text = inert(read(path)[: limit + 1])
    if size(text) > limit:
        text = f"{clip(text, limit - size(pointer) - 1)}\n{pointer}".lstrip()
    return Contribution(context=text, if_cut=pointer)


def _starts_afresh(run: HookContext) -> bool:
    if run.event.name == events.SUBAGENT_START:
        return run.is_new
    return run.event.source not in ("resume", "fork")


def _sync_inline(run: HookContext, settings: Settings, stale: list[Source]) -> None:
    from agentstate.brain import syncing

    try:
        syncing.sync_within(run.store, settings, stale, INLINE_SECONDS)
    except syncing.BusyError:
        pass
    except syncing.OutOfTimeError:
        run.after_reply.append(lambda: schedule.start_sync(run.settings))


def _start_if_first(run: HookContext, settings: Settings, due: list[Source]) -> None:
    """Of any number of hooks that found a source due, one starts the sync."""
    from agentstate.brain import sources

    with run.store.write():
        now = time.time()
        if not any(schedule.is_due(run.store, settings, source, now) for source in due):
            return
        sources.record_start(run.store, [source.name for source in due], now)
    schedule.start_sync(run.settings)
