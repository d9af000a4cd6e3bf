"""What Codex and Gemini have in common: no teams, no waking and no way to ask the user."""

from __future__ import annotations

from agentstate.events import Origin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.events import Event, Reply, Team

_NEEDS_APPROVAL = (
    "A hook cannot prompt in this client, so the call was refused. Do not retry it or work round"
    " it. Get the user's approval: they can run it themselves, or lift the rule."
)


class PlainRoster:
    """An `events.Roster` for a client whose payloads say all that there is to know."""

    def __init__(self, session_id: str | None, pid: int | None, directory: str | None) -> None:
        self._session_id, self._pid, self._directory = session_id, pid, directory

    def pid(self) -> int | None:
        return self._pid

    def session_id(self) -> str | None:
        return self._session_id

    def start_directory(self) -> str | None:
        return self._directory

    def can_be_woken(self) -> bool:
        return False

    def team(self, name: str) -> Team | None:
        return None

    def origin(self, event: Event) -> Origin | None:
        return Origin(event.session_id) if event.agent_id else None

    def owner_of_call(self, event: Event, agent_ids: Sequence[str]) -> str | None:
        return None


def refusal(reply: Reply) -> str:
    """The reason for a deny, which an ask becomes too. Codex ignores a deny that has none."""
    if reply.verdict == "ask":
        return f"{reply.reason}\n{_NEEDS_APPROVAL}".lstrip()
    return reply.reason.strip() or "agentstate denied this call."


def context(reply: Reply) -> str:
    """Feedback goes here too, since in the client's own field it would replace the output."""
    return "\n".join(filter(None, (reply.feedback, reply.context)))
