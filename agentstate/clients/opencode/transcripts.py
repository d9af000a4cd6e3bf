"""OpenCode's record of its sessions, which is one SQLite file, read for proof of delivery.

Its rows change in place, so no offset says what is new. A path here is `FILE#SESSION#SINCE`: what
has been written in one session since a time in milliseconds.
"""

from __future__ import annotations

import os
import time

from agentstate.base.hints import Iterator
from agentstate.base.startup import import_sqlite
from agentstate.clients import fields, logs
from agentstate.events import Event, Line

_PATIENCE = 0.1
_NEW_ROWS = "SELECT CAST(data AS BLOB) FROM {} WHERE session_id = ? AND time_updated >= ?"
_URI_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


def path(event: Event) -> str | None:
    if not (event.transcript_path and os.path.isfile(event.transcript_path)):
        return None
    session = event.agent_id or event.session_id
    return f"{event.transcript_path}#{session}#{int(time.time() * 1000)}"


def lines(path: str, offset: int) -> Iterator[Line]:
    end = offset
    for end, line in enumerate(_read(*path.rsplit("#", 2)), offset + 1):
        yield line.replace(end=end)
    yield Line("end", end=end)


def _read(file: str, session: str = "", since: str = "0") -> Iterator[Line]:
    """A record that cannot be read proves nothing, either way."""
    sqlite = import_sqlite()
    try:
        database = sqlite.connect(
            f"file:{file.translate(_URI_ESCAPES)}?mode=ro", _PATIENCE, uri=True
        )
        try:
            values = (session, int(since))
            # Messages first: a step that had ended by then cannot lack a part that came before it.
            messages = database.execute(_NEW_ROWS.format("message"), values).fetchall()
            for (data,) in database.execute(_NEW_ROWS.format("part"), values):
                yield Line("context", text=data.decode("utf-8", "replace"))
        finally:
            database.close()
    except (sqlite.Error, ValueError):
        return
    for (data,) in messages:
        message = logs.entry(data)
        times = fields.mapping(message, "time")
        if message.get("role") == "user":
            yield Line("prompt")
        elif times.get("completed") and isinstance(created := times.get("created"), int):
            yield Line("assistant", created / 1000)
