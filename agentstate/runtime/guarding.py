"""The handler that puts a tool call before the guards."""

from __future__ import annotations

from agentstate.guards import engine
from agentstate.guards.case import Case
from agentstate.runtime.run import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.guards.findings import Finding
    from agentstate.runtime.run import Run


def judge(run: Run) -> Result | None:
    findings: list[Finding] = []
    warnings: list[str] = []
    cwd, identify = run.event.cwd, run.caller_for_rules
    for call in run.calls:
        case = Case(call, run.caller, cwd, run.settings, run.now, lambda: run.store, identify)
        findings += engine.judge(case)
        warnings += case.warnings
    if not findings and not warnings:
        return None
    warning = "; ".join(dict.fromkeys(warnings))
    return Result(findings=tuple(findings), warning=warning and f"agentstate: {warning}")


def record(run: Run, findings: Sequence[Finding]) -> None:
    """Keep an ask or a deny for the `decisions` view."""
    from agentstate.guards import decisions

    for call in run.calls[-1:]:
        decisions.record(run.store, call, run.caller, run.event.cwd, findings, run.now)
