"""What a session's files show of Esc, an approval and its name, for which there is no hook."""

from __future__ import annotations

import os

from agentstate.base.files import text_if_any
from agentstate.base.text import encodable
from agentstate.clients import logs
from agentstate.events import Hint, Need

_ENTRIES: dict[bytes, tuple[str, Need | None]] = {
    b"abort": ("idle", None),
    b"session.error": ("idle", "error"),
    b"permission.completed": ("busy", None),
    b"human_response.recorded": ("busy", None),
    b"permission.requested": ("", None),
    b"assistant.turn_start": ("", None),
}
"""The latest of these decides. Hooks report what follows the last two."""


def read(path: str, session_id: str) -> Hint:
    return _status(path).replace(title=_title(os.path.dirname(path)))


def _status(path: str) -> Hint:
    for line in logs.last_lines(path):
        kind = line[:64].removeprefix(b'{"type":"').partition(b'"')[0]
        # Esc also cancels an open prompt, which may be logged before or after the abort.
        if kind in _ENTRIES and b'"result":{"kind":"cancelled"' not in line:
            status, needs = _ENTRIES[kind]
            is_subagents = status == "idle" and b'},"agentId":"' in line
            return Hint() if is_subagents else Hint(status, logs.time_of(logs.entry(line)), needs)
    return Hint()


def _title(directory: str) -> str | None:
    lines = text_if_any(os.path.join(directory, "workspace.yaml")).splitlines()
    names = (line.removeprefix("name: ") for line in lines if line.startswith("name: "))
    name = next(names, "").strip("'\"")
    return encodable(name) if name and "user_named: true" in lines else None
