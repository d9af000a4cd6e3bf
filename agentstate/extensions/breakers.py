"""Circuit breakers and rate limits. They are rows, so they hold across hook processes."""

import os
from zlib import crc32

from agentstate.base.record import Record
from agentstate.base.times import MINUTE, span
from agentstate.extensions import declared
from agentstate.extensions.declared import Declared
from agentstate.store.connection import Store

FAILURES_TO_OPEN = 3
FIRST_PAUSE, LONGEST_PAUSE = MINUTE, 16 * MINUTE
_KEY = "source = ? AND name = ? AND project = ?"


class Breaker(Record):
    """One handler's record in one project."""

    source: str
    name: str
    project: str
    definition: str
    failures: int = 0
    last_error: str = ""
    open_until: float = 0.0
    minute_began_at: float = 0.0
    runs: int = 0

    @property
    def pause(self) -> float:
        """It doubles with every retry that fails."""
        doublings = min(self.failures - FAILURES_TO_OPEN, 10)
        return min(FIRST_PAUSE << doublings, LONGEST_PAUSE) if doublings >= 0 else 0

    def is_open(self, now: float) -> bool:
        # The upper bound keeps a clock that was set back from prolonging the pause.
        return 0 < self.open_until - now <= 2 * LONGEST_PAUSE

    def describe(self, now: float) -> str:
        return (
            f"is paused for {span(self.open_until - now)} after {self.failures} failures in a row;"
            f" the last time it {self.last_error}"
        )


_COLUMNS = ", ".join(Breaker._fields)


def of(handler: Declared, project: str | None) -> Breaker:
    """A handler's breaker as it starts, which is also the key to its stored state."""
    what = handler.argument
    if callable(what):
        what = getattr(what, "__qualname__", "")
    definition = f"{crc32(ascii((what, handler.timeout)).encode()):08x}"
    return Breaker(handler.source, handler.name, project or "", definition)


def admit(store: Store, blank: Breaker, max_per_minute: int, now: float) -> str | None:
    """Why the handler may not run now, if it may not. A healthy one with no limit only reads."""
    breaker = _current(store, blank)
    if breaker.is_open(now):
        return breaker.describe(now)
    if not breaker.open_until and not max_per_minute:
        return None
    with store.write():
        breaker = _current(store, blank)
        if breaker.is_open(now):
            return breaker.describe(now)
        # A hook that waited for the lock has an earlier `now` than the one that began the minute.
        if abs(now - breaker.minute_began_at) >= MINUTE:
            breaker = breaker.replace(minute_began_at=now, runs=0)
        if max_per_minute and breaker.runs >= max_per_minute:
            return f"has reached its max_per_minute of {max_per_minute}"
        # This run is the one retry, so the breaker stays open to everyone else.
        open_until = breaker.open_until and now + breaker.pause
        _save(store, breaker.replace(runs=breaker.runs + 1, open_until=open_until), now)
    return None


def succeeded(store: Store, blank: Breaker, now: float) -> None:
    if _current(store, blank).failures:
        with store.write():
            _save(store, _current(store, blank).replace(failures=0, open_until=0.0), now)


def failed(store: Store, blank: Breaker, error: str, now: float) -> None:
    with store.write():
        breaker = _current(store, blank)
        breaker = breaker.replace(failures=breaker.failures + 1, last_error=error)
        _save(store, breaker.replace(open_until=breaker.pause and now + breaker.pause), now)


def open_now(store: Store, now: float) -> list[Breaker]:
    rows = store.rows(f"SELECT {_COLUMNS} FROM breakers WHERE open_until > ? ORDER BY name", now)
    paused = (breaker for row in rows if (breaker := Breaker(*row)).is_open(now))
    return [breaker for breaker in paused if _still_applies(store.home, breaker)]


def _still_applies(home: str, breaker: Breaker) -> bool:
    """False once its command has been changed or removed. A function has no file to look in."""
    if not os.path.isabs(breaker.source):
        return True
    return any(
        (handler.name, of(handler, None).definition) == (breaker.name, breaker.definition)
        for handler in declared.load(home, breaker.source).handlers()
    )


def close(store: Store, breaker: Breaker) -> None:
    store.execute(
        f"DELETE FROM breakers WHERE {_KEY}", breaker.source, breaker.name, breaker.project
    )


def prune(store: Store, before: float) -> None:
    store.execute("DELETE FROM breakers WHERE max(updated_at, open_until) < ?", before)


def _current(store: Store, blank: Breaker) -> Breaker:
    query = f"SELECT {_COLUMNS} FROM breakers WHERE {_KEY} AND definition = ?"
    row = store.row(query, blank.source, blank.name, blank.project, blank.definition)
    return Breaker(*row) if row else blank


def _save(store: Store, breaker: Breaker, now: float) -> None:
    values = (*breaker.as_dict().values(), now)
    marks = ", ".join("?" * len(values))
    store.execute(f"REPLACE INTO breakers ({_COLUMNS}, updated_at) VALUES ({marks})", *values)
