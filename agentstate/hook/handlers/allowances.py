"""Letting through a call that the operator has allowed."""

from __future__ import annotations

from agentstate.base.errors import StoreError
from agentstate.guards import decisions
from agentstate.guards.findings import DENY, decide, deciding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.guards.findings import Finding
    from agentstate.hook.context import Contribution, HookContext


def apply(run: HookContext) -> Contribution | None:
    """Drop the findings that the operator has passed, unless the call would be denied anyway."""
    if not run.calls or decide(run.findings).safe:
        return None
    try:
        used, passed = _allowed(run)
        if used and not run.is_dry_run:
            # The use is counted before the reply, or two parallel calls could share it.
            with run.store.write():
                used, passed = _allowed(run)
                decisions.count_use(run.store, used, 1)
            run.after_reply.append(lambda: _settle(run, used))
    except StoreError as error:
        run.report("allowances", error)
        return None
    run.contributions[:] = (
        said.replace(findings=tuple(each for each in said.findings if each not in passed))
        for said in run.contributions
    )
    return None


def _allowed(run: HookContext) -> tuple[list[int], set[Finding]]:
    """The allowances that the call would use, and the findings that they pass."""
    found = decisions.allowances(run.store, run.calls[-1], run.caller, run.event.cwd, run.now)
    used: list[int] = []
    passed: set[Finding] = set()
    for number, digests in found.items():
        named = {each for each in run.findings if decisions.rule_digest(each) in digests}
        if named - passed:
            used.append(number)
            passed |= named
    left = deciding(each for each in run.findings if each not in passed)
    return ([], set()) if decide(left).verdict == DENY else (used, passed)


def _settle(run: HookContext, used: list[int]) -> None:
    """A lock is tried after the guards. A call that it turns away has not used its allowance."""
    from agentstate.store import history

    with run.store.write():
        if decide(run.findings).verdict == DENY:
            decisions.count_use(run.store, used, -1)
        elif used:
            summary = f"used an allowance: {decisions.summary(run.calls[-1])}"
            history.note(
                run.store,
                "allowed",
                run.now,
                run.caller.key,
                run.caller.handle or run.caller.session_handle,
                summary,
            )
