"""The handler that puts a tool call before the guards."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.guards.findings import Finding
    from agentstate.runtime.run import Result, Run


def judge(run: Run) -> Result | None:
    """Use `run.caller_for_rules()` where a rule depends on who is calling, else `run.caller`."""
    return None


def record(run: Run, findings: Sequence[Finding]) -> None:
    """Keep an ask or a deny for the `decisions` view."""
