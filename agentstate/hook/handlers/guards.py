"""The handler that puts a tool call before the guards."""

from __future__ import annotations

from agentstate.clients import session_variables
from agentstate.guards import engine
from agentstate.guards.context import CallContext
from agentstate.guards.findings import Finding
from agentstate.hook.context import Contribution, HookContext


def judge(run: HookContext) -> Contribution | None:
    findings: list[Finding] = []
    warnings: list[str] = []
    cwd, identify = run.event.cwd, run.caller_for_rules
    for call in run.calls:
        context = CallContext(
            call, run.caller, cwd, run.settings, run.now, run.store, identify, session_variables
        )
        context.is_dry_run = run.is_dry_run
        run.judged.append(context)
        findings += engine.judge(context)
        warnings += context.warnings
    if not findings and not warnings:
        return None
    warning = "; ".join(dict.fromkeys(warnings))
    return Contribution(findings=tuple(findings), warning=warning and f"agentstate: {warning}")
