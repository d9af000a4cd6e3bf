"""What a session's transcript shows of Esc, for which Gemini fires no hook."""

from agentstate.clients import logs
from agentstate.events import Hint

_CANCELLED = (
    b'"type":"info","content":"Request cancelled."',
    b'"error":"[Operation Cancelled] Reason: Operation cancelled by user"',
)


def read(path: str, session_id: str) -> Hint:
    last = next((line for line in logs.last_lines(path) if not line.startswith(b'{"$')), b"")
    is_cancelled = any(mark in last for mark in _CANCELLED)
    return Hint("idle", logs.time_of(logs.entry(last))) if is_cancelled else Hint()
