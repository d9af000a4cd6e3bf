"""The file in which Claude Code keeps a running session's status and name.

Esc, an approval and /rename fire no hook, so only this file shows them. It is undocumented, and
everything works without it, if more slowly. Its path is stored with each agent, because the hook
or command that asks may belong to another client.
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


class Hint(Record):
    status: str = ""
    """`busy`, `idle` or `waiting`. A session is busy while any of its subagents runs."""
    since: float = 0.0
    needs: Need | None = None
    title: str | None = None
    """Its name, if a person chose it."""


def read(path: str | None, session_id: str) -> Hint:
    """An empty hint if the file is missing, damaged, or about another session."""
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
