"""What a stand-in could not log, as in a sandbox. It leaves a note for the session's next hook."""

from __future__ import annotations

import os
from itertools import islice

from agentstate.base.hints import Iterator, Mapping
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.base.startup import dump_json, load_json
from agentstate.sandbox import drop_box

_SUFFIX = ".held"
_MOST_BYTES = 1 << 20
_MOST_AT_ONCE = 20


class Note(Record):
    agent: str
    command: str
    cwd: str
    at: float


def leave(environ: Mapping[str, str], session_id: str, note: Note) -> None:
    if box := drop_box.make(environ, session_id):
        name = os.path.join(box, f"{note.at:.6f}-{new_id()}")
        try:
            with open(name, "x", encoding="ascii") as file:
                file.write(dump_json(note.as_dict()))
            os.rename(name, name + _SUFFIX)
        except OSError:
            pass  # The command is stopped even if that cannot be logged.


def take(environ: Mapping[str, str], session_id: str) -> Iterator[Note]:
    """Oldest first, each to one hook. A note is untrusted, so any other shape is dropped."""
    left = islice(drop_box.files(environ, session_id, _SUFFIX), _MOST_AT_ONCE)
    return filter(None, (_take(box, name) for box, name in left))


def _take(box: int, name: str) -> Note | None:
    try:
        with open(os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=box), "rb") as file:
            os.unlink(name, dir_fd=box)
            note = Note(**load_json(file.read(_MOST_BYTES).decode()))
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    kinds = [type(value) for value in note.as_dict().values()]
    return note if kinds == [str, str, str, float] else None
