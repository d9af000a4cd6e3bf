"""The file in which a client shows what it fires no hook for: Esc, an approval and /rename.

Claude Code keeps a status file, and Gemini and Copilot note such things in their transcripts. No
hook's contract covers them, and without them a change shows at the agent's next event. They are
read here, by a path stored with each agent, because the hook or command that asks may belong to
another client.
"""

from __future__ import annotations

import os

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
_COPILOT_ENTRIES: dict[bytes, tuple[str, Need | None]] = {
    b"abort": ("idle", None),
    b"session.error": ("idle", "error"),
    b"permission.completed": ("busy", None),
    b"human_response.recorded": ("busy", None),
    b"permission.requested": ("", None),
    b"assistant.turn_start": ("", None),
}
"""The latest of these decides. Hooks report what follows the last two."""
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
    if path and os.path.basename(path) == "events.jsonl":
        return _from_copilot(path).replace(title=_copilot_title(os.path.dirname(path)))
    if path and path.endswith(".jsonl"):
        return _from_gemini(path)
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


def _from_gemini(path: str) -> Hint:
    """Idle, if the last message is a cancellation."""
    last = next((line for line in _latest_lines(path) if not line.startswith(b'{"$')), b"")
    return _as_of(last, "idle") if any(mark in last for mark in _CANCELLED) else Hint()


def _from_copilot(path: str) -> Hint:
    for line in _latest_lines(path):
        kind = line[:64].removeprefix(b'{"type":"').partition(b'"')[0]
        # Esc also cancels an open prompt, which may be logged before or after the abort.
        if kind in _COPILOT_ENTRIES and b'"result":{"kind":"cancelled"' not in line:
            status, needs = _COPILOT_ENTRIES[kind]
            is_subagents = status == "idle" and b'},"agentId":"' in line
            return Hint() if is_subagents else _as_of(line, status, needs)
    return Hint()


def _copilot_title(directory: str) -> str | None:
    try:
        lines = read_text(os.path.join(directory, "workspace.yaml")).splitlines()
    except (OSError, ValueError):
        return None
    names = (line.removeprefix("name: ") for line in lines if line.startswith("name: "))
    name = next(names, "").strip("'\"")
    return encodable(name) if name and "user_named: true" in lines else None


def _latest_lines(path: str) -> list[bytes]:
    """The last first."""
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
            return file.read(_TAIL_BYTES).splitlines()[::-1]
    except OSError:
        return []


def _as_of(line: bytes, status: str, needs: Need | None = None) -> Hint:
    from agentstate.base.times import parse_iso

    try:
        return Hint(status, parse_iso(load_json(line.decode())["timestamp"]), needs)
    except (ValueError, KeyError, TypeError, AttributeError):
        return Hint()
