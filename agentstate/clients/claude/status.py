"""The file in which each session shows its status. It is undocumented, so it is only a hint."""

from __future__ import annotations

import os

from agentstate.base.files import text_if_any
from agentstate.base.hints import Any, Mapping
from agentstate.base.text import encodable
from agentstate.clients import fields
from agentstate.events import Hint, Need, client_session_id

_NEEDS: dict[str, Need] = {"permission prompt": "permission", "input needed": "question"}
_NOT_CHOSEN = ("derived", "auto")


def read(path: str | None, session_id: str) -> Hint:
    """An empty hint if the file is missing, damaged, or about another session."""
    found = fields.object_in(path)
    if not found or found.get("sessionId") != client_session_id(session_id):
        return Hint()
    name, status, since = (found.get(key) for key in ("name", "status", "statusUpdatedAt"))
    is_chosen = name and isinstance(name, str) and found.get("nameSource") not in _NOT_CHOSEN
    title = encodable(str(name)) if is_chosen else None
    if status not in ("busy", "idle", "waiting") or not isinstance(since, (int, float)):
        return Hint(title=title)
    needs = _NEEDS.get(str(found.get("waitingFor"))) if status == "waiting" else None
    return Hint(status, since / 1000, needs, title)


def is_process_of(payload: Mapping[str, Any], pid: int) -> bool:
    """Whether a process is the client that sent a payload, by the file beside its transcripts."""
    config = os.path.normpath(os.path.join(str(payload.get("transcript_path")), *[os.pardir] * 3))
    return str(payload.get("session_id")) in text_if_any(f"{config}/sessions/{pid}.json")
