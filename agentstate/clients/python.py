"""A Python program's own agent loop, as a client. `State.agent` makes its events."""

from collections.abc import Mapping
from typing import Any

from agentstate import events
from agentstate.base.text import Budget
from agentstate.clients import claude
from agentstate.clients.claude import transcripts as claude_transcripts
from agentstate.events import Event, Reply, Roster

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
transcripts = claude_transcripts
"""Its events name no transcript, since text that a method has returned has arrived."""


def parse(payload: Mapping[str, Any], environ: Mapping[str, str], cwd: str) -> Event | None:
    return None


def render(event: Event, reply: Reply) -> dict[str, Any]:
    return reply.as_dict()


def roster(environ: Mapping[str, str], parent_pid: int | None = None) -> Roster:
    return Roster({}, None, parent_pid, None)
