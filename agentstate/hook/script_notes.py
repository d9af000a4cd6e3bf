"""What a stand-in could not log, as in a sandbox. It leaves a note for the session's next hook."""

from __future__ import annotations

import os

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
    for path in drop_box.places(environ, session_id):
        try:
            os.makedirs(path, 0o700, exist_ok=True)
            if (box := drop_box.open_box(path)) is not None:
                os.close(box)
                name = os.path.join(path, f"{note.at:.6f}-{new_id()}")
                with open(name, "x", encoding="ascii") as file:
                    file.write(dump_json(note.as_dict()))
                os.rename(name, name + _SUFFIX)
                return
        except OSError:
            continue


def take(environ: Mapping[str, str], session_id: str) -> Iterator[Note]:
    """Oldest first, each to one hook. A note is untrusted, so any other shape is dropped."""
    for path in drop_box.places(environ, session_id):
        if (box := drop_box.open_box(path)) is not None:
            try:
                names = sorted(name for name in os.listdir(box) if name.endswith(_SUFFIX))
                yield from filter(None, (_take(box, name) for name in names[:_MOST_AT_ONCE]))
            finally:
                os.close(box)


def _take(box: int, name: str) -> Note | None:
    try:
        with open(os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=box), "rb") as file:
            os.unlink(name, dir_fd=box)
            note = Note(**load_json(file.read(_MOST_BYTES).decode()))
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    kinds = [type(value) for value in note.as_dict().values()]
    return note if kinds == [str, str, str, float] else None
