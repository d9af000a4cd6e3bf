"""The last look at a call that is about to run, for holds that came while it waited."""

from agentstate import events
from agentstate.guards import decisions, engine
from agentstate.guards.context import CallContext
from agentstate.guards.findings import Finding
from agentstate.hook import pipeline, recording
from agentstate.hook.context import Contribution, HookContext

_TOO_LATE_TO_ASK = "The hold came while the call waited. Make it again, and the user will be asked."


def judge(run: HookContext) -> Contribution | None:
    recording.know_caller(run)
    context = CallContext(
        run.calls[-1], run.caller, run.event.cwd, run.settings, run.now, run.store
    )
    findings = tuple(
        _as_denial(finding)
        for finding in engine.judge_holds(context)
        if not decisions.was_passed(run.store, run.caller, finding)
    )
    if not findings:
        return None
    run.after_reply.append(lambda: _end_call(run))
    return Contribution(findings)


def _as_denial(finding: Finding) -> Finding:
    if not finding.ask:
        return finding
    return finding.replace(ask=False, message=f"{finding.message} {_TOO_LATE_TO_ASK}")


def _end_call(run: HookContext) -> None:
    """Its batch would report it like a call that ran, and so like one that escaped the hold."""
    run.event = run.event.replace(name=events.TOOL_FAILURE, never_ran=True)
    recording.record(run, pipeline.RECORDERS)
