"""Facts whose hook could not get the write lock. Each waits in a file, to be applied in order."""

from __future__ import annotations

import marshal
import os
import time

from agentstate import events
from agentstate.base import log
from agentstate.base.errors import StoreError
from agentstate.base.files import DEFERRED, names_in, read_bytes, remove, write_atomically
from agentstate.base.hints import Any, Callable, Mapping
from agentstate.base.masking import mask
from agentstate.base.record import FrozenDict, Record
from agentstate.calls.table import Call
from agentstate.clients import fields
from agentstate.settings import Settings
from agentstate.store.connection import Store

MAX_WAITING = 20_000
_TEXT_KEPT, _ITEMS_KEPT = 8192, 200
_MOST_SEARCHED = 1000
_SECONDS_AT_ONCE = 0.1
_MAX_BYTES = 64 << 20
_VARIABLES = (
    "AGENTSTATE_",
    "BRAIN_CHANNEL",
    "CLAUDE",
    "CODEX_",
    "COPILOT_HOME",
    "COPILOT_PROJECT_DIR",
    "GEMINI_",
    "HOME",
    "TMUX",
)
_SECRETS = ("TOKEN", "KEY", "SECRET", "PASSWORD", "_URL")
_STARTS = (events.SESSION_START, events.CLEARED)


class Waiting(Record):
    fact: events.Event | Call
    """An event, or a call that has had its verdict."""
    environ: Mapping[str, str]
    pid: int | None
    at: float


def backlog(home: str) -> list[str]:
    """The names of the files that are waiting, oldest first."""
    return sorted(name for name in names_in(os.path.join(home, DEFERRED)) if "." not in name)


def keep(settings: Settings, fact: events.Event | Call, pid: int | None, at: float) -> None:
    if isinstance(fact, events.Event):
        fact = _needed_later(fact, with_text=settings.records_activity)
    environ = {
        name: text
        for name, text in settings.environ.items()
        if name.startswith(_VARIABLES) and not any(word in name for word in _SECRETS)
    }
    waiting = backlog(settings.home)
    if len(waiting) >= MAX_WAITING:
        raise StoreError(f"{MAX_WAITING:,} events are waiting for the write lock, so one is lost")
    # Numbered after the last, and not by the clock alone, which may step back.
    number = max(time.time_ns(), int(waiting[-1][:20]) + 1 if waiting else 0)
    path = os.path.join(settings.home, DEFERRED, f"{number:020}-{os.urandom(4).hex()}")
    write_atomically(path, marshal.dumps((_plain(fact), environ, pid, at)), durable=False)


def _needed_later(event: events.Event, *, with_text: bool) -> events.Event:
    """The event without what calls were given or printed, which no record needs."""

    def slim(call: events.ToolCall) -> events.ToolCall:
        return call if with_text else events.ToolCall(call.name, id=call.id)

    outcomes = (
        each.replace(
            call=slim(each.call).replace(input=FrozenDict({}), replaces=FrozenDict({})), output=""
        )
        for each in event.outcomes
    )
    return event.replace(
        caller=None,
        payload=fields.without_texts(event.payload),
        tool=event.tool and slim(event.tool),
        outcomes=tuple(outcomes),
        prompt=event.prompt if with_text else event.prompt and " ",
        last_words=(event.last_words or "")[-_TEXT_KEPT:] if with_text else None,
    )


def replay(store: Store, apply: Callable[[Store, Waiting], None], patience: float) -> bool:
    """Apply waiting facts for as long as the lock may be held. Returns whether none is left."""
    with store.batch(patience), store.write():
        waiting, done = backlog(store.home), set(store.column("SELECT name FROM replayed"))
        store.execute_many("DELETE FROM replayed WHERE name = ?", zip(done.difference(waiting)))
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        for name in waiting:
            path = os.path.join(store.home, DEFERRED, name)
            if name not in done:
                _apply(store, path, apply)
                store.execute("INSERT INTO replayed VALUES (?)", name)
            store.after_commit(remove, path)
            if name not in done and name != waiting[-1] and time.monotonic() > deadline:
                return False
    return True


def how_started(home: str, session_id: str) -> str | None:
    """The source in a session's start, if that is among the latest events that are waiting."""
    for name in backlog(home)[: -_MOST_SEARCHED - 1 : -1]:
        try:
            event = _read(os.path.join(home, DEFERRED, name)).fact
        except Exception:  # noqa: BLE001 - it has been applied since, or `replay` logs it.
            continue
        is_ours = event.session_id == session_id
        if is_ours and isinstance(event, events.Event) and event.name in _STARTS:
            return event.source
    return None


def _read(path: str) -> Waiting:
    fact, *rest = marshal.loads(read_bytes(path, _MAX_BYTES))
    return Waiting(_restored(fact), *rest)


def _apply(store: Store, path: str, apply: Callable[[Store, Waiting], None]) -> None:
    try:
        apply(store, _read(path))
    except StoreError:
        raise
    except Exception as error:  # noqa: BLE001 - one bad file must not hold up those behind it.
        log.record(store.home, "replaying", error)


def _plain(value: object) -> Any:
    """Data that `marshal` takes, less secrets and the bulk of tools' text. A list is a record."""
    if isinstance(value, Record):
        return [
            type(value).__name__,
            {name: _plain(item) for name, item in value.as_dict().items()},
        ]
    if isinstance(value, (dict, FrozenDict)):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return tuple(map(_plain, value[:_ITEMS_KEPT]))
    # A path is left as it is, but a command may start with one.
    if isinstance(value, str) and (" " in value or not os.path.isabs(value)):
        return mask(value[:_TEXT_KEPT])
    return value[:_TEXT_KEPT] if isinstance(value, str) else value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        # Another release may have written the file, with fields that this one lacks.
        kind: Any = Call if value[0] == Call.__name__ else getattr(events, value[0])
        stored = _restored(value[1])
        return kind(**{name: stored[name] for name in kind._fields if name in stored})
    if isinstance(value, dict):
        return FrozenDict({key: _restored(item) for key, item in value.items()})
    return tuple(map(_restored, value)) if isinstance(value, tuple) else value
