"""The record of every call that was denied or put to the user."""

from __future__ import annotations

from agentstate.base.masking import mask
from agentstate.base.startup import dump_json
from agentstate.base.text import one_line
from agentstate.guards.findings import decide, deciding
from agentstate.store.connection import PRUNE_STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from agentstate.events import Agent, ToolCall
    from agentstate.guards.findings import Finding
    from agentstate.store.connection import Store

MAX_TEXT_BYTES = 1000
_COLUMNS = ("decided_at", "verdict", "session_id", "agent_id", "agent_type", "tool", "call",
    "rules", "reason", "cwd")  # fmt: skip


def record(
    store: Store, call: ToolCall, caller: Agent, cwd: str, findings: Sequence[Finding], now: float
) -> None:
    chosen = deciding(findings)
    subject = call.command or " ".join(call.writes + call.reads) or dump_json(call.input)
    store.execute(
        f"INSERT INTO verdicts ({', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(now, decide(findings).verdict, caller.session_id, caller.agent_id, caller.agent_type),
        one_line(call.name, MAX_TEXT_BYTES),
        _stored(subject),
        one_line(" ".join(dict.fromkeys(finding.rule_id for finding in chosen)), MAX_TEXT_BYTES),
        _stored(" ".join(finding.message for finding in chosen)),
        one_line(cwd, MAX_TEXT_BYTES),
    )


def _stored(text: str) -> str:
    # Masked before the final cut, which could otherwise leave half a secret unrecognised.
    return one_line(mask(text[: 2 * MAX_TEXT_BYTES]), MAX_TEXT_BYTES)


def recent(store: Store, limit: int) -> list[dict[str, Any]]:
    """Rows of the `decisions` view, newest first."""
    rows = store.rows(
        f"SELECT {', '.join(_COLUMNS)} FROM decisions ORDER BY id DESC LIMIT ?", limit
    )
    return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM verdicts WHERE id IN"
        f" (SELECT id FROM verdicts WHERE decided_at < ? LIMIT {PRUNE_STEP})",
        before,
    )
