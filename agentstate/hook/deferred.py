"""Events whose hook could not get the write lock. Each waits in a file, to be applied in order."""

from __future__ import annotations

import marshal
import os
import time

from agentstate import clients, events
from agentstate.base import log
from agentstate.base.errors import StoreError
from agentstate.base.files import read_bytes, write_atomically
from agentstate.base.masking import mask
from agentstate.base.record import FrozenDict, Record
from agentstate.hook import recording
from agentstate.hook.context import HookContext
from agentstate.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from agentstate.hook.pipeline import Handler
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


def keep(run: HookContext) -> None:
    home, event = run.settings.home, run.event.replace(caller=None)
    environ = {
        name: text
        for name, text in run.settings.environ.items()
        if name.startswith(_VARIABLES) and not any(word in name for word in _SECRETS)
    }
    data = marshal.dumps((_plain(event), environ, run.pid, run.now))
    waiting = recording.backlog(home)
    # Numbered after the last, and not by the clock alone, which may step back.
    number = max(time.time_ns(), int(waiting[-1][:20]) + 1 if waiting else 0)
    path = os.path.join(home, recording.DEFERRED, f"{number:020}-{os.urandom(4).hex()}")
    try:
        if len(waiting) >= MAX_WAITING:
            raise StoreError(
                f"{MAX_WAITING:,} events are waiting for the write lock, so one is lost"
            )
        write_atomically(path, data, durable=False)
    except (OSError, StoreError) as error:
        run.report("deferring", error)


def replay(store: Store, recorders: Sequence[Handler], patience: float) -> bool:
    """Apply waiting events for as long as the lock may be held. Returns whether none is left."""
    with store.batch(patience), store.write():
        waiting, done = (
            recording.backlog(store.home),
            set(store.column("SELECT name FROM replayed")),
        )
        store.execute_many(
            "DELETE FROM replayed WHERE name = ?", [(n,) for n in done - set(waiting)]
        )
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        for name in waiting:
            path = os.path.join(store.home, recording.DEFERRED, name)
            if name not in done:
                _apply(store, path, recorders)
                store.execute("INSERT INTO replayed VALUES (?)", name)
            store.after_commit(_remove, path)
            if name not in done and name != waiting[-1] and time.monotonic() > deadline:
                return False
    return True


def how_started(home: str, session_id: str) -> str | None:
    """The source in a session's start, if that is among the latest events that are waiting."""
    for name in recording.backlog(home)[: -_MOST_SEARCHED - 1 : -1]:
        try:
            data = read_bytes(os.path.join(home, recording.DEFERRED, name), _MAX_BYTES)
            event: events.Event = _restored(marshal.loads(data)[0])
        except Exception:  # noqa: BLE001 - it has been applied since, or `replay` logs it.
            continue
        if event.session_id == session_id and event.name in (events.SESSION_START, events.CLEARED):
            return event.source
    return None


def _apply(store: Store, path: str, recorders: Sequence[Handler]) -> None:
    try:
        fields, environ, pid, at = marshal.loads(read_bytes(path, _MAX_BYTES))
        event = _restored(fields)
        settings = Settings(store.home, environ, event.cwd)
        run = HookContext(settings, store, clients.load(event.client), event, pid)
        run.happened_at = at
        recording.apply(run, recorders)
    except StoreError:
        raise
    except Exception as error:  # noqa: BLE001 - one bad file must not hold up those behind it.
        log.record(store.home, "replaying", error)
    else:
        store.after_commit(run.finish)


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass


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
    if isinstance(value, str) and not os.path.isabs(value):
        return mask(value[:_TEXT_KEPT])
    return value[:_TEXT_KEPT] if isinstance(value, str) else value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        # A newer release may have written the file, with fields that this one lacks.
        kind, fields = getattr(events, value[0]), _restored(value[1])
        return kind(**{name: fields[name] for name in kind._fields if name in fields})
    if isinstance(value, dict):
        return FrozenDict({key: _restored(item) for key, item in value.items()})
    return tuple(map(_restored, value)) if isinstance(value, tuple) else value
