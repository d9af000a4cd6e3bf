"""Which sources there are, whether one needs a sync, and starting it. Most hooks load this."""

from __future__ import annotations

import os

from agentstate.base import detached
from agentstate.base.files import is_settled, status_of
from agentstate.base.record import Record
from agentstate.settings import Settings
from agentstate.store.connection import Store

BRAIN, AMYGDALA = "brain", "amygdala"
MAX_ENTRIES = 10_000
_INHERITED = ("HOME", "USERPROFILE", "SYSTEMROOT", "LD_LIBRARY_PATH", "TZ")
"""What Python itself needs. No setting, proxy or certificate comes from a project's environment."""


class Source(Record):
    name: str
    place: str
    """A path, or the server's base URL."""
    is_local: bool = True


def configured(settings: Settings, *, expected: bool = False) -> list[Source]:
    """The sources that are on, the urgent one first.

    The default directory counts only if it is there or is `expected` to be.
    """
    found = []
    for name, is_on, variable in (
        (AMYGDALA, settings.amygdala_enabled, "AGENTSTATE_AMYGDALA_SIGNAL_PATH"),
        (BRAIN, settings.brain_enabled, "AGENTSTATE_BRAIN_SOURCE_PATH"),
    ):
        if not is_on:
            continue
        if settings.brain_url:
            found.append(Source(name, settings.brain_url, is_local=False))
        elif path := locate(settings, variable):
            found.append(Source(name, path))
        elif name == BRAIN and (expected or os.path.isdir(default_directory(settings))):
            found.append(Source(name, default_directory(settings)))
    return found


def default_directory(settings: Settings) -> str:
    return settings.path("brain-feed")


def locate(settings: Settings, variable: str) -> str | None:
    """The path that a setting names, if any.

    A relative one in `.env` starts at the home, so that it is the same in every project.
    """
    if not (path := settings.raw(variable)):
        return None
    from_environment = settings.from_environment(variable)
    return settings.locate(path if from_environment else settings.path(settings.expand(path)))


def markdown_in(directory: str) -> list[str]:
    """Editors' lock files and macOS's `._` companions start with a dot, and are left out."""
    return [name for name in os.listdir(directory) if name[-3:].lower() == ".md" and name[0] != "."]


def stamp(settings: Settings, source: Source) -> str | None:
    """Text that changes when a local source or the settings do. None if that cannot be told."""
    paths = [settings.path(".env"), source.place]
    if source.name == BRAIN:
        try:
            names = markdown_in(source.place)
        except (OSError, ValueError):
            names = []
        # A file that is edited in place leaves its directory's times alone.
        paths += [f"{source.place}{os.sep}{name}" for name in names[:MAX_ENTRIES]]
    total = newest = 0
    for status in filter(None, map(status_of, paths)):
        total += hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        newest = max(newest, status.st_ctime_ns)
    return f"{total:x}" if is_settled(newest) else None


def is_stale(store: Store, settings: Settings, source: Source, now: float) -> bool:
    """Whether a local source has changed, or an entry that it still holds has expired."""
    row = store.row(
        "SELECT stamp, last_success_at + shortest_ttl FROM feed_sources WHERE name = ?", source.name
    )
    last_stamp, lapses_at = row or (None, None)
    if last_stamp is None or (lapses_at is not None and lapses_at <= now):
        return True
    return bool(last_stamp != stamp(settings, source))


def stale_files(
    store: Store, settings: Settings, sources: list[Source], now: float
) -> list[Source]:
    return [each for each in sources if each.is_local and is_stale(store, settings, each, now)]


def is_due(store: Store, settings: Settings, source: Source, now: float) -> bool:
    """After the interval or, so that nothing lapses, half-way through the shortest life."""
    row = store.row(
        "SELECT attempted_at, shortest_ttl FROM feed_sources WHERE name = ?", source.name
    )
    attempted_at, shortest_ttl = row or (0.0, None)
    wait = min(settings.brain_interval, (shortest_ttl or float("inf")) / 2)
    return bool(abs(now - attempted_at) >= wait)


def start_sync(settings: Settings) -> None:
    environ = {name: settings.environ[name] for name in _INHERITED if name in settings.environ}
    detached.call("agentstate.api.feeds:sync_for_hook", settings.home, environ)
