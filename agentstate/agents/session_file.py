"""The file in which a client shows what it fires no hook for: Esc, an approval and /rename.

Claude Code keeps a status file, and Gemini notes a cancellation in its transcript. Neither is
documented, and without them a change shows at the agent's next event. They are read here, by a
path stored with each agent, because the hook or command that asks may belong to another client.
"""

from __future__ import annotations

from agentstate.base.files import read_text
from agentstate.base.record import Record
from agentstate.base.startup import load_json
from agentstate.base.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.events import Need

_NEEDS: dict[str, Need] = {"permission prompt": "permission", "input needed": "question"}
_NOT_CHOSEN = ("derived", "auto")
_CANCELLED = (
    b'"type":"info","content":"Request cancelled."',
    b'"error":"[Operation Cancelled] Reason: Operation cancelled by user"',
)
_TAIL_BYTES = 16 << 10


class Hint(Record):
    status: str = ""
    """`busy`, `idle` or `waiting`. A session is busy while any of its subagents runs."""
    since: float = 0.0
    needs: Need | None = None
    title: str | None = None
    """Its name, if a person chose it."""


def read(path: str | None, session_id: str) -> Hint:
    """An empty hint if the file is missing, damaged, or about another session."""
    if path and path.endswith(".jsonl"):
        return _from_transcript(path)
    try:
        found = load_json(read_text(path)) if path else None
    except (OSError, ValueError):
        found = None
    if not isinstance(found, dict) or found.get("sessionId") != session_id:
        return Hint()
    name, status, since = (found.get(key) for key in ("name", "status", "statusUpdatedAt"))
    is_chosen = name and isinstance(name, str) and found.get("nameSource") not in _NOT_CHOSEN
    title = encodable(str(name)) if is_chosen else None
    if status not in ("busy", "idle", "waiting") or not isinstance(since, (int, float)):
        return Hint(title=title)
    needs = _NEEDS.get(str(found.get("waitingFor"))) if status == "waiting" else None
    return Hint(status, since / 1000, needs, title)


def _from_transcript(path: str) -> Hint:
    """Idle, if the last message is a cancellation."""
    from agentstate.base.times import parse_iso

    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
            lines = file.read(_TAIL_BYTES).splitlines()
        last = next((line for line in reversed(lines) if not line.startswith(b'{"$')), b"")
        if any(mark in last for mark in _CANCELLED):
            return Hint("idle", parse_iso(load_json(last.decode())["timestamp"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        pass
    return Hint()
