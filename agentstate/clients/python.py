"""A Python program's own agent loop, as a client. `State.agent` makes its events."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentstate import events
from agentstate.base.text import Budget
from agentstate.clients import claude
from agentstate.events import Event, Line, Reply, Roster, Transcripts

NAME = "python"
CAP = Budget(bytes=30_000, units=30_000)
BEFORE_TOOL = events.PRE_TOOL
MID_TURN = events.TOOL_BATCH
HEARS_BEFORE_TOOL = False
CAN_ASK = True
SESSION_VARIABLES: tuple[str, ...] = ()
NAMES_SESSION = False
PROCESS_VARIABLES: tuple[str, ...] = ()

tool_call = claude.tool_call


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    return None


def render(event: Event, reply: Reply) -> dict[str, Any]:
    return reply.as_dict()


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return Roster({}, None, parent_pid, None)


class _NoTranscripts:
    """A program needs no transcript, since text that a method has returned has arrived."""

    def path(self, event: Event) -> None:
        return None

    def lines(self, path: str, offset: int) -> Iterator[Line]:
        return iter(())


transcripts: Transcripts = _NoTranscripts()
