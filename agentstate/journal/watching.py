"""Watching checkouts while a call waits for the person, who may save a file before approving it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from agentstate.git.run import Git, GitError
from agentstate.journal import queue, tables
from agentstate.journal.exclusions import Exclusions
from agentstate.journal.survey import Survey
from agentstate.settings import Settings
from agentstate.store.connection import Store

_INTERVAL = 0.1
_IDLE_SHARE = 20
"""Between two runs of git, this many times as long as one took goes by."""


def watch(
    store: Store, settings: Settings, tops: Sequence[str], goes_on: Callable[[], bool]
) -> None:
    """Queue each change. Who made it is settled later, once it is known when the call ran."""
    stamps = {top: tables.stamps(store, top, -1) for top in tops}
    next_survey = 0.0
    while goes_on():
        if (began := time.monotonic()) >= next_survey:
            for top in tops:
                stamps[top] = dict.fromkeys(_listed(store, settings, top), "") | stamps[top]
            next_survey = began + (time.monotonic() - began) * _IDLE_SHARE
        for top, known in stamps.items():
            exclusions = Exclusions(settings, top)
            seen = (queue.sight(top, path) for path in known if not exclusions.covers(path))
            if changed := [each for each in seen if each.stamp != known[each.path]]:
                known.update((each.path, queue.lasting_stamp(each)) for each in changed)
                queue.add(store.home, top, queue.NAMED, changed, is_only_copy=True)
        time.sleep(max(_INTERVAL, (time.monotonic() - began) * 2))


def _listed(store: Store, settings: Settings, top: str) -> list[str]:
    found = Survey(Git(top, settings.environ), (), True, False)
    if (known := tables.checkout(store, top)) and not known.narrowed:
        with suppress(GitError):
            found.read(but_for=settings.home)
    return list(found.entries)
